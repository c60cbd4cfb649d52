//! Go modules.

pub mod go_test;

use super::project::{Commands, Project};

pub fn commands(project: &Project) -> Option<Commands> {
    project.has(&["go.mod"]).then(|| {
        Commands::new(Some("go test ./..."), Some("go vet ./...")).with_download("go mod download")
    })
}
