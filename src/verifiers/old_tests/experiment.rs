//! Running an earlier version of the tests on the new code.

use std::time::Duration;

use super::compare::{changed, changed_among};
use crate::{
    checks::{Checked, Checker, Confirmed, Terms, Trial},
    ecosystems::test_files::goes_with_tests,
    model::{check::CheckKind, git::Snapshot, mail::BASE_TESTS},
    verifiers::change::{
        definitions::Definitions,
        narrow::affected_by,
        versions::{Mixed, definitions},
    },
};

/// What the old tests get on the new code, beyond three times what the base took.
const SPARE: Duration = Duration::from_mins(2);

/// The tests that fail in `mixed`, which has their version from the base of `terms` and the source of `files`. Apart
/// from those that are `known` to be missing or to fail.
pub async fn failing_old_tests(
    checker: &Checker,
    files: &Snapshot,
    mixed: Mixed,
    suite: &str,
    known: &[String],
    terms: Terms<'_>,
) -> Checked<Vec<String>> {
    let old_tests = files.with_tree(mixed.tree);
    let checks = checker.after_build(CheckKind::Test, suite);
    // An old test may never end on the new code.
    let budget = terms.base.runs.iter().map(|run| run.ran.took).sum::<Duration>() * 3 + SPARE;
    let trial = Trial {
        probe: Some(BASE_TESTS),
        keeps_going: true,
        budget: budget.min(terms.budget),
        ..Trial::new(&old_tests, &checks)
    };
    if let Some(changed) =
        changed_in_edited_files(checker, trial, &mixed.edited, known, files, terms).await?
    {
        return Ok(changed);
    }
    let Confirmed { attempt, failures, .. } = checker.confirm(trial, Some(terms.base)).await?;
    let Some(run) = attempt.runs.last().filter(|run| !run.kind.is_setup()) else {
        return Ok(Vec::new());
    };
    // The files' texts only explain a failure or a missing result.
    let has_result = |id| run.tests.as_ref().is_some_and(|now| now.tests.contains_key(id));
    let is_whole = terms.base.tests().is_none_or(|before| before.tests.keys().all(has_result));
    let definitions = if failures.is_empty() && is_whole {
        Definitions::default()
    } else {
        definitions(&checker.repo, terms.base_tree, &files.tree).await?
    };
    Ok(changed(run, failures.last(), terms.base.tests(), &definitions, &mixed.edited, known))
}

/// The changed tests, from a run of the `edited` test files alone, if their tests' ids decide it.
async fn changed_in_edited_files(
    checker: &Checker,
    trial: Trial<'_>,
    edited: &[String],
    known: &[String],
    files: &Snapshot,
    terms: Terms<'_>,
) -> Checked<Option<Vec<String>>> {
    let Some(before) = terms.base.tests().filter(|before| before.is_named()) else {
        return Ok(None);
    };
    // A file that has moved or gone may be where the runner no longer looks.
    let all = checker.repo.file_diffs(terms.base_tree, &files.tree).await?;
    let has_moves = all
        .iter()
        .any(|file| goes_with_tests(file) && (file.old_path.is_some() || file.is_deleted()));
    let only = if has_moves {
        Vec::new()
    } else {
        affected_by(&checker.repo, &trial.files.tree, edited).await?
    };
    if only.is_empty() {
        return Ok(None);
    }
    let narrow = Trial { only: &only, ..trial };
    let Confirmed { attempt, .. } = checker.confirm(narrow, Some(terms.base)).await?;
    let results =
        attempt.runs.last().and_then(|run| run.tests.as_ref().filter(|_| !run.ran.timed_out()));
    let definitions = definitions(&checker.repo, terms.base_tree, &files.tree).await?;
    Ok(match results.and_then(|now| changed_among(now, before, &definitions, known)) {
        Some(changed)
            if changed.is_empty() || checker.pass_alone(narrow, files, terms.base).await? =>
        {
            Some(changed)
        }
        _ => None,
    })
}
