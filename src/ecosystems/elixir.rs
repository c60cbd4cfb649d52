//! Mix.

use super::project::{Commands, Project};

pub fn commands(project: &Project) -> Option<Commands> {
    let lint = if project.says("mix.exs", "{:credo,") {
        Some("mix credo")
    } else {
        project
            .ci()
            .any(|text| text.contains("--check-formatted"))
            .then_some("mix format --check-formatted")
    };
    project
        .has(&["mix.exs"])
        .then(|| Commands::new(Some("mix test"), lint).with_setup("mix deps.get", &["mix"]))
}
