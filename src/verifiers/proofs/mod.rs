//! Running a reviewer's test, to see whether its finding is real.

mod holds;
pub mod meaning;

use std::{cell::Cell, time::Duration};

use spar_mailbox_schemas::Proof;

pub use self::holds::Held;
use self::meaning::{Own, has_uncollected, own_result};
use super::{
    Fact,
    change::source::{BROKEN, changed_source, with_broken},
};
use crate::{
    checks::{Checked, Checker, Confirmed, Trial, failures::Failure},
    ecosystems::source::{has_word, is_sibling_test, test_name},
    model::{
        blind::BlindStatus,
        check::{Baseline, Check, CheckKind},
        evidence::Evidence,
        git::{Commit, Snapshot},
        mail::{CANARY, PROOF},
        results::TestOutcome,
        review::Proved,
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

impl<'a> Prover<'a> {
    pub fn new(
        checker: &'a Checker,
        proof: &'a Proof,
        suite: &'a str,
        (budget, left): (Duration, Duration),
    ) -> Self {
        Self { checker, proof, suite, budget, left, took: Cell::default() }
    }
}

/// One run of a proof on one commit.
pub struct ProofRun {
    pub proved: Proved,
    /// The ids of its own tests, if all passed and the runner names them.
    pub passed: Vec<String>,
    scope: Scope,
}

/// Which tests a run with the proof takes in.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    OwnFile,
    /// All, until one fails.
    FirstFailure,
    Suite,
}

impl From<Proved> for ProofRun {
    fn from(proved: Proved) -> Self {
        Self { proved, passed: Vec::new(), scope: Scope::Suite }
    }
}

impl Prover<'_> {
    pub fn took(&self) -> Duration {
        self.took.get()
    }

    /// Tries the proof on `head`, whose results `without` it are known, and on `base` to see whether the change
    /// is to blame. `location` is the finding's.
    pub async fn prove(
        &self,
        head: &Commit,
        base: &Commit,
        location: &str,
        without: &Baseline,
    ) -> Checked<Proved> {
        let tried = self.try_on(head, without).await?;
        let passes_on_base =
            async || Checked::Ok(self.on(base, without).await?.proved == Proved::Refuted);
        Ok(match tried.proved {
            Proved::Reproduced { output, tests, .. } => {
                Proved::Reproduced { is_regression: passes_on_base().await?, output, tests }
            }
            // It loads on the base, so the change is what keeps it from loading.
            Proved::Unproved { load_error: Some(output), .. } if passes_on_base().await? => {
                Proved::Reproduced { is_regression: true, output, tests: Vec::new() }
            }
            Proved::Refuted => self.confirm_pass(head, base, location, without, &tried).await?,
            other => other,
        })
    }

    /// Tries the proof on `commit` alone, whose results `without` it are known.
    pub async fn try_on(&self, commit: &Commit, without: &Baseline) -> Checked<ProofRun> {
        if !self.only_adds(commit).await? {
            return Ok(Proved::unproved("a file is already there").into());
        }
        self.on(commit, without).await
    }

    /// Leaving out the other files is safe only if the results then show that this one ran.
    fn narrowest(&self, without: &Baseline) -> Scope {
        let is_named = without.names_tests();
        if is_named && self.checker.settings.checks.test_file.is_none() {
            Scope::OwnFile
        } else {
            Scope::Suite
        }
    }

    /// Whether the tests notice the proof being broken.
    async fn is_run(&self, commit: &Commit, without: &Baseline) -> Checked<bool> {
        let files = self.with(commit, BROKEN).await?;
        let scope = if without.is_green() { Scope::FirstFailure } else { Scope::Suite };
        Ok(!self.run_broken(&files, without, scope).await?.failures.is_empty())
    }

    async fn on(&self, commit: &Commit, without: &Baseline) -> Checked<ProofRun> {
        let files = self.with(commit, &self.proof.content).await?;
        let is_own =
            |id: &str| files.tree == commit.tree && has_word(&self.proof.content, test_name(id));
        let mut scope = self.narrowest(without);
        let (with, own) = loop {
            let with = self.run(&files, without, scope).await?;
            let Some(run) = with.attempt.runs.last() else {
                return Ok(Proved::unproved("nothing ran").into());
            };
            if run.ran.timed_out() {
                return Ok(Proved::unproved(format!("its run {}", run.ran.ending)).into());
            } else if run.kind.is_setup() || run.missing_tool.is_some() {
                return Ok(Proved::unproved(format!("with it, {}", run.summary())).into());
            }
            if let Some(denial) = run.denial.as_ref().filter(|_| !run.ran.passed()) {
                return Ok(Proved::unproved(format!("the sandbox does not let it {denial}")).into());
            }
            // The command for one file may give no results, though the suite does.
            let before =
                without.tests().filter(|_| run.tests.is_some() || self.command() == self.suite);
            let own = own_result(run, !with.failures.is_empty(), before, is_own);
            let is_conclusive = match own {
                Own::Failed(_) | Own::Skipped => true,
                Own::NotLoaded => run.tests.is_some() || run.kind == CheckKind::Build,
                // A floor on coverage fails a run of one file, and a command may have several parts.
                Own::Passed(_) => with.failures.is_empty(),
                Own::NotCollected | Own::Unnamed => false,
            };
            if is_conclusive || scope == Scope::Suite {
                break (with, own);
            }
            scope = Scope::Suite;
        };
        let output =
            with.attempt.runs.last().map(|run| run.ran.excerpt.clone()).unwrap_or_default();
        let proved = match (own, with.failures.first()) {
            (Own::NotLoaded, _) => Proved::Unproved {
                why: "it does not compile or load".into(),
                load_error: Some(output),
            },
            (Own::NotCollected, _) => Proved::unproved("no test in it was run"),
            (Own::Skipped, _) => Proved::unproved("a test in it was skipped"),
            (Own::Failed(tests), _) => Proved::Reproduced { is_regression: false, output, tests },
            (Own::Unnamed, Some(failure)) => {
                Proved::Reproduced { is_regression: false, output, tests: failure.tests.clone() }
            }
            (Own::Passed(passed), _) if has_uncollected(self.proof, &passed) => {
                Proved::unproved("a test in it was not run")
            }
            (Own::Passed(_), Some(_)) => Proved::unproved("its own tests pass, and the run fails"),
            _ if self.is_flaky(&with, without) => Proved::unproved("it failed, and then passed"),
            (Own::Passed(passed), None) => {
                return Ok(ProofRun { proved: Proved::Refuted, passed, scope });
            }
            (Own::Unnamed, None) if self.is_run(commit, without).await? => Proved::Refuted,
            (Own::Unnamed, None) => Proved::unproved("the tests never run a file at that path"),
        };
        Ok(proved.into())
    }

    /// Whether the flake may be its own, and not that of a test which the project had.
    fn is_flaky(&self, with: &Confirmed, without: &Baseline) -> bool {
        let known = without.tests();
        let is_old = |id: &String| known.is_some_and(|known| known.tests.contains_key(id));
        with.flake.as_ref().is_some_and(|run| run.kind.runs_tests())
            && !with.flaky.iter().all(is_old)
    }

    /// A pass refutes a finding only if the proof would notice the changed source being broken.
    async fn confirm_pass(
        &self,
        head: &Commit,
        base: &Commit,
        location: &str,
        without: &Baseline,
        ProofRun { passed, scope, .. }: &ProofRun,
    ) -> Checked<Proved> {
        let checker = self.checker;
        let mut source = changed_source(&checker.repo, &base.tree, &head.tree).await?;
        let cited = location.split(':').next().unwrap_or_default().trim().trim_start_matches("./");
        if source.iter().any(|path| path == cited) {
            source = vec![cited.into()];
        }
        if source.is_empty() {
            return Ok(Proved::Refuted);
        }
        let mut files =
            with_broken(&checker.repo, &self.with(head, &self.proof.content).await?, &source)
                .await?;
        if without.tests().is_none() {
            // An exit code cannot say whose failure it is, so the tests beside it are emptied.
            let folder = self.proof.path.rfind('/').map_or("./", |at| &self.proof.path[..=at]);
            let mut others = checker.repo.existing(&head.tree, &[folder.into()]).await?;
            others.retain(|path| {
                is_sibling_test(path, &self.proof.path) && !self.command().contains(path.as_str())
            });
            files.tree = checker.repo.overwrite(&files.tree, &others, "").await?;
        }
        let broken = self.run_broken(&files, without, *scope).await?;
        let results = broken.attempt.tests();
        let still_passes = !passed.is_empty()
            && results
                .is_some_and(|results| passed.iter().all(|id| results.is(id, TestOutcome::Passed)));
        // A build fails on broken source whatever the proof loads.
        let is_noticed = broken
            .failures
            .iter()
            .any(|Failure { run, .. }| run.kind.runs_tests() && !run.ran.timed_out());
        Ok(if is_noticed && !still_passes {
            Proved::Refuted
        } else {
            Proved::unproved("it passes even with the changed source broken")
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
        let repo = &self.checker.repo;
        let path = std::slice::from_ref(&self.proof.path);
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

    /// Runs the tests on `files`, which have the proof. A failure counts once it has happened twice.
    async fn run(&self, files: &Snapshot, without: &Baseline, scope: Scope) -> Checked<Confirmed> {
        let checks = self.checker.after_build(CheckKind::Test, &self.command());
        let trial = Trial { probe: Some(PROOF), ..self.trial(files, &checks, scope) };
        Ok(self.count(self.checker.confirm(trial, Some(without)).await?))
    }

    /// Runs the tests once on `files` of which one is broken on purpose.
    async fn run_broken(
        &self,
        files: &Snapshot,
        without: &Baseline,
        scope: Scope,
    ) -> Checked<Confirmed> {
        let checks = self.checker.after_build(CheckKind::Test, &self.command());
        let keeps_going = scope != Scope::FirstFailure;
        let trial = Trial { probe: Some(CANARY), keeps_going, ..self.trial(files, &checks, scope) };
        Ok(self.count(self.checker.probe(trial, Some(without)).await?))
    }

    fn trial<'a>(&'a self, files: &'a Snapshot, checks: &'a [Check], scope: Scope) -> Trial<'a> {
        Trial {
            fails_fast: scope == Scope::FirstFailure,
            only: if scope == Scope::OwnFile {
                std::slice::from_ref(&self.proof.path)
            } else {
                &[]
            },
            budget: self.left.saturating_sub(self.took()),
            ..Trial::new(files, checks)
        }
    }

    fn count(&self, confirmed: Confirmed) -> Confirmed {
        self.took.set(self.took() + confirmed.took);
        confirmed
    }
}

/// The blind tests that decided nothing.
pub(super) fn blind_facts(evidence: &Evidence) -> Vec<Fact> {
    let Some(all) = &evidence.blind else { return Vec::new() };
    if all.iter().all(|one| matches!(one.status, BlindStatus::Discarded { .. })) {
        let given = format!("it proposed {}", all.len());
        return vec![Fact::note(
            "blind",
            "The critic gave no blind test that could be kept",
            &[given],
        )];
    }
    let not_run = all.iter().filter(|one| matches!(one.status, BlindStatus::NotRun { .. }));
    let paths: Vec<_> = not_run.map(|one| &one.path).collect();
    vec![Fact::note("blind", "These blind tests could not be run on the work", &paths)]
}
