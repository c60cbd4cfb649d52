//! Maven, through the JUnit reports that Surefire and Failsafe always write.

use std::io;

use crate::{
    ecosystems::{
        Environment, junit,
        runner::{Context, Runner},
    },
    model::results::TestResults,
};

const REPORTS: [&str; 2] = ["**/surefire-reports/TEST-*.xml", "**/failsafe-reports/TEST-*.xml"];

#[derive(Default)]
pub struct Maven {
    has_skipped_modules: bool,
}

impl Runner for Maven {
    fn name(&self) -> &'static str {
        "Maven"
    }

    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        if context.keeps_going {
            // Maven then exits 0, and the reports alone say what failed.
            environment.append("MAVEN_OPTS", "-Dmaven.test.failure.ignore=true");
        }
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        self.has_skipped_modules |= line.starts_with("[INFO] ") && line.ends_with(". SKIPPED");
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.has_skipped_modules.then(|| TestResults { is_partial: true, ..TestResults::default() })
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        context.has_in_root_or_below(&["pom.xml"]).then_some(())?;
        junit::in_worktree(context, &REPORTS.map(Into::into), junit::id)
    }
}
