//! A failure counts only when it has happened twice, the second time with no other check running.

use std::time::Duration;

use super::{
    Checked, Checker, Trial,
    attempt::Attempt,
    failures::{Failure, does_without, failures, flaky, is_contention, is_repeated},
    lock,
};
use crate::{
    ecosystems::coverage::is_instrumented,
    model::{
        check::{Baseline, CheckKind, CheckRun},
        git::Snapshot,
        mail::{Notice, OWN_TESTS},
        results::{TestOutcome, TestResults},
    },
};

/// A third is for when different tests failed in the first two.
const ATTEMPTS: usize = 3;
/// More failing tests would make a very long command.
const MAX_NAMED: usize = 50;

pub struct Confirmed {
    /// The last attempt.
    pub attempt: Attempt,
    /// What failed in that attempt.
    pub failures: Vec<Failure>,
    /// Tests, or checks' names, that failed and then passed.
    pub flaky: Vec<String>,
    /// The first failure, if all then passed and no other check was in its way.
    pub flake: Option<CheckRun>,
    pub took: Duration,
}

impl Checker {
    /// Runs `trial`. What fails is measured against `base`; with none, by exit codes alone.
    pub async fn confirm(&self, trial: Trial<'_>, base: Option<&Baseline>) -> Checked<Confirmed> {
        let first = self.attempt(&trial, false).await?;
        self.confirm_after(first, trial, base).await
    }

    /// Runs `trial` again if the first `attempt` has failed.
    async fn confirm_after(
        &self,
        mut attempt: Attempt,
        trial: Trial<'_>,
        base: Option<&Baseline>,
    ) -> Checked<Confirmed> {
        forget_causes(&mut attempt, base);
        let overlapped = attempt.overlapped;
        let first = self.failures(&attempt, base);
        let mut last = Confirmed {
            failures: first.clone(),
            flaky: Vec::new(),
            flake: None,
            took: attempt.took(),
            attempt,
        };
        for again in 1..ATTEMPTS {
            let is_pointless = |failure: &Failure| {
                // A trial that is a rerun from the start differs from the attempt that timed out.
                (failure.run.ran.timed_out() && !(trial.is_rerun && again == 1))
                    || failure.run.missing_tool.is_some()
            };
            if last.failures.is_empty()
                || last.failures.iter().any(is_pointless)
                || last.took >= trial.budget
            {
                break;
            }
            let again = Trial { budget: trial.budget - last.took, is_rerun: true, ..trial };
            let (mut attempt, took) = Box::pin(self.repeat_failures(&last, again)).await?;
            forget_causes(&mut attempt, base);
            let failures = self.failures(&attempt, base);
            let is_real = is_repeated(&last.failures, &failures);
            last.flaky.extend(flaky(&last.failures, &attempt.runs));
            last.took += took;
            last.failures = failures;
            last.attempt = attempt;
            if is_real {
                break;
            }
        }
        if let Some(Failure { run, .. }) =
            first.into_iter().next().filter(|_| last.failures.is_empty())
        {
            if overlapped {
                self.serialise().await?;
            }
            last.flake = (!overlapped || !is_contention(&run)).then_some(run);
        }
        Ok(last)
    }

    /// Runs what failed in `last` again, alone. Gives that with the results that stand, and how long it took.
    async fn repeat_failures(
        &self,
        last: &Confirmed,
        trial: Trial<'_>,
    ) -> Checked<(Attempt, Duration)> {
        let has_failed = |kind| last.failures.iter().any(|failure| failure.run.kind == kind);
        let mut standing = last.attempt.runs.clone();
        standing.retain(|run| !run.kind.is_preparation() && !has_failed(run.kind));
        let mut checks = trial.checks.to_vec();
        checks.retain(|(kind, _)| standing.iter().all(|run| run.kind != *kind));
        let trial = Trial { checks: &checks, ..trial };
        let mut took = Duration::ZERO;
        let mut decided = None;
        if let Some(first) = last.failures.iter().find(|failure| can_narrow(failure)) {
            let mut narrow =
                self.attempt(&Trial { only_tests: &first.tests, ..trial }, true).await?;
            took += narrow.took();
            match narrow.runs.iter().position(|run| run.kind == first.run.kind) {
                Some(at) if is_whole(&narrow.runs[at], &first.run) => decided = Some(narrow),
                Some(at) if fails_again(first, &narrow.runs[at]) => {
                    narrow.runs.remove(at);
                    standing.push(first.run.clone());
                    decided = Some(narrow);
                }
                // A test may fail only after the others, so passing by itself does not show it flaky.
                _ => {}
            }
        }
        let mut attempt = match decided {
            Some(attempt) => attempt,
            None => {
                let attempt = self.attempt(&trial, true).await?;
                took += attempt.took();
                attempt
            }
        };
        if attempt.runs.iter().all(|run| run.kind != CheckKind::Setup) {
            let setup = last.attempt.runs.iter().filter(|run| run.kind == CheckKind::Setup);
            attempt.runs.splice(..0, setup.filter(|run| run.ran.passed()).cloned());
        }
        let is_prepared =
            attempt.runs.iter().all(|run| !run.kind.is_preparation() || run.ran.passed());
        if !standing.is_empty() && (is_prepared || trial.keeps_going) {
            attempt.runs.extend(standing);
            attempt.runs.sort_by_key(|run| run.kind);
            attempt.rewritten = last.attempt.rewritten.clone().or(attempt.rewritten);
        }
        Ok((attempt, took))
    }

    /// Runs a trial that measures coverage. Measuring can slow a test or break a build, and
    /// that is no fault of the work's. So a failure is run again without it.
    pub async fn confirm_measured(&self, trial: Trial<'_>, base: &Baseline) -> Checked<Confirmed> {
        if !is_instrumented(trial.measures, self.settings.checks.coverage.as_ref()) {
            return self.confirm(trial, Some(base)).await;
        }

        let fails_tests = |attempt: &Attempt| {
            self.failures(attempt, Some(base)).iter().any(|it| it.run.kind == CheckKind::Test)
        };
        let first = self.attempt(&trial, false).await?;
        if !fails_tests(&first) {
            return self.confirm_after(first, trial, Some(base)).await;
        }
        let plain = Trial { measures: &[], is_rerun: true, ..trial };
        let mut second = self.confirm_after(first, plain, Some(base)).await?;
        if second.failures.is_empty() {
            // One more run tells a flake from what measuring does every time.
            let third = self.attempt(&Trial { is_rerun: true, ..trial }, true).await?;
            second.took += third.took();
            if fails_tests(&third) {
                second.flaky.clear();
                second.flake = None;
            } else if self.failures(&third, Some(base)).is_empty() {
                second.attempt = third;
            }
        }
        Ok(second)
    }

    /// For a trial that may well fail, and whose failure costs no turn: only another check's being
    /// in the way is ruled out.
    pub async fn probe(&self, trial: Trial<'_>, base: Option<&Baseline>) -> Checked<Confirmed> {
        let mut attempt = self.attempt(&trial, false).await?;
        let mut took = attempt.took();
        if attempt.overlapped
            && self.failures(&attempt, base).iter().any(|failure| !failure.run.ran.timed_out())
        {
            attempt = self.attempt(&trial, true).await?;
            took += attempt.took();
            if self.failures(&attempt, base).is_empty() {
                self.serialise().await?;
            }
        }
        Ok(Confirmed {
            failures: self.failures(&attempt, base),
            flaky: Vec::new(),
            flake: None,
            took,
            attempt,
        })
    }

    /// Whether the tests of `narrow` pass on the `real` files. One that needs another file's tests to run
    /// first fails in any short run, and that says nothing.
    pub async fn pass_alone(
        &self,
        narrow: Trial<'_>,
        real: &Snapshot,
        base: &Baseline,
    ) -> Checked<bool> {
        let key = (real.tree.to_string(), [narrow.only, narrow.only_tests].concat());
        if let Some(passes) = self.passes_alone.borrow().get(&key) {
            return Ok(*passes);
        }
        if let Some(worktree) = narrow.agents_worktree {
            worktree.reset(real).await?;
        }
        let control = Trial { files: real, probe: Some(OWN_TESTS), ..narrow };
        let Confirmed { attempt, failures, .. } = self.probe(control, Some(base)).await?;
        if let Some(worktree) = narrow.agents_worktree {
            worktree.reset(narrow.files).await?;
        }
        // A floor on coverage may fail the run, and no test.
        let has_run =
            attempt.runs.last().is_some_and(|run| run.tests.is_some() && !run.ran.timed_out());
        let passes = has_run && failures.iter().all(|failure| failure.tests.is_empty());
        self.passes_alone.borrow_mut().insert(key, passes);
        Ok(passes)
    }

    fn failures(&self, attempt: &Attempt, base: Option<&Baseline>) -> Vec<Failure> {
        failures(&attempt.runs, base, self.settings.no_new_failures)
    }

    async fn serialise(&self) -> Checked<()> {
        lock::serialise(&self.repo.state_folder())?;
        let text = "A check failed beside another and passed alone, so this repository's checks \
                    now run one at a time.";
        Ok(self.executor.post(Notice::Warning { text: text.into() }).await?)
    }
}

fn can_narrow(failure: &Failure) -> bool {
    let is_named = failure.run.tests.as_ref().is_some_and(TestResults::is_named);
    is_named && !failure.did_not_load() && failure.tests.len() <= MAX_NAMED
}

/// Whether a run that was to leave tests out has run all that `first` did.
fn is_whole(narrow: &CheckRun, first: &CheckRun) -> bool {
    let Some((now, before)) = narrow.tests.as_ref().zip(first.tests.as_ref()) else { return false };
    let has_run = |id: &String| now.is(id, TestOutcome::Passed) || now.is(id, TestOutcome::Failed);
    let mut ran = before.tests.iter().filter(|(_, outcome)| **outcome != TestOutcome::Skipped);
    // One that stopped early does not say what else there is to run.
    !before.is_partial && ran.all(|(id, _)| has_run(id))
}

fn fails_again(first: &Failure, narrow: &CheckRun) -> bool {
    let fails =
        |id: &String| narrow.tests.as_ref().is_some_and(|now| now.is(id, TestOutcome::Failed));
    first.tests.iter().all(fails)
}

/// Forgets each missing tool and each denial that the base has too, since that is not why a check fails now.
fn forget_causes(attempt: &mut Attempt, base: Option<&Baseline>) {
    let Some(base) = base else { return };
    for CheckRun { kind, missing_tool, denial, .. } in &mut attempt.runs {
        let before = base.run_for(*kind).and_then(|run| run.denial.as_ref());
        denial.take_if(|denial| before == Some(denial));
        missing_tool.take_if(|tool| does_without(base, *kind, tool));
    }
}
