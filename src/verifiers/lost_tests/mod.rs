//! Lost tests: those that passed on the base, and no longer run.

pub mod compare;

use self::compare::{Difference, dropped_failures, lost};
use super::change::{definitions::Definitions, versions::definitions};
use crate::{
    checks::{Checker, Terms},
    ecosystems::test_files::possible_losses,
    error::Result,
    model::{check::CheckRun, evidence::Losses, git::TreeId, results::TestResults},
};

/// What `run`, in which no test failed that should not, lacks of the base's tests.
pub async fn find(
    checker: &Checker,
    tree: &TreeId,
    run: &CheckRun,
    terms: Terms<'_>,
) -> Result<Losses> {
    let (before, nothing) = (terms.base.tests(), TestResults::default());
    let now = run.tests.as_ref().unwrap_or(&nothing);
    let files = checker.repo.file_diffs(terms.base_tree, tree).await?;
    let mut losses = possible_losses(&files, &run.command);
    let Some(before) = before else { return Ok(losses) };
    let definitions = match Difference::of(before, now).gone.is_empty() {
        true => Definitions::default(),
        false => definitions(checker, terms.base_tree, tree).await?,
    };
    losses.lost = lost(before, now, &definitions, !losses.runner_changes.is_empty());
    if before.is_named() && now.is_named() {
        let dropped_failures = dropped_failures(before, now);
        losses = Losses { lost: losses.lost, dropped_failures, ..Losses::default() };
    }
    Ok(losses)
}
