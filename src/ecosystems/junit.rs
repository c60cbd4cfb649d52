//! JUnit XML, which most runners can write.

use std::path::Path;

use junit_parser::{TestCase, TestStatus, TestSuite};

use super::runner::{Context, merged};
use crate::model::results::{TestOutcome, TestResults};

pub const ANY_XML: &str = "**/*.xml";

pub type Naming = fn(&TestCase) -> String;

pub fn id(case: &TestCase) -> String {
    match case.classname.as_deref() {
        None | Some("") => case.original_name.clone(),
        Some(class) => format!("{class}.{}", case.original_name),
    }
}

/// `None` if the file is no report.
pub fn read(context: &Context, file: &Path, naming: Naming) -> Option<TestResults> {
    let mut suites: Vec<TestSuite> =
        junit_parser::from_reader(&context.read_report(file)?[..]).ok()?.suites;
    let mut results = TestResults::default();
    suites.reverse();
    while let Some(suite) = suites.pop() {
        for case in &suite.cases {
            match &case.status {
                TestStatus::Success => results.add(naming(case), TestOutcome::Passed),
                TestStatus::Skipped(skipped) if skipped.skipped_type == "pytest.xfail" => {
                    results.skip(naming(case), &format!("expected to fail {}", skipped.message));
                }
                TestStatus::Skipped(skipped) => results.skip(naming(case), &skipped.message),
                TestStatus::Error(error) if error.message.starts_with("failed on setup") => {
                    results.not_started.insert(naming(case));
                    results.add(naming(case), TestOutcome::Failed);
                }
                TestStatus::Error(_) | TestStatus::Failure(_) => {
                    results.add(naming(case), TestOutcome::Failed);
                }
            }
        }
        suites.extend(suite.suites.into_iter().rev());
    }
    Some(results)
}

/// The reports at `patterns` that this run wrote.
pub fn in_worktree(context: &Context, patterns: &[String], naming: Naming) -> Option<TestResults> {
    let reports: Vec<_> =
        context.written(patterns).iter().map(|file| read(context, file, naming)).collect();
    // A report that was cut off may have held a failure.
    let is_partial = patterns != [ANY_XML] && reports.contains(&None);
    merged(reports.into_iter().flatten()).map(|all| TestResults { is_partial, ..all })
}
