//! Whether the tests were bent: those that are lost, the old ones on the new code, and the new
//! ones on the old.

use std::time::Duration;

use super::{Checked, Checker, Terms, rerun::Confirmed, trial::Trial, versions::Tests};
use crate::{
    error::Result,
    model::{
        check::{CheckKind, CheckRun},
        evidence::Losses,
        git::{Snapshot, TreeId},
        mail::{BASE_TESTS, TEST_FIRST},
        results::TestResults,
    },
    repo::Worktree,
    rules::{
        definitions::Definitions,
        expectations::{changed, failed_first},
        failures::Failure,
        lost::{Difference, lost},
        test_files::possible_losses,
    },
};

/// Whether it says something about the code.
fn is_telling(Failure { run, .. }: &Failure) -> bool {
    !run.ran.timed_out() && run.kind != CheckKind::Setup
}

impl Checker {
    /// What `run`, in which no test failed that should not, lacks of the base's tests.
    pub(super) async fn losses(
        &self,
        tree: &TreeId,
        run: &CheckRun,
        terms: Terms<'_>,
    ) -> Result<Losses> {
        let (before, nothing) = (terms.base.tests(), TestResults::default());
        let now = run.tests.as_ref().unwrap_or(&nothing);
        let mut losses = match before.is_some_and(TestResults::is_named) && now.is_named() {
            true => Losses::default(),
            false => {
                possible_losses(&self.repo.file_diffs(terms.base_tree, tree).await?, &run.command)
            }
        };
        if let Some(before) = before {
            let definitions = match Difference::of(before, now).may_have_moves() {
                true => self.definitions(terms.base_tree, tree).await?,
                false => Definitions::default(),
            };
            losses.lost = lost(before, now, &definitions);
        }
        Ok(losses)
    }

    /// The tests whose base version fails on `files`, apart from those that are `lost`.
    pub async fn changed_expectations(
        &self,
        files: &Snapshot,
        suite: &str,
        lost: &[String],
        terms: Terms<'_>,
    ) -> Checked<Vec<String>> {
        let is_comparable = terms.base.tests().is_some() || terms.base.failures().next().is_none();
        let mixed = self.mix(terms.base_tree, &files.tree, Tests::Old).await?;
        let Some(mixed) = mixed.filter(|_| is_comparable) else { return Ok(Vec::new()) };
        let old_tests = Snapshot { head: files.head.clone(), tree: mixed.tree };
        let checks = self.after_build(CheckKind::Test, suite);
        let trial =
            Trial { probe: Some(BASE_TESTS), keeps_going: true, ..Trial::new(&old_tests, &checks) };
        let Some(failure) =
            self.confirm(trial, Some(terms.base)).await?.failures.pop().filter(is_telling)
        else {
            return Ok(Vec::new());
        };
        let definitions = self.definitions(terms.base_tree, &files.tree).await?;
        Ok(changed(&failure, terms.base.tests(), &definitions, &mixed.edited, lost))
    }

    /// Whether a new test fails in `command` on `files`, which are `start` with a change's tests and
    /// none of the rest; and how long that took. A worker's `worktree` shows them already.
    pub async fn fails_first(
        &self,
        worktree: Option<&Worktree>,
        start: &TreeId,
        files: &Snapshot,
        command: &str,
        terms: Terms<'_>,
    ) -> Checked<(Option<bool>, Duration)> {
        let checks = self.after_build(CheckKind::Acceptance, command);
        let trial = Trial {
            agents_worktree: worktree,
            probe: Some(TEST_FIRST),
            budget: terms.left,
            ..Trial::new(files, &checks)
        };
        let Confirmed { mut failures, took, .. } =
            self.undisturbed(trial, Some(terms.base)).await?;
        let Some(failure) = failures.pop() else { return Ok((Some(false), took)) };
        let is_red_anyway = terms.base.run_for(CheckKind::Test).is_some_and(|before| {
            !before.ran.passed()
                && before.command == failure.run.command
                && failure.tests.is_empty()
        });
        if !is_telling(&failure) || is_red_anyway {
            return Ok((None, took));
        }
        let diff = self.repo.file_diffs(start, &files.tree).await?;
        let only_adds = diff.iter().all(|file| file.touched().removed.is_empty());
        let definitions = self.definitions(start, &files.tree).await?;
        Ok((failed_first(&failure, terms.base.tests(), &definitions, only_adds), took))
    }
}
