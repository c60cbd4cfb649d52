//! `spar clean`: what finished runs have left, and which of it can go without losing work.

mod pool;

use std::{collections::HashSet, path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::Serialize;

pub use self::pool::PoolEntry;
use crate::{
    api::Workspace,
    error::Result,
    files,
    journal::{Entry, Lease, runs::RunRow},
    model::outcome::State,
    worktrees,
    worktrees::shown::is_edited,
};

/// What is to be done about one run.
#[derive(Serialize)]
pub struct Cleanup {
    pub run: String,
    pub ticket: String,
    /// To be removed.
    pub worktree: Option<PathBuf>,
    /// Whether its mail, prompts and transcripts are to be removed.
    pub record: bool,
    /// Whether the refs of its steps are to be put away.
    pub refs: bool,
    /// Why something stays that would otherwise go.
    pub kept: Option<&'static str>,
    /// The disk space of its own folder, which leaves out what it has in the pool.
    pub bytes: u64,
}

impl Cleanup {
    pub fn has_work(&self) -> bool {
        self.worktree.is_some() || self.record || self.refs
    }
}

/// What git says of all runs, asked once: each such question takes time for every ref.
struct Refs {
    runs_with_steps: HashSet<String>,
    /// The ids of those of the runs' commits that a branch or a tag leads to.
    on_a_branch: HashSet<String>,
}

/// Git lists and deletes the refs of this many runs together. Each holds a lock file open meanwhile.
const RUNS_AT_ONCE: usize = 100;

const EDITED: &str = "its worktree has been changed since the run ended";

pub struct Cleaner<'a> {
    pub workspace: &'a Workspace,
}

impl Cleaner<'_> {
    /// Changes nothing. A record goes once its run has been quiet for `age`.
    pub async fn survey(&self, age: Duration) -> Result<Vec<Cleanup>> {
        let refs = self.refs().await?;
        let mut all = Vec::new();
        for row in self.workspace.journal.runs()? {
            if self.workspace.lead_of(&row.id)?.is_none() {
                all.extend(self.cleanup(&row, age, &refs).await?);
            }
        }
        Ok(all)
    }

    async fn refs(&self) -> Result<Refs> {
        let mut commits = Vec::new();
        for row in self.workspace.journal.runs()? {
            commits.extend(self.workspace.journal.last_segment(&row.id)?.1.map(|stop| stop.tip));
            commits.extend(self.workspace.journal.landed(&row.id)?.map(|landed| landed.commit));
        }
        let on_a_branch = self.workspace.repo.on_a_branch(&commits).await?;
        Ok(Refs {
            runs_with_steps: self.workspace.repo.step_refs(&[]).await?.into_keys().collect(),
            on_a_branch,
        })
    }

    async fn cleanup(&self, row: &RunRow, age: Duration, refs: &Refs) -> Result<Option<Cleanup>> {
        let (_, Some(stop)) = self.workspace.journal.last_segment(&row.id)? else {
            return Ok(None);
        };
        if row.state == State::Interrupted || row.state.is_live() {
            return Ok(None);
        }
        let job = self.workspace.journal.job(&row.id)?;
        let worktree = worktrees::shown(&self.workspace.repo, &job);
        let last = self.workspace.journal.last_mail(&row.id)?.map_or(row.started, |mail| mail.at);
        let is_old = Timestamp::now().duration_since(last).unsigned_abs() >= age;
        let is_edited = is_edited(&worktree, &stop.run.work).await?;
        let has_refs = refs.runs_with_steps.contains(&row.id);
        let landed =
            self.workspace.journal.landed(&row.id)?.filter(|landed| landed.head == stop.tip);
        let is_loose = (is_old || has_refs)
            && row.branch.is_some()
            && !refs.on_a_branch.contains(&*stop.tip.id)
            && landed.is_none_or(|landed| !refs.on_a_branch.contains(&*landed.commit.id));
        let kept = is_edited.then_some(EDITED).or(is_loose.then_some("its work is on no branch"));
        let worktree = (worktree.path().symlink_metadata().is_ok() && !is_edited)
            .then(|| worktree.path().into());
        let cleanup = Cleanup {
            run: row.id.clone(),
            ticket: row.ticket.clone(),
            worktree,
            record: is_old && kept.is_none(),
            refs: has_refs && kept.is_none(),
            kept,
            bytes: files::size(job.home).await?,
        };
        Ok((cleanup.has_work() || is_old || is_edited).then_some(cleanup))
    }

    /// Puts away the refs of a run whose pull request was merged. Its worktrees stay warm for the next.
    pub async fn tidy_run(&self, row: &RunRow) -> Result<()> {
        match Lease::take(&self.workspace.journal.run_folder(&row.id))? {
            Some(_lease) => {
                self.workspace
                    .repo
                    .bundle_steps(&[(&row.id, self.workspace.journal.job(&row.id)?.base.commit)])
                    .await
            }
            None => Ok(()),
        }
    }

    /// Does what was `shown` for each run that has not changed since, and gives those.
    pub async fn tidy<'a>(&self, shown: &[&'a Cleanup], age: Duration) -> Result<Vec<&'a Cleanup>> {
        let refs = self.refs().await?;
        let mut done = Vec::new();
        for some in shown.chunks(RUNS_AT_ONCE) {
            done.extend(self.tidy_some(some, age, &refs).await?);
        }
        if !done.is_empty() && self.workspace.journal.live_runs()?.is_empty() {
            self.workspace.repo.forget_fetched().await?;
        }
        Ok(done)
    }

    async fn tidy_some<'a>(
        &self,
        shown: &[&'a Cleanup],
        age: Duration,
        refs: &Refs,
    ) -> Result<Vec<&'a Cleanup>> {
        let mut leased = Vec::new();
        let mut to_bundle = Vec::new();
        for &one in shown {
            let Some(lease) = Lease::take(&self.workspace.journal.run_folder(&one.run))? else {
                continue;
            };
            let Some(row) = self.workspace.journal.run(&one.run)? else { continue };
            let is_same = |now: Cleanup| {
                (&now.worktree, now.record, now.refs) == (&one.worktree, one.record, one.refs)
            };
            if !self.cleanup(&row, age, refs).await?.is_some_and(is_same) {
                continue;
            }
            let job = self.workspace.journal.job(&row.id)?;
            if one.worktree.is_some() {
                worktrees::remove(&self.workspace.repo, &job.home).await?;
            }
            if one.refs {
                to_bundle.push((&*one.run, job.base.commit));
            }
            leased.push((one, row, lease));
        }
        self.workspace.repo.bundle_steps(&to_bundle).await?;
        for (_, row, _) in leased.iter().filter(|(one, ..)| one.record) {
            // A run that did not succeed may have finished tasks that never reached its branch.
            if row.state == State::Success || row.branch.is_none() {
                files::remove_all(vec![self.workspace.repo.bundle_of(&row.id)]).await?;
            }
            self.workspace.journal.writer()?.write([Entry::forget_run(&row.id)]).await?;
            files::remove_all(vec![self.workspace.journal.run_folder(&row.id)]).await?;
        }
        Ok(leased.into_iter().map(|(one, ..)| one).collect())
    }
}
