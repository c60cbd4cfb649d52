//! Gradle, through the JUnit reports that it always writes.

use std::io;

use crate::{
    ecosystems::{
        Environment, junit,
        runner::{Context, Runner},
    },
    model::results::TestResults,
};

const BUILD_FILES: [&str; 4] =
    ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

#[derive(Default)]
pub struct Gradle {
    has_failed_to_compile: bool,
}

impl Runner for Gradle {
    fn name(&self) -> &'static str {
        "Gradle"
    }

    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        if context.keeps_going {
            environment.append("GRADLE_OPTS", "-Dorg.gradle.continue=true");
        }
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        self.has_failed_to_compile |=
            line.starts_with("Execution failed for task ") && line.contains(":compile");
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.has_failed_to_compile
            .then(|| TestResults { is_partial: true, ..TestResults::default() })
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        context.has_in_root_or_below(&BUILD_FILES).then_some(())?;
        junit::in_worktree(context, &["**/test-results/**/TEST-*.xml".into()], junit::id)
    }
}
