//! Running a reviewer's test, to see whether its finding is real, and then whether it is fixed.

use std::{cell::Cell, time::Duration};

use spar_mailbox_schemas::Proof;

use super::{Checked, Checker, rerun::Confirmed, trial::Trial};
use crate::{
    model::{
        check::{Baseline, CheckKind},
        git::{Commit, Snapshot},
        mail::{CANARY, PROOF},
        results::{TestOutcome, TestResults},
        review::Proved,
    },
    rules::{
        failures::{Failure, incomparable},
        obstacle::Obstacle,
        proof::{BROKEN, have_passed},
        source::is_sibling_test,
    },
};

/// One proof, with the project's tests.
pub struct Prover<'a> {
    checker: &'a Checker,
    proof: &'a Proof,
    /// The command for all the tests.
    suite: &'a str,
    /// All of the check budget, and what is left of it.
    budget: Duration,
    left: Duration,
    took: Cell<Duration>,
}

/// Whether a reproduced finding is fixed.
pub enum Held {
    Yes,
    No,
    /// Why there is no telling.
    Unknown(String),
}

impl Checker {
    pub fn prover<'a>(
        &'a self,
        proof: &'a Proof,
        suite: &'a str,
        (budget, left): (Duration, Duration),
    ) -> Prover<'a> {
        Prover { checker: self, proof, suite, budget, left, took: Cell::default() }
    }
}

fn unproved(why: impl Into<String>) -> Proved {
    Proved::Unproved { why: why.into() }
}

impl Prover<'_> {
    pub fn took(&self) -> Duration {
        self.took.get()
    }

    /// Tries it on `head`, and on `base` to see whether the change is to blame. `location` is the finding's.
    pub async fn prove(&self, head: &Commit, base: &Commit, location: &str) -> Checked<Proved> {
        if !self.only_adds(head).await? {
            return Ok(unproved("a file is already there"));
        }
        let Some(without) = self.without(head).await? else {
            return Ok(unproved("the tests fail without it"));
        };
        Ok(match self.on(head, &without).await? {
            (Proved::Reproduced { output, tests, .. }, _) => Proved::Reproduced {
                is_regression: self.on(base, &without).await?.0 == Proved::Refuted,
                output,
                tests,
            },
            (Proved::Refuted, results) => {
                self.weigh_pass(head, base, location, &without, results).await?
            }
            (other, _) => other,
        })
    }

    /// Whether it passes on `head`, whose own tests are known to. `failed` are the tests that
    /// reproduced the finding. One that is no longer run has not passed.
    pub async fn holds(&self, head: &Commit, base: &Baseline, failed: &[String]) -> Checked<Held> {
        let files = self.with(head, &self.proof.content).await?;
        let mut with = self.run(&files, PROOF, base).await?;
        let is_own_flake = with.flaky.iter().any(|id| failed.contains(id));
        if with.flake.is_some() && failed.is_empty() {
            // There is no telling whose flake that was, but it must not come again.
            with = self.run(&files, PROOF, base).await?;
        }
        if let Some(Failure { run, .. }) = with.failures.first() {
            let spent = (self.took() >= self.left).then_some(self.budget);
            // The other checks have just found all the tools that they need.
            return Ok(match Obstacle::of(run, spent, |_| true) {
                Some(obstacle) => Held::Unknown(obstacle.explain(run)),
                None => Held::No,
            });
        }
        let results = with.attempt.runs.last().and_then(|run| run.tests.as_ref());
        let is_flaky = is_own_flake || (with.flake.is_some() && failed.is_empty());
        let holds = !is_flaky
            && results.is_none_or(|results| have_passed(failed, self.proof, results))
            && self.is_run(head, base).await?;
        Ok(if holds { Held::Yes } else { Held::No })
    }

    /// Whether the tests notice it being broken.
    async fn is_run(&self, commit: &Commit, without: &Baseline) -> Checked<bool> {
        Ok(!self.run(&self.with(commit, BROKEN).await?, CANARY, without).await?.failures.is_empty())
    }

    /// The tests' results with no proof, unless those would hide its own.
    async fn without(&self, head: &Commit) -> Checked<Option<Baseline>> {
        let checker = self.checker;
        let known = checker.suite.borrow().clone().filter(|(tree, _)| *tree == head.tree);
        if let Some((_, run)) = known {
            return Ok(Some(Baseline { runs: vec![run], ..Baseline::default() }));
        }
        let checks = checker.after_build(CheckKind::Test, self.suite);
        let files = head.clone().into();
        let baseline = checker.suite_on(&files, &checks).await?;
        let is_usable = baseline
            .failures()
            .all(|run| checker.settings.no_new_failures && incomparable(run).is_none());
        let run = baseline.run_for(CheckKind::Test).filter(|_| is_usable);
        checker.suite.replace(run.map(|run| (head.tree.clone(), run.clone())));
        Ok(is_usable.then_some(baseline))
    }

    async fn on(
        &self,
        commit: &Commit,
        without: &Baseline,
    ) -> Checked<(Proved, Option<TestResults>)> {
        let with = self.run(&self.with(commit, &self.proof.content).await?, PROOF, without).await?;
        let results = with.attempt.runs.last().and_then(|run| run.tests.clone());
        let proved = match with.failures.first().map(|failure| &failure.run) {
            Some(run) if run.ran.timed_out() => unproved(format!("its run {}", run.ran.ending)),
            Some(run) if run.kind.is_preparation() || run.missing_tool.is_some() => {
                unproved(format!("with it, {}", run.summary()))
            }
            Some(run) => Proved::Reproduced {
                is_regression: false,
                output: run.ran.excerpt.clone(),
                tests: with.failures.iter().flat_map(|failure| failure.tests.clone()).collect(),
            },
            None if self.is_flaky(&with, without) => unproved("it failed, and then passed"),
            None if !self.is_run(commit, without).await? => {
                unproved("the tests never run a file at that path")
            }
            None => Proved::Refuted,
        };
        Ok((proved, results))
    }

    /// Whether the flake may be its own, and not that of a test which the project had.
    fn is_flaky(&self, with: &Confirmed, without: &Baseline) -> bool {
        let known = without.run_for(CheckKind::Test).and_then(|run| run.tests.as_ref());
        let is_old = |id: &String| known.is_some_and(|known| known.tests.contains_key(id));
        with.flake.as_ref().is_some_and(|run| run.kind.runs_tests())
            && !with.flaky.iter().all(is_old)
    }

    /// A pass refutes a finding only if the proof would notice the changed source being broken.
    async fn weigh_pass(
        &self,
        head: &Commit,
        base: &Commit,
        location: &str,
        without: &Baseline,
        with: Option<TestResults>,
    ) -> Checked<Proved> {
        let checker = self.checker;
        let before = without.run_for(CheckKind::Test).and_then(|run| run.tests.as_ref());
        let own = with.as_ref().zip(before).and_then(|(with, before)| {
            let mut own = with.added_since(before)?;
            own.retain(|id| with.is(id, TestOutcome::Passed));
            Some(own)
        });
        let was_there = !checker
            .repo
            .existing(&head.tree, std::slice::from_ref(&self.proof.path))
            .await?
            .is_empty();
        if own.as_ref().is_some_and(Vec::is_empty) && !was_there {
            return Ok(unproved("no test in it was run"));
        }
        let mut source = checker.changed_source(&base.tree, &head.tree).await?;
        let cited = location.split(':').next().unwrap_or_default().trim().trim_start_matches("./");
        if source.iter().any(|path| path == cited) {
            source = vec![cited.into()];
        }
        if source.is_empty() {
            return Ok(Proved::Refuted);
        }
        let mut files =
            checker.with_broken(&self.with(head, &self.proof.content).await?, &source).await?;
        if with.is_none() {
            // An exit code cannot say whose failure it is, so the tests beside it are emptied.
            let folder = self.proof.path.rfind('/').map_or("./", |at| &self.proof.path[..=at]);
            let mut others = checker.repo.existing(&head.tree, &[folder.into()]).await?;
            others.retain(|path| {
                is_sibling_test(path, &self.proof.path) && !self.command().contains(path.as_str())
            });
            files.tree = checker.repo.overwrite(&files.tree, &others, "").await?;
        }
        let broken = self.run(&files, CANARY, without).await?;
        let results = broken.attempt.runs.last().and_then(|run| run.tests.as_ref());
        let still_passes = own
            .filter(|own| !own.is_empty())
            .zip(results)
            .is_some_and(|(own, results)| own.iter().all(|id| results.is(id, TestOutcome::Passed)));
        // A build fails on broken source whatever the proof loads.
        let is_noticed = broken
            .failures
            .iter()
            .any(|Failure { run, .. }| run.kind.runs_tests() && !run.ran.timed_out());
        Ok(match is_noticed && !still_passes {
            true => Proved::Refuted,
            false => unproved("it passes even with the changed source broken"),
        })
    }

    async fn with(&self, commit: &Commit, content: &str) -> Checked<Snapshot> {
        let edit = [(self.proof.path.clone(), Some(content))];
        Ok(Snapshot {
            head: commit.clone(),
            tree: self.checker.repo.edit_tree(&commit.tree, &edit).await?,
        })
    }

    /// Whether the proof replaces no file or folder, unless it is that very file.
    async fn only_adds(&self, commit: &Commit) -> Checked<bool> {
        let (repo, path) = (&self.checker.repo, std::slice::from_ref(&self.proof.path));
        let changed =
            repo.changed(&commit.tree, &self.with(commit, &self.proof.content).await?.tree).await?;
        Ok(changed.is_empty()
            || (changed == path && repo.existing(&commit.tree, path).await?.is_empty()))
    }

    fn command(&self) -> String {
        // The path has passed `refusal`, so it holds nothing that a shell would read.
        let one_file = self.checker.settings.checks.test_file.as_ref();
        one_file.map_or_else(
            || self.suite.into(),
            |command| command.replace("{file}", &self.proof.path),
        )
    }

    async fn run(&self, files: &Snapshot, name: &str, without: &Baseline) -> Checked<Confirmed> {
        let checks = self.checker.after_build(CheckKind::Test, &self.command());
        let budget = self.left.saturating_sub(self.took());
        let trial = Trial {
            probe: Some(name),
            keeps_going: name == CANARY,
            budget,
            ..Trial::new(files, &checks)
        };
        let confirmed = match name {
            PROOF => self.checker.confirm(trial, Some(without)).await?,
            _ => self.checker.undisturbed(trial, Some(without)).await?,
        };
        self.took.set(self.took() + confirmed.took);
        Ok(confirmed)
    }
}
