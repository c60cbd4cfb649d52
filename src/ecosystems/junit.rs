//! JUnit XML, which most runners can write.

use std::path::Path;

use junit_parser::{TestCase, TestStatus, TestSuite};
use walkdir::WalkDir;

use super::{
    layout::is_cache,
    runner::{Context, merged},
};
use crate::{
    inputs::globs,
    model::results::{TestOutcome, TestResults},
};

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
            let outcome = match case.status {
                TestStatus::Success => TestOutcome::Passed,
                TestStatus::Error(_) | TestStatus::Failure(_) => TestOutcome::Failed,
                TestStatus::Skipped(_) => TestOutcome::Skipped,
            };
            results.add(naming(case), outcome);
        }
        suites.extend(suite.suites.into_iter().rev());
    }
    Some(results)
}

/// The reports at `patterns` that this run wrote. An older one may be a sample, or another tree's.
pub fn in_worktree(context: &Context, patterns: &[String], naming: Naming) -> Option<TestResults> {
    let worktree = &context.worktree;
    let wanted = globs(patterns).ok().filter(|wanted| !wanted.is_empty())?;
    let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let entries = WalkDir::new(worktree).sort_by_file_name().into_iter();
    let is_searched = |entry: &walkdir::DirEntry| {
        let path = entry.path();
        // A report may be asked for inside a cache, as nextest's is.
        let is_named = |pattern: &String| worktree.join(pattern).starts_with(path);
        !entry.file_type().is_dir() || patterns.iter().any(is_named) || !is_cache(path)
    };
    let files = entries.filter_entry(is_searched).flatten().filter(|entry| {
        entry.file_type().is_file()
            && entry.path().strip_prefix(worktree).is_ok_and(|path| wanted.is_match(path))
            && written(entry.path()) >= Some(context.started)
    });
    let reports: Vec<_> = files.map(|file| read(context, file.path(), naming)).collect();
    // A report that was cut off may have held a failure.
    let is_partial = patterns != [ANY_XML] && reports.contains(&None);
    merged(reports.into_iter().flatten()).map(|all| TestResults { is_partial, ..all })
}
