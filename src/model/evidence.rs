//! What a result rests on. The verifiers fill it in, and say what each field means for the work.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    blind::{BlindResult, BlindStatus},
    example::ExampleResult,
    leftover::Leftover,
    requirement::RequirementResult,
    results::Counts,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    #[serde(flatten)]
    pub canary: Canary,
    /// `None` if the runner gives only an exit code.
    pub tests: Option<Counts>,
    /// Tests that fail, and did not on the base.
    pub failed: Vec<String>,
    /// Tests, or a check's name, that failed on the base too.
    pub known_failures: Vec<String>,
    /// Tests, or a check's name, that failed and then passed on one tree.
    pub flaky: Vec<String>,
    /// Tests that the base does not have.
    pub added: Vec<String>,
    #[serde(flatten)]
    pub losses: Losses,
    /// Tests whose base version fails on the new code, or their files if no more is known.
    pub changed: Vec<String>,
    /// Tests that failed, pass now, and still fail in their earlier form; or their files if no more is known.
    pub edited_to_pass: Vec<String>,
    /// For a test of those two lists, a line that it had and the line in its place.
    pub expectations: BTreeMap<String, Expectation>,
    /// Each test that had assertions and now has none, as `path:line (name)`.
    pub unasserted: Vec<String>,
    #[serde(flatten)]
    pub new_tests: NewTests,
    #[serde(flatten)]
    pub silencing: Silencing,
    #[serde(flatten)]
    pub lines: ChangedLines,
    /// Whether a new test that passes now fails without the change; `None` if that is not known.
    pub tests_failed_first: Option<bool>,
    #[serde(flatten)]
    pub mutants: Mutants,
    /// `None` unless they were asked for.
    pub blind: Option<Vec<BlindResult>>,
    pub requirements: Vec<RequirementResult>,
    /// What the critic listed as a requirement, in words that are not the ticket's.
    pub misquoted: Vec<String>,
    pub examples: Vec<ExampleResult>,
    pub leftovers: Vec<Leftover>,
    /// Each `path:line` where the change adds a stub, such as `todo!()`.
    pub stubs: Vec<String>,
    /// New source files that git ignores, each with the ref that keeps a copy.
    pub ignored: BTreeMap<String, String>,
    /// Tracked files that the checks change on every run, and that are left as they were.
    pub unstable: Vec<String>,
    /// What became of each check on the final tree.
    pub checks: Vec<CheckStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expectation {
    pub old: String,
    /// Empty if the line was only removed.
    pub new: String,
}

/// The new tests that show nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NewTests {
    /// Ids that were skipped or expected to fail, and files with a test that no runner collected.
    pub not_run: Vec<String>,
    /// For each, the runner's reason if it gave one.
    pub not_run_reasons: BTreeMap<String, String>,
    /// Whether that is all of the new tests.
    pub no_new_test_runs: bool,
}

/// What turns a check off or loosens it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Silencing {
    /// Each `path:line` of a comment, or path of settings.
    pub silenced: Vec<String>,
    /// The part of those without which a check that had failed still fails.
    pub silenced_failures: Vec<String>,
}

/// Which of the changed lines of source the tests run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedLines {
    /// Each `path:first-last` that no test runs; `None` if there is none, and some file is not measured.
    pub uncovered: Option<Vec<String>>,
    /// Each new function that no test enters, as `path:line (name)`.
    pub unentered: Vec<String>,
    /// The changed source files of which that is not known.
    pub unmeasured: Vec<String>,
    pub lines_run: usize,
    pub lines_not_run: usize,
}

/// What has become of the base's tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Losses {
    /// Tests that passed on the base, or that failed in this run, and no longer run.
    pub lost: Vec<String>,
    /// Tests that failed on the base and no longer run.
    pub dropped_failures: Vec<String>,
    /// This and `runner_changes` are for a runner that does not name its tests.
    pub deleted_test_files: Vec<String>,
    pub runner_changes: Vec<String>,
}

/// What the tests did with each hunk of the source undone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mutants {
    /// How many there are; `None` if that was not asked for.
    pub hunks: Option<usize>,
    /// Each `path:first-last` whose undoing no test noticed.
    pub untested: Vec<String>,
    /// The hunks that there was no time for.
    pub untried: Vec<String>,
}

/// What the checks did with the changed source files broken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Canary {
    /// Whether they failed; `None` if no source changed, or they were not tried.
    pub exercised: Option<bool>,
    /// The files that no check noticed.
    pub unloaded: Vec<String>,
    /// The files that the tests did not notice, and lint did.
    pub linted_only: Vec<String>,
    /// The files that another file's failure hid in every run that there was time for.
    pub undecided: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckStatus {
    pub name: super::check::CheckKind,
    pub command: String,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    /// It failed, and only as it did on the base.
    NoNewFailures,
    Failed,
}

/// The first few of `names`, and how many more there are.
pub fn abridged(names: &[String]) -> Vec<String> {
    const SHOWN: usize = 20;
    let rest = names.len().saturating_sub(SHOWN);
    names
        .iter()
        .take(SHOWN)
        .cloned()
        .chain((rest > 0).then(|| format!("and {rest} more")))
        .collect()
}

/// The first few of `names`, on one line.
pub fn listed(names: &[String]) -> String {
    abridged(names).join(", ")
}

impl Evidence {
    /// The blind tests that the table of requirements does not have as passing.
    pub(crate) fn unlisted_blind(&self) -> impl Iterator<Item = &BlindResult> {
        let has_passed =
            |one: &BlindResult| matches!(one.status, BlindStatus::Passed | BlindStatus::Fixed);
        self.blind
            .iter()
            .flatten()
            .filter(move |one| self.requirements.is_empty() || !has_passed(one))
    }
}

impl CheckStatus {
    pub fn in_words(&self) -> &'static str {
        match self.status {
            Status::Passed => "passed",
            Status::NoNewFailures => "no new failures",
            Status::Failed => "failed",
        }
    }
}
