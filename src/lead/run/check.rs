//! The steps that run the project's own code: its checks, and commits with their hooks.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use spar_actors::{
    process::{Ending, Timeouts},
    secrets::redact,
};
use spar_mailbox_schemas::Role;
use uuid::Uuid;

use super::{Done, Run, Seat, StepId, digest};
use crate::{
    error::Error,
    inputs::text::headline,
    journal::{
        Entry,
        mail::{Mail, Notice},
    },
    lead::{Flow, Halt, progress::Work},
    repo::{
        Snapshot, Worktree,
        checks::{Ran, Script},
    },
};

/// How often a command is started, if its keeper keeps being killed.
const STARTS: usize = 3;

/// One check on one tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub name: String,
    pub command: String,
    pub ran: Ran,
    pub cached: bool,
}

impl Checked {
    pub fn summary(&self) -> String {
        format!("{} (`{}`) {}", self.name, self.command, self.ran.ending)
    }
}

impl Run {
    /// How long this leg's checks have run.
    pub(in crate::lead) fn check_time(&self) -> Duration {
        self.check_times.borrow().values().sum()
    }

    fn check_id(&self, tree: &str, name: &str, command: &str) -> StepId {
        self.step_id(
            &format!("check/{name}"),
            &(tree, redact(command), self.job.checks.setup.clone().map(redact)),
        )
    }

    /// Has the checks of `tree` run again, since a person may have fixed what made them fail.
    pub(in crate::lead) fn recheck(&self, tree: &str) -> Vec<Entry> {
        let ids = self
            .job
            .required_checks()
            .into_iter()
            .map(|(name, command)| self.check_id(tree, name, command));
        ids.map(|id| Entry::forget_step(&self.job.run, &id.key, &id.digest)).collect()
    }

    /// Runs `command` on `work`, unless the result for that tree is known. It is stopped when this
    /// leg's checks have used up `budget`.
    ///
    /// A pass is remembered for all runs. A failure is remembered only for this leg, because its
    /// cause may be outside the tree. A replay trusts neither, since it is there to show what happens now.
    pub(in crate::lead) async fn check(
        &self,
        seat: Seat,
        work: &Work,
        name: &str,
        command: &str,
        budget: Duration,
    ) -> Flow<Checked> {
        let id = self.check_id(&work.files.tree, name, command);
        let check = async {
            let known = self
                .journal
                .passed_check(&id.digest)?
                .filter(|_| self.job.options.replay.is_none());
            let (ran, log) = match known {
                Some(took) => {
                    (Ran { ending: Ending::Exited(0), took, excerpt: String::new() }, None)
                }
                None => self
                    .run_check(seat, work, name, command, budget)
                    .await
                    .map(|(ran, log)| (ran, Some(log)))?,
            };
            let (name, command, passed, cached) =
                (name.to_owned(), redact(command), ran.passed(), log.is_none());
            let notice = Notice::Check {
                name: name.clone(),
                command: command.clone(),
                tree: work.files.tree.clone(),
                passed,
                cached,
                seconds: ran.took.as_secs_f64(),
            };
            Ok(Done {
                entries: Vec::from_iter(passed.then(|| Entry::passed_check(&id.digest, ran.took))),
                mail: vec![Mail { files: log, ..notice.into() }],
                ..Done::quiet(Checked { name, command, ran, cached })
            })
        };
        let checked = self.step(&id, check).await?;
        if !checked.cached {
            self.check_times.borrow_mut().insert(digest(&id), checked.ran.took);
        }
        Ok(checked)
    }

    async fn run_check(
        &self,
        seat: Seat,
        work: &Work,
        name: &str,
        command: &str,
        budget: Duration,
    ) -> Flow<(Ran, PathBuf)> {
        let worktree = self.ready(seat, work).await?;
        let start = Notice::CheckStart { name: name.into(), command: redact(command) };
        let (evicted, ()) = tokio::try_join!(worktree.evict_ignored(), self.recorder.post(start))?;
        let Timeouts { silence, total } = self.job.timeouts(Role::Lead);
        // In whole seconds, as a person would read it.
        let left = total.min(budget.saturating_sub(self.check_time())).as_secs() + 1;
        let timeouts = Timeouts { silence, total: total.min(Duration::from_secs(left)) };
        let (mut ran, log) =
            self.execute(&worktree, name, Script::shell(command), timeouts, &work.files).await?;
        let ((), is_intact) =
            tokio::try_join!(worktree.own_ignored(), worktree.shows(&work.files))?;
        if !is_intact {
            worktree.reset(&work.files).await?;
        }
        if !evicted.is_empty() {
            let why = "git ignores these, so they are on no branch and were moved out first";
            ran.excerpt += &format!("\n[spar: {why}: {}]", headline(&evicted.join(", "), 500));
        }
        Ok((ran, log))
    }

    /// Commits whatever is uncommitted in `work` to the branch. The user's hooks apply, and the
    /// inner error is their refusal.
    pub(in crate::lead) async fn commit(
        &self,
        key: &str,
        work: &mut Work,
        message: &str,
    ) -> Flow<Result<(), String>> {
        if work.files.is_committed() {
            return Ok(Ok(()));
        }
        // A refusal is not journaled, because a person may mend the hook and resume.
        let commit = self
            .step(&self.step_id(&format!("{key}/commit"), &work.files), async {
                let worktree = self.ready(Seat::Main, work).await?;
                let commit = async |files: &Snapshot| {
                    self.execute(
                        &worktree,
                        "commit",
                        Script::commit(message),
                        self.job.timeouts(Role::Lead),
                        files,
                    )
                    .await
                };
                let (mut ran, _) = commit(&work.files).await?;
                // Formatters fix the files and then refuse the commit, to have it made again.
                if !ran.passed()
                    && let Some(fixed) = worktree.unlike(&work.files).await?
                {
                    (ran, _) = commit(&fixed).await?;
                }
                let Some(commit) = worktree.head().await?.filter(|_| ran.passed()) else {
                    return Err(Halt::Stuck(format!(
                        "`git commit` {}:\n{}",
                        ran.ending, ran.excerpt
                    )));
                };
                self.repo.pin_step(&self.job.run, &commit.clone().into()).await?;
                let notice =
                    Notice::Commit { commit: commit.id.clone(), subject: headline(message, 72) };
                Ok(Done::new(commit, notice))
            })
            .await;
        match commit {
            Err(Halt::Stuck(refusal)) => Ok(Err(refusal)),
            commit => {
                work.files = commit?.into();
                Ok(Ok(()))
            }
        }
    }

    /// Runs `script` to its own end, and says where its output is.
    pub(super) async fn execute(
        &self,
        worktree: &Worktree,
        name: &str,
        script: Script,
        timeouts: Timeouts,
        files: &Snapshot,
    ) -> Flow<(Ran, PathBuf)> {
        let log = self
            .folder()
            .join(format!("checks/{name}-{}.log", &Uuid::new_v4().simple().to_string()[..8]));
        for _ in 0..STARTS {
            let ran = worktree.run(script.clone(), &log, timeouts, &self.cancel).await?;
            if !matches!(ran.ending, Ending::Lost | Ending::Cancelled) {
                return Ok((ran, log));
            }
            worktree.open(&files.head).await?;
            worktree.reset(files).await?;
            if ran.ending == Ending::Cancelled {
                return Err(Halt::stopped());
            }
        }
        Err(Error::failure(format!("the keeper of `{name}` was killed {STARTS} times")).into())
    }
}
