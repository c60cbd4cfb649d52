//! A repository with its journal, cleared of what dead leads left behind.

use std::{
    fs::File,
    path::{Path, PathBuf},
    rc::Rc,
};

use nix::unistd::Pid;

use crate::{
    error::Result,
    files,
    journal::{Entry, Journal, Lease},
    model::{
        job::Job,
        mail::Envelope,
        outcome::{Outcome, State},
    },
    repo::Repo,
    worktrees,
};

/// A repository, and the runs that spar has made in it.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) repo: Repo,
    pub(crate) journal: Rc<Journal>,
}

impl Workspace {
    /// Opens the repository that `folder` is in, and ends the processes of any lead that has died.
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::of(Repo::discover(folder.as_ref()).await?).await
    }

    /// Has `spar`, a program of this library's version, serve as the actors and keepers. Without
    /// that they are this program, which must call [`run_helper`](crate::run_helper).
    #[must_use]
    pub fn with_program(self, spar: impl Into<PathBuf>) -> Self {
        Self { repo: self.repo.with_program(spar.into()), ..self }
    }

    /// The id and state of each run, newest first.
    pub fn runs(&self) -> Result<Vec<(String, State)>> {
        Ok(self.journal.runs()?.into_iter().map(|row| (row.id, row.state)).collect())
    }

    /// How `run` ended, if it has. Here and elsewhere, a ticket's id names its latest run.
    pub fn outcome(&self, run: &str) -> Result<Option<Outcome>> {
        self.journal.outcome(&self.journal.find_run(Some(run))?.id)
    }

    /// The next page of the mail of `run` after the message `seq`, whoever leads it. 0 is the start.
    pub fn mail_after(&self, run: &str, seq: i64) -> Result<Vec<Envelope>> {
        self.journal.mail_after(Some(&self.journal.find_run(Some(run))?.id), seq)
    }

    pub(crate) async fn of(repo: Repo) -> Result<Self> {
        let journal = Journal::open(&repo.state_folder()).await;
        let journal = journal.map_err(|error| repo.require_writable().err().unwrap_or(error))?;
        let workspace = Self { journal: journal.into(), repo };
        workspace.relocate().await?;
        workspace.sweep().await?;
        Ok(workspace)
    }

    /// For commands that only look: a repository that has no journal does not get one.
    pub(crate) async fn existing(folder: &Path) -> Result<Option<Self>> {
        let repo = Repo::discover(folder).await?;
        if !Journal::exists(&repo.state_folder()) {
            return Ok(None);
        }
        Self::of(repo).await.map(Some)
    }

    /// The job of `run`. From here on, this process knows its secrets.
    pub(crate) fn job(&self, run: &str) -> Result<Job> {
        // A copied file that has gone stops only a push or a post, which read them again.
        let _ = self.repo.learn_secrets(&self.journal.job(run)?.copies);
        // Read again, since its commands may have one of those.
        self.journal.job(run)
    }

    /// The process that leads `run`.
    pub(crate) fn lead_of(&self, run: &str) -> Result<Option<Pid>> {
        Lease::holder(&self.journal.run_folder(run))
    }

    /// Ends the processes of every run whose lead died, and marks those runs as interrupted.
    pub(crate) async fn sweep(&self) -> Result<()> {
        for run in self.journal.live_runs()? {
            if self.lead_of(&run.id)?.is_some() {
                continue;
            }
            let _lock = self.sweep_lock(&run.id).await?;
            if self.lead_of(&run.id)?.is_none() {
                let ended = self.repo.for_run(&run.id).launcher().sweep().await;
                tracing::debug!(run = run.id, ended, "swept up after a dead lead");
                if let Some(job) = self.journal.job(&run.id).ok().filter(|job| job.options.is_hook)
                {
                    worktrees::remove(&self.repo, &job.home).await?;
                    erase(&self.repo, &self.journal, &run.id).await?;
                    continue;
                }
                self.journal
                    .writer()?
                    .write([Entry::leaderless(&run.id), Entry::actors_gone(&run.id)])
                    .await?;
            }
        }
        Ok(())
    }

    /// Makes this process the lead of `run`, unless it has one.
    pub(crate) async fn try_lead(&self, run: &str) -> Result<Option<Lease>> {
        let _lock = self.sweep_lock(run).await?;
        let lease = Lease::take(&self.journal.run_folder(run))?;
        if lease.is_some() {
            self.repo.for_run(run).launcher().sweep().await;
        }
        Ok(lease)
    }

    /// Keeps a sweep from ending the processes of a lead that has just taken over.
    async fn sweep_lock(&self, run: &str) -> Result<File> {
        files::lock(&self.journal.run_folder(run).join("sweep.lock")).await
    }
}

/// Removes the refs, the record and the logs of a run in which no agent has worked.
pub(super) async fn erase(repo: &Repo, journal: &Journal, run: &str) -> Result<()> {
    repo.forget_pins(run).await?;
    journal.writer()?.write([Entry::forget_run(run)]).await?;
    // The folder does no harm if it stays.
    let _ = files::remove_all(vec![journal.run_folder(run)]).await;
    Ok(())
}
