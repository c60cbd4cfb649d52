//! What users write: configuration, tickets, plans and a project's own files.

pub mod agent_files;
pub mod batch;
pub mod cases;
pub mod config;
pub mod config_edit;
pub mod front_matter;
mod globs;
pub mod json_lines;
pub mod links;
pub mod plan;
pub mod protect;
pub mod roles;
mod sandbox;
pub mod spec;
pub mod specialists;
mod test_path;
pub mod text;
pub mod ticket;
mod toml_file;
pub mod user_config;

pub use globs::globs;
pub use test_path::is_test;

/// Parses a typed word as the JSON string of the same spelling.
pub fn word<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(text.trim().to_lowercase().into())
        .map_err(|error| error.to_string().replace("variant", "value"))
}

/// The one of `known` that `typed` was most likely meant to be.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, name);
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
