//! What a result rests on. The critic's prompt, the summary and the reports are views of it.

use serde::{Deserialize, Serialize};

use super::results::Counts;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    #[serde(flatten)]
    pub canary: Canary,
    /// `None` if the runner gives only an exit code.
    pub tests: Option<Counts>,
    /// Tests, or a check's name, that failed on the base too.
    pub known_failures: Vec<String>,
    /// Tests, or a check's name, that failed and then passed on one tree.
    pub flaky: Vec<String>,
    /// Tests that the base does not have.
    pub added: Vec<String>,
    /// Tracked files that the checks change on every run, and that are left as they were.
    pub unstable: Vec<String>,
    /// What became of each check on the final tree.
    pub checks: Vec<CheckStatus>,
}

/// What the checks did with the changed source files broken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Canary {
    /// Whether they failed; `None` if no source changed, or they were not tried.
    pub exercised: Option<bool>,
    /// The files that no check noticed.
    pub unloaded: Vec<String>,
    /// Those that the tests did not notice, and lint did.
    pub linted_only: Vec<String>,
    /// Those that another file's failure hid in every run that there was time for.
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
pub fn listed(names: &[String]) -> String {
    const SHOWN: usize = 20;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{}, and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl Evidence {
    /// What makes a pass weaker than it looks, for the critic and the user alike.
    pub fn warnings(&self) -> Vec<String> {
        let doubts = [
            (
                "No check loads these changed files, for all pass with them broken",
                &self.canary.unloaded,
            ),
            ("No test loads these changed files; only lint reads them", &self.canary.linted_only),
            ("These failed on the base too, and still fail", &self.known_failures),
            ("These are flaky, having failed and then passed on one tree", &self.flaky),
            (
                "The checks change these files on every run, so that was not committed",
                &self.unstable,
            ),
        ];
        let doubts = doubts.into_iter().filter(|(_, names)| !names.is_empty());
        let no_tests = self.tests.filter(|counts| counts.passed + counts.failed == 0);
        doubts
            .map(|(doubt, names)| format!("{doubt}: {}.", listed(names)))
            .chain(no_tests.map(|_| "The test command ran no test.".into()))
            .collect()
    }

    /// The tests' results and the canary's, a line for each that there is.
    pub fn in_words(&self) -> Vec<String> {
        self.tests_in_words().into_iter().chain(self.canary.in_words()).collect()
    }

    pub fn tests_in_words(&self) -> Option<String> {
        self.checks.iter().find(|check| check.name.runs_tests())?;
        Some(match (self.tests, self.added.len()) {
            (None, _) => "known by exit code alone, with no results per test".into(),
            (Some(counts), 0) => counts.to_string(),
            (Some(counts), added) => format!("{counts} ({added} new)"),
        })
    }
}

impl Canary {
    pub fn in_words(&self) -> Option<String> {
        let result = match self.exercised? {
            true => "with the changed source broken, the checks fail, as they should",
            false => "with the changed source broken, no check fails",
        };
        Some(match self.undecided.is_empty() {
            true => result.into(),
            false => format!(
                "{result}; whether they load these is not known: {}",
                listed(&self.undecided)
            ),
        })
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
