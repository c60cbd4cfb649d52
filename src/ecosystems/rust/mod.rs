//! Cargo.

pub mod cargo;
pub mod nextest;

use super::project::{Commands, Project};

pub fn commands(project: &Project) -> Option<Commands> {
    let has_clippy =
        project.has(&["clippy.toml", ".clippy.toml"]) || project.says("Cargo.toml", "lints.clippy");
    let lint = has_clippy.then_some("cargo clippy --workspace --all-targets");
    project
        .has(&["Cargo.toml"])
        .then(|| Commands::new(Some("cargo test --workspace"), lint).with_download("cargo fetch"))
}
