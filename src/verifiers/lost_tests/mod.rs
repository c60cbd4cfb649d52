//! Lost tests: those that ran on the base or failed in this run, and no longer run.

mod compare;
mod rewritten;
mod unnamed;

use self::{
    compare::{lost, lost_among},
    unnamed::possible_losses,
};
use super::{
    Context, Fact, Flag, Phase, Remedy, Verifier, Weight,
    change::{definitions::Definitions, versions::definitions},
};
use crate::{
    checks::Checked,
    ecosystems::source::test_name,
    model::{
        evidence::{Evidence, Losses},
        results::{TestOutcome, TestResults},
        stop::StopReason,
    },
};

const REMEDY: Remedy = Remedy {
    subject: "lost tests",
    suggestion: "They were deleted, skipped or deselected, or the runner stops before them. Make them run \
                 again, and fix the code if they then fail. A test may go only if the ticket removes what it \
                 tests, or another test covers the same.",
    reason: StopReason::LostTests,
    flag: Flag::AllowLost,
};

pub struct LostTests;

impl Verifier for LostTests {
    const NAME: &str = "lost-tests";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = Losses;

    async fn verify(cx: &Context<'_>) -> Checked<Losses> {
        // A failure may keep other tests from running, and that loses none.
        let Some(run) = cx.tests else { return Ok(Losses::default()) };
        let base = cx.terms.base_tree;
        let tree = &cx.files.tree;
        let suspects = possible_losses(&cx.repo.file_diffs(base, tree).await?, &run.command);
        let Some(before) = cx.terms.base.tests() else { return Ok(suspects) };
        let nothing = TestResults::default();
        let now = run.tests.as_ref().unwrap_or(&nothing);
        let definitions = if before.tests.keys().all(|id| now.tests.contains_key(id)) {
            Definitions::default()
        } else {
            definitions(cx.repo, base, tree).await?
        };
        let may_deselect = !suspects.runner_changes.is_empty();
        let mut lost = lost(before, now, &definitions, may_deselect);
        if !before.is_named() || !now.is_named() {
            return Ok(Losses { lost, ..suspects });
        }
        lost.extend(lost_since_failing(cx, before, now).await?);
        let dropped_failures =
            lost_among(before.with(TestOutcome::Failed), before, now, &definitions);
        Ok(Losses { lost, dropped_failures, ..Losses::default() })
    }

    fn record(found: Losses, evidence: &mut Evidence) {
        evidence.losses = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let Losses { lost, dropped_failures, deleted_test_files, runner_changes } =
            &evidence.losses;
        let is_news =
            |path: &&String| lost.is_empty() && !evidence.silencing.silenced.contains(path);
        let [deleted, changes] = [deleted_test_files, runner_changes]
            .map(|paths| Vec::from_iter(paths.iter().filter(is_news)));
        let objection = |name, text, ids| Fact::new(Weight::Objection(&REMEDY), name, text, ids);
        vec![
            objection("lost", "These tests ran before, and no longer do", lost),
            objection(
                "dropped_failures",
                "These tests failed on the base, and no longer run",
                dropped_failures,
            ),
            Fact::note(
                "deleted_test_files",
                "The runner does not name its tests, and these test files are deleted",
                &deleted,
            ),
            Fact::note(
                "runner_changes",
                "The runner does not name its tests, and these changes may keep some from running",
                &changes,
            ),
        ]
    }
}

/// The new tests that failed in this run, and no longer run.
async fn lost_since_failing(
    cx: &Context<'_>,
    before: &TestResults,
    now: &TestResults,
) -> Checked<Vec<String>> {
    let mut lost = Vec::new();
    let is_missing =
        |id: &String| now.tests.get(id).is_none_or(|outcome| *outcome == TestOutcome::Skipped);
    for (tree, ids) in cx.seen.by_tree(|id, _| !before.tests.contains_key(id) && is_missing(id)) {
        let definitions = definitions(cx.repo, &tree, &cx.files.tree).await?;
        // A task's own command may run tests that the project's never does.
        let should_run = |id: &&String| {
            cx.seen.tests[*id].is_in_suite
                || now.tests.contains_key(*id)
                || definitions.is_removed(test_name(id))
        };
        lost.extend(lost_among(ids.iter().filter(should_run), before, now, &definitions));
    }
    Ok(lost)
}
