//! Running some checks once, on one tree.

use std::{pin::pin, time::Duration};

use spar_actors::{process::Ending, secrets::redact};
use tokio::time::timeout;

use super::{
    Aborted, Checked, Checker, Trial, executor::restarting, lock::CheckLock, setup::Prepared, tools,
};
use crate::{
    ecosystems::source::is_referred_to,
    error::Result,
    model::{
        check::{Check, CheckKind, CheckRun, Ran},
        git::{Snapshot, TreeId},
        mail::Notice,
        results::TestResults,
    },
    repo::Worktree,
    sandbox::Purpose,
};

/// A longer wait for another run's checks is reported.
const QUIET_WAIT: Duration = Duration::from_secs(5);

pub struct Attempt {
    /// Setup's too, if that ran.
    pub runs: Vec<CheckRun>,
    /// The tree of the tracked files, if the checks changed any.
    pub rewritten: Option<TreeId>,
    /// Whether another check of the repository ran meanwhile.
    pub overlapped: bool,
}

impl Attempt {
    /// The results of its last check, if that gives any.
    pub fn tests(&self) -> Option<&TestResults> {
        self.runs.last()?.tests.as_ref()
    }

    /// Setup is no part of the budget.
    pub fn took(&self) -> Duration {
        self.runs.iter().filter(|run| !run.kind.is_setup()).map(|run| run.ran.took).sum()
    }
}

impl Checker {
    /// With `alone`, no other check of the repository runs meanwhile.
    pub(super) async fn attempt(&self, trial: &Trial<'_>, alone: bool) -> Checked<Attempt> {
        restarting("a check", async || Box::pin(self.try_attempt(trial, alone)).await).await
    }

    /// `None` if a keeper was killed.
    async fn try_attempt(&self, trial: &Trial<'_>, alone: bool) -> Checked<Option<Attempt>> {
        let worktree = trial.agents_worktree.unwrap_or(&self.installer.clean);
        let Prepared { setup, files: prepared } = match trial.agents_worktree {
            Some(worktree) => Prepared {
                setup: self.installer.prepare_for_writer(worktree, trial.files).await?,
                files: trial.files.clone(),
            },
            None => self.installer.prepare_clean(trial).await?,
        };
        let mut attempt =
            Attempt { runs: Vec::from_iter(setup), rewritten: None, overlapped: false };
        if attempt.runs.iter().any(|setup| !setup.ran.passed()) {
            return Ok(Some(attempt));
        }
        let lock = self.take_lock(alone).await?;
        let tree = &trial.files.tree;
        let mut services = self.executor.start_services(worktree, tree, Purpose::Check).await?;
        let mut ran = match services.failure.take() {
            Some(failure) => Ok(Some(vec![failure])),
            None => self.run_checks(worktree, &Trial { services: Some(&services), ..*trial }).await,
        };
        let ended = services.stop().await;
        if let Ok(Some(runs)) = &mut ran {
            attempt.runs.append(runs);
        }
        for run in attempt.runs.iter_mut().filter(|run| !run.ran.passed()) {
            run.ran.excerpt.extend(ended.iter().map(|note| format!("\n{note}")));
        }
        attempt.overlapped = lock.overlapped();
        drop(lock);
        if trial.agents_worktree.is_some() {
            // What a check leaves there must not be taken for the agent's work.
            worktree.reset(trial.files).await?;
        } else if trial.probe.is_none() && matches!(ran, Ok(Some(_))) {
            attempt.rewritten = self.rewritten(trial.files, &prepared).await?;
            let is_build = |run: &CheckRun| run.kind == CheckKind::Build && run.ran.passed();
            if self.settings.checks.build.is_none() || attempt.runs.iter().any(is_build) {
                self.installer.note_built(&trial.files.tree)?;
            }
        }
        Ok(ran?.map(|_| attempt))
    }

    pub(super) async fn take_lock(&self, alone: bool) -> Checked<CheckLock> {
        let folder = self.repo.state_folder();
        let executor = &self.executor;
        let mut taken = pin!(executor.cancel.run_until_cancelled(CheckLock::take(&folder, alone)));
        let lock = match timeout(QUIET_WAIT, &mut taken).await {
            Ok(lock) => lock,
            Err(_) => {
                let text = "waiting for another run's checks to end".into();
                executor.post(Notice::Schedule { text }).await?;
                taken.await
            }
        };
        Ok(lock.ok_or(Aborted::Cancelled)??)
    }

    /// `None` if a keeper was killed.
    async fn run_checks(
        &self,
        worktree: &Worktree,
        trial: &Trial<'_>,
    ) -> Checked<Option<Vec<CheckRun>>> {
        // All are looked for first, so that no suite runs before a missing linter is found. The
        // build may make one that the others need.
        let builds = trial.checks.iter().take_while(|(kind, _)| kind.is_preparation()).count();
        let (builds, others) = trial.checks.split_at(builds);
        let mut runs = Vec::new();
        let mut trial = *trial;
        for group in [builds, others] {
            if let Some(run) = self.first_missing(worktree, group, &trial).await {
                runs.push(run);
                return Ok(Some(runs));
            }
            for (kind, command) in group {
                let run = self.executor.run_check(worktree, *kind, command, &trial).await?;
                let Some(run) = run else { return Ok(None) };
                let is_decided =
                    !trial.keeps_going && (kind.is_preparation() || trial.probe.is_some());
                let is_last = run.ran.timed_out() || (is_decided && !run.ran.passed());
                trial.budget = trial.budget.saturating_sub(run.ran.took);
                runs.push(run);
                if is_last {
                    return Ok(Some(runs));
                }
            }
        }
        Ok(Some(runs))
    }

    /// `files` with what the checks have changed since they were `prepared`, if anything.
    async fn rewritten(&self, files: &Snapshot, prepared: &Snapshot) -> Result<Option<TreeId>> {
        let Some(tree) = self.installer.clean.tracked_changes(prepared).await? else {
            return Ok(None);
        };
        // A generator's new files belong with those that now refer to them.
        let patch = self.repo.diff(&prepared.tree, &tree).await?;
        let tree = self.installer.clean.track_new(|path| is_referred_to(path, &patch)).await?;
        let changed = self.repo.changed(&prepared.tree, &tree).await?;
        let tree =
            self.repo.blend(&files.tree, &tree, |path| changed.iter().any(|one| one == path));
        Ok(Some(tree.await?).filter(|tree| *tree != files.tree))
    }

    async fn first_missing(
        &self,
        worktree: &Worktree,
        checks: &[Check],
        trial: &Trial<'_>,
    ) -> Option<CheckRun> {
        // A probe follows a run of the same commands.
        if self.repo.runs_elsewhere() || trial.probe.is_some() {
            return None;
        }
        // A hidden command is named nowhere.
        for (kind, command) in checks.iter().filter(|(kind, _)| *kind != CheckKind::Verify) {
            if let Some(tool) = tools::missing(worktree, command).await {
                let ending = Ending::NotStarted(format!("`{tool}` was not found"));
                let ran = Ran { ending, took: Duration::ZERO, excerpt: String::new() };
                return Some(CheckRun {
                    missing_tool: Some(tool),
                    ..CheckRun::new(*kind, redact(command), ran)
                });
            }
        }
        None
    }
}
