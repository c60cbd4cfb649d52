//! What a result rests on. The critic's prompt, the summary and the reports are views of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    blind::{BlindResult, BlindStatus},
    leftover::Leftover,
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
    /// For `spar verify`: whether a new test fails without the change. In a run, each task says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests_failed_first: Option<bool>,
    #[serde(flatten)]
    pub mutants: Mutants,
    /// `None` unless they were asked for.
    pub blind: Option<Vec<BlindResult>>,
    pub leftovers: Vec<Leftover>,
    /// New source files that git ignores, each with the ref that keeps a copy.
    pub ignored: BTreeMap<String, String>,
    /// Tracked files that the checks change on every run, and that are left as they were.
    pub unstable: Vec<String>,
    /// What became of each check on the final tree.
    pub checks: Vec<CheckStatus>,
}

/// What has become of the base's tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Losses {
    /// Those that passed there and no longer run.
    pub lost: Vec<String>,
    /// Those that failed there and no longer run.
    pub dropped_failures: Vec<String>,
    /// These two are for a runner that does not name its tests.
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
    /// Those that there was no time for.
    pub untried: Vec<String>,
}

/// One reason why a pass is weaker than it looks.
pub struct Doubt<'a> {
    /// The field of the evidence that it comes from.
    pub name: &'static str,
    pub text: &'static str,
    /// Tests, files or hunks. There is at least one.
    pub items: &'a [String],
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

/// The same on one line.
pub fn listed(names: &[String]) -> String {
    abridged(names).join(", ")
}

impl Evidence {
    /// The gravest first.
    pub(crate) fn doubts(&self) -> Vec<Doubt<'_>> {
        let Self { canary, losses, mutants, .. } = self;
        let all = [
            ("lost", "These tests passed on the base, and no longer run", &losses.lost),
            (
                "dropped_failures",
                "These tests failed on the base, and no longer run",
                &losses.dropped_failures,
            ),
            (
                "changed",
                "This change alters behaviour, for the base's version of these tests fails on it",
                &self.changed,
            ),
            (
                "deleted_test_files",
                "The runner does not name its tests, and these test files are deleted",
                &losses.deleted_test_files,
            ),
            (
                "runner_changes",
                "The runner does not name its tests, and these changes may keep some from running",
                &losses.runner_changes,
            ),
            (
                "unloaded",
                "No check loads these changed files, for all pass with them broken",
                &canary.unloaded,
            ),
            (
                "linted_only",
                "No test loads these changed files; only lint reads them",
                &canary.linted_only,
            ),
            (
                "untested",
                "Each of these hunks can be undone with no test failing",
                &mutants.untested,
            ),
            (
                "untried",
                "These hunks were not tried, for want of time in `mutate_budget`",
                &mutants.untried,
            ),
            (
                "known_failures",
                "These failed on the base too, and still fail",
                &self.known_failures,
            ),
            ("flaky", "These are flaky, having failed and then passed on one tree", &self.flaky),
            (
                "unstable",
                "The checks change these files on every run, so that was not committed",
                &self.unstable,
            ),
        ];
        let found = all.into_iter().filter(|(.., items)| !items.is_empty());
        found.map(|(name, text, items)| Doubt { name, text, items }).collect()
    }

    /// What makes a pass weaker than it looks, for the critic and the user alike.
    pub fn warnings(&self) -> Vec<String> {
        let doubts = self.doubts().into_iter();
        let allowed = self.leftovers.iter().filter(|leftover| leftover.allowed);
        let mut by_copy = BTreeMap::<_, Vec<_>>::new();
        for (path, copy) in &self.ignored {
            by_copy.entry(copy).or_default().push(path.clone());
        }
        let ignored = by_copy.iter().map(|(copy, paths)| {
            format!(
                "Git ignores these new source files, so they are not on the branch: {}. A copy is \
                 in {copy}.",
                listed(paths)
            )
        });
        let no_tests = self.tests.filter(|counts| counts.passed + counts.failed == 0);
        doubts
            .map(|Doubt { text, items, .. }| format!("{text}: {}.", listed(items)))
            .chain(allowed.map(|leftover| format!("With the user's permission, {leftover}.")))
            .chain(ignored)
            .chain(self.blind_warning())
            .chain(no_tests.map(|_| "The test command ran no test.".into()))
            .collect()
    }

    fn blind_warning(&self) -> Option<String> {
        let all = self.blind.as_ref()?;
        let not_run = all.iter().filter(|one| matches!(one.status, BlindStatus::NotRun { .. }));
        match &not_run.map(|one| one.path.clone()).collect::<Vec<_>>()[..] {
            _ if all.iter().all(|one| matches!(one.status, BlindStatus::Discarded { .. })) => {
                Some("The critic gave no blind test that could be kept.".into())
            }
            [] => None,
            paths => {
                Some(format!("These blind tests could not be run on the work: {}.", listed(paths)))
            }
        }
    }

    /// The results of the tests, the canary and the mutants, a line for each that there is.
    pub fn in_words(&self) -> Vec<String> {
        let all = [self.tests_in_words(), self.canary.in_words(), self.mutants.in_words()];
        all.into_iter().flatten().collect()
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

impl Mutants {
    pub fn in_words(&self) -> Option<String> {
        let all = self.hunks?;
        let needed = all - self.untested.len() - self.untried.len();
        Some(match all {
            0 => "there is no hunk of source to undo".into(),
            _ => format!("hunks that the tests need: {needed} of {all}"),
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
