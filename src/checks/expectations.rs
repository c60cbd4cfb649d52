//! Whether the tests were bent: those that are lost, and the old ones on the new code.

use std::time::Duration;

use super::{Checked, Checker, Terms, rerun::Confirmed, trial::Trial, versions::Tests};
use crate::{
    error::Result,
    model::{
        check::{CheckKind, CheckRun},
        evidence::Losses,
        git::{Snapshot, TreeId},
        mail::BASE_TESTS,
        results::TestResults,
    },
    rules::{
        definitions::Definitions,
        expectations::{changed, changed_among},
        lost::{Difference, dropped_failures, lost},
        test_files::{goes_with_tests, possible_losses},
    },
};

/// What the base's tests get on the new code, beyond three times what the base took.
const SPARE: Duration = Duration::from_mins(2);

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
        let files = self.repo.file_diffs(terms.base_tree, tree).await?;
        let mut losses = possible_losses(&files, &run.command);
        let Some(before) = before else { return Ok(losses) };
        let definitions = match Difference::of(before, now).gone.is_empty() {
            true => Definitions::default(),
            false => self.definitions(terms.base_tree, tree).await?,
        };
        losses.lost = lost(before, now, &definitions, !losses.runner_changes.is_empty());
        if before.is_named() && now.is_named() {
            let dropped_failures = dropped_failures(before, now);
            losses = Losses { lost: losses.lost, dropped_failures, ..Losses::default() };
        }
        Ok(losses)
    }

    /// The tests whose base version fails on `files`, apart from those that are `known` to be missing or to fail.
    pub async fn changed_expectations(
        &self,
        files: &Snapshot,
        suite: &str,
        known: &[String],
        terms: Terms<'_>,
    ) -> Checked<Vec<String>> {
        if terms.base.tests().is_none() && terms.base.failures().next().is_some() {
            return Ok(Vec::new());
        }
        let Some(mixed) = self.mix(terms.base_tree, &files.tree, Tests::Old).await? else {
            return Ok(Vec::new());
        };
        let old_tests = files.with_tree(mixed.tree);
        let checks = self.after_build(CheckKind::Test, suite);
        // An old test may never end on the new code.
        let budget = terms.base.runs.iter().map(|run| run.ran.took).sum::<Duration>() * 3 + SPARE;
        let trial = Trial {
            probe: Some(BASE_TESTS),
            keeps_going: true,
            budget: budget.min(terms.budget),
            ..Trial::new(&old_tests, &checks)
        };
        if let Some(changed) =
            self.changed_in_edited_files(trial, (&mixed.edited, known), files, terms).await?
        {
            return Ok(changed);
        }
        let Confirmed { attempt, failures, .. } = self.confirm(trial, Some(terms.base)).await?;
        let Some(run) = attempt.runs.last().filter(|run| run.kind != CheckKind::Setup) else {
            return Ok(Vec::new());
        };
        // The files' texts only explain a failure or a missing result.
        let has_result = |id| run.tests.as_ref().is_some_and(|now| now.tests.contains_key(id));
        let is_whole = terms.base.tests().is_none_or(|before| before.tests.keys().all(has_result));
        let definitions = match failures.is_empty() && is_whole {
            true => Definitions::default(),
            false => self.definitions(terms.base_tree, &files.tree).await?,
        };
        Ok(changed(run, failures.last(), terms.base.tests(), &definitions, (&mixed.edited, known)))
    }

    /// The same from a run of the `edited` test files alone, if their tests' ids decide it.
    async fn changed_in_edited_files(
        &self,
        trial: Trial<'_>,
        (edited, known): (&[String], &[String]),
        files: &Snapshot,
        terms: Terms<'_>,
    ) -> Checked<Option<Vec<String>>> {
        let Some(before) = terms.base.tests().filter(|before| before.is_named()) else {
            return Ok(None);
        };
        // A file that has moved or gone may be where the runner no longer looks.
        let all = self.repo.file_diffs(terms.base_tree, &files.tree).await?;
        let has_moves = all
            .iter()
            .any(|file| goes_with_tests(file) && (file.old_path.is_some() || file.is_deleted()));
        let only = if has_moves {
            Vec::new()
        } else {
            self.affected_by(&trial.files.tree, edited).await?
        };
        if only.is_empty() {
            return Ok(None);
        }
        let narrow = Trial { only: &only, ..trial };
        let Confirmed { attempt, .. } = self.confirm(narrow, Some(terms.base)).await?;
        let results =
            attempt.runs.last().and_then(|run| run.tests.as_ref().filter(|_| !run.ran.timed_out()));
        let definitions = self.definitions(terms.base_tree, &files.tree).await?;
        Ok(match results.and_then(|now| changed_among(now, before, &definitions, known)) {
            Some(changed)
                if changed.is_empty() || self.pass_alone(narrow, files, terms.base).await? =>
            {
                Some(changed)
            }
            _ => None,
        })
    }
}
