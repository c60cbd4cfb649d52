//! Cargo.

pub mod cargo;
pub mod nextest;

use super::{
    project::{Commands, Project},
    stated,
};

pub fn commands(project: &Project) -> Option<Commands> {
    let has_clippy =
        project.has(&["clippy.toml", ".clippy.toml"]) || project.says("Cargo.toml", "lints.clippy");
    project.has(&["Cargo.toml"]).then_some(())?;
    let features =
        stated::cargo_features(project).map(|flag| format!(" {flag}")).unwrap_or_default();
    let lint = has_clippy.then(|| format!("cargo clippy --workspace --all-targets{features}"));
    let test = format!("cargo test --workspace{features}");
    Some(Commands::new(Some(test), lint.as_deref()).with_download("cargo fetch"))
}
