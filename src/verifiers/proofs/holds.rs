//! Running the test of a reproduced finding again, to see whether that is fixed.

use super::{Prover, Scope, meaning::have_passed};
use crate::{
    checks::{Checked, failures::Failure, obstacle::Obstacle},
    ecosystems::test_files::is_group,
    model::{
        check::Baseline,
        git::{Commit, Snapshot},
        results::TestOutcome,
    },
};

/// Whether a reproduced finding is fixed.
pub enum Held {
    Yes,
    No,
    /// Why there is no telling.
    Unknown(String),
}

impl Prover<'_> {
    /// Whether the proof passes on `head`, whose own tests are known to. `failed` are the tests that
    /// reproduced the finding. One that is no longer run has not passed.
    pub async fn holds(&self, head: &Commit, base: &Baseline, failed: &[String]) -> Checked<Held> {
        let files = self.with(head, &self.proof.content).await?;
        if let Some(held) = self.holds_alone(&files, base, failed).await? {
            return Ok(held);
        }
        let mut with = self.run(&files, base, Scope::Suite).await?;
        let is_own_flake = with.flaky.iter().any(|id| failed.contains(id));
        if with.flake.is_some() && failed.is_empty() {
            // There is no telling whose flake that was, but it must not come again.
            with = self.run(&files, base, Scope::Suite).await?;
        }
        if let Some(Failure { run, .. }) = with.failures.first() {
            let spent = (self.took() >= self.left).then_some(self.budget);
            // The other checks have just found all the tools that they need.
            return Ok(match Obstacle::of(run, spent, |_| true) {
                Some(obstacle) => Held::Unknown(obstacle.explain(run)),
                None => Held::No,
            });
        }
        let results = with.attempt.tests();
        let is_flaky = is_own_flake || (with.flake.is_some() && failed.is_empty());
        let holds = !is_flaky
            && results.is_none_or(|results| have_passed(failed, self.proof, results))
            && self.is_run(head, base).await?;
        Ok(if holds { Held::Yes } else { Held::No })
    }

    /// Whether the proof holds, from a run of its own file, if the tests' ids decide it.
    async fn holds_alone(
        &self,
        files: &Snapshot,
        base: &Baseline,
        failed: &[String],
    ) -> Checked<Option<Held>> {
        if failed.is_empty() || self.narrowest(base) == Scope::Suite {
            return Ok(None);
        }
        let with = self.run(files, base, Scope::OwnFile).await?;
        let Some(results) = with.attempt.tests() else {
            return Ok(None);
        };
        let fails = |id: &String| results.is(id, TestOutcome::Failed) || with.flaky.contains(id);
        let passes = |id: &String| results.is(id, TestOutcome::Passed) && !is_group(id, results);
        Ok(if failed.iter().any(fails) {
            Some(Held::No)
        } else {
            (with.failures.is_empty() && failed.iter().all(passes)).then_some(Held::Yes)
        })
    }
}
