//! A repository with its journal, cleared of what dead leads left behind.

use std::{fs::File, path::Path, rc::Rc};

use nix::unistd::Pid;

use spar_actors::secrets::redact;

use super::{
    Job,
    progress::{Progress, Stop},
};
use crate::{
    error::Result,
    files,
    journal::{Entry, Journal, Lease},
    repo::Repo,
};

#[derive(Clone)]
pub struct Workspace {
    pub repo: Repo,
    pub journal: Rc<Journal>,
}

impl Workspace {
    pub async fn open(repo: Repo) -> Result<Self> {
        let workspace = Self { journal: Journal::open(&repo.state_folder()).await?.into(), repo };
        workspace.sweep().await?;
        Ok(workspace)
    }

    /// For commands that only look: a repository that has no journal does not get one.
    pub async fn existing(folder: &Path) -> Result<Option<Self>> {
        let repo = Repo::discover(folder).await?;
        if !Journal::exists(&repo.state_folder()) {
            return Ok(None);
        }
        Self::open(repo).await.map(Some)
    }

    /// The diff of the work that a run has left, without its handover documents.
    pub async fn diff_of(&self, run: &str) -> Result<String> {
        let job = Job::load(&self.journal, run)?;
        let (start, stop) = self.journal.last_segment::<Progress, Stop>(run)?;
        let progress = stop.as_ref().map_or(&start, |stop| &stop.progress);
        let tip = match job.branch.as_ref().filter(|_| stop.is_none()) {
            Some(branch) => self.repo.tip(branch).await?.map(|tip| tip.tree),
            None => None,
        };
        let diff = self
            .repo
            .diff(&progress.base(&job).tree, tip.as_ref().unwrap_or(&progress.work.files.tree))
            .await;
        Ok(diff.map_or_else(|error| format!("[spar: {}]", error.message), redact))
    }

    /// The process that leads `run`.
    pub fn lead_of(&self, run: &str) -> Result<Option<Pid>> {
        Lease::holder(&self.journal.run_folder(run))
    }

    /// Ends the processes of every run whose lead died, and marks those runs as interrupted.
    pub async fn sweep(&self) -> Result<()> {
        for run in self.journal.live_runs()? {
            if self.lead_of(&run.id)?.is_some() {
                continue;
            }
            let _lock = self.sweep_lock(&run.id).await?;
            if self.lead_of(&run.id)?.is_none() {
                let ended = self.repo.for_run(&run.id).launcher().sweep().await;
                tracing::debug!(run = run.id, ended, "swept up after a dead lead");
                self.journal
                    .writer()?
                    .write([Entry::leaderless(&run.id), Entry::actors_gone(&run.id)])
                    .await?;
            }
        }
        Ok(())
    }

    /// Makes this process the lead of `run`, unless it has one.
    pub(super) async fn take_over(&self, run: &str) -> Result<Option<Lease>> {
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
