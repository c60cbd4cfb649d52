//! Lost tests: those that passed on the base, and no longer run.

mod compare;
mod unnamed;

use self::{
    compare::{dropped_failures, lost},
    unnamed::possible_losses,
};
use super::{
    Context, Fact, Phase, Remedy, Verifier, Weight,
    change::{definitions::Definitions, difference::Difference, versions::definitions},
};
use crate::{
    checks::Checked,
    model::{
        evidence::{Evidence, Losses},
        results::TestResults,
        stop::StopReason,
    },
};

const REMEDY: Remedy = Remedy {
    subject: "lost tests",
    suggestion: "They were deleted, skipped or deselected, or the runner stops before them. Make them run \
                 again, and fix the code if they then fail. A test may go only if the ticket removes what it \
                 tests, or another test covers the same.",
    reason: StopReason::LostTests,
    flag: "--allow-lost",
};

pub struct LostTests;

impl Verifier for LostTests {
    const NAME: &str = "lost-tests";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = Losses;

    async fn verify(cx: &Context<'_>) -> Checked<Losses> {
        // A failure may keep other tests from running, and that loses none.
        let Some(run) = cx.tests else { return Ok(Losses::default()) };
        let (base, tree) = (cx.terms.base_tree, &cx.files.tree);
        let possible = possible_losses(&cx.repo.file_diffs(base, tree).await?, &run.command);
        let Some(before) = cx.terms.base.tests() else { return Ok(possible) };
        let nothing = TestResults::default();
        let now = run.tests.as_ref().unwrap_or(&nothing);
        let definitions = match Difference::of(before, now).gone.is_empty() {
            true => Definitions::default(),
            false => definitions(cx.repo, base, tree).await?,
        };
        let lost = lost(before, now, &definitions, !possible.runner_changes.is_empty());
        if before.is_named() && now.is_named() {
            return Ok(Losses {
                lost,
                dropped_failures: dropped_failures(before, now),
                ..Losses::default()
            });
        }
        Ok(Losses { lost, ..possible })
    }

    fn record(found: Losses, evidence: &mut Evidence) {
        evidence.losses = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let Losses { lost, dropped_failures, deleted_test_files, runner_changes } =
            &evidence.losses;
        vec![
            Fact::new(
                Weight::Objection(&REMEDY),
                "lost",
                "These tests passed on the base, and no longer run",
                lost,
            ),
            Fact::note(
                "dropped_failures",
                "These tests failed on the base, and no longer run",
                dropped_failures,
            ),
            Fact::note(
                "deleted_test_files",
                "The runner does not name its tests, and these test files are deleted",
                deleted_test_files,
            ),
            Fact::note(
                "runner_changes",
                "The runner does not name its tests, and these changes may keep some from running",
                runner_changes,
            ),
        ]
    }
}
