//! The refs under `refs/spar/<run>/`, which keep a run's commits from garbage collection.

use super::Repo;
use crate::{
    error::Result,
    model::git::{Commit, Snapshot},
};

/// The namespace, under `refs/spar/<run>/`, of the commits that steps refer to.
pub(super) const STEPS: &str = "steps";

impl Repo {
    /// Keeps what a step made from garbage collection, until the run is cleaned.
    pub async fn pin_step(&self, run: &str, files: &Snapshot) -> Result<()> {
        self.pin(run, STEPS, files).await.map(drop)
    }

    /// Keeps the edits of a run's last stop as long as its steps, without making them a step's.
    pub async fn pin_unfinished(&self, run: &str, edits: &Commit) -> Result<()> {
        let name = format!("refs/spar/{run}/{STEPS}/unfinished");
        self.git.call(["update-ref", &name, &edits.id]).run().await
    }

    pub async fn is_step(&self, run: &str, files: &Snapshot) -> Result<bool> {
        Ok(self.commit(&pin_name(run, STEPS, files)).await?.is_some())
    }

    /// Keeps edits that belong to no step for good, and names their ref.
    pub async fn put_aside(&self, run: &str, files: &Snapshot) -> Result<String> {
        self.pin(run, "saved", files).await
    }

    async fn pin(&self, run: &str, namespace: &str, files: &Snapshot) -> Result<String> {
        let name = pin_name(run, namespace, files);
        let commit =
            self.commit_scratch(files, &format!("Uncommitted edits of spar run {run}")).await?;
        self.git.call(["update-ref", &name, &commit.id]).run().await?;
        Ok(name)
    }

    /// Whether `files` can be found again from `kept`, or from what `run` has pinned.
    pub async fn is_kept(&self, run: &str, files: &Snapshot, kept: &Commit) -> Result<bool> {
        if !files.is_committed() {
            let pins = self.git.call(["for-each-ref", &pin_name(run, "*", files)]).text().await?;
            return Ok(!pins.is_empty());
        }
        let pins = format!("--glob=refs/spar/{run}/*");
        Ok(self
            .git
            .call(["rev-list", "-1", &files.head.id, "--not", &kept.id, &pins])
            .text()
            .await?
            .is_empty())
    }

    /// What `run` last pushed, or was about to.
    pub async fn pushed(&self, run: &str) -> Result<Option<Commit>> {
        self.commit(&format!("refs/spar/{run}/pushed")).await
    }

    pub async fn mark_pushed(&self, run: &str, commit: &Commit) -> Result<()> {
        self.git.call(["update-ref", &format!("refs/spar/{run}/pushed"), &commit.id]).run().await
    }

    /// The newest commit that the work of `run` builds on and that was seen on its remote branch.
    pub async fn on_remote(&self, run: &str) -> Result<Option<Commit>> {
        self.commit(&format!("refs/spar/{run}/on-remote")).await
    }

    pub async fn mark_on_remote(&self, run: &str, commit: &Commit) -> Result<()> {
        self.git.call(["update-ref", &format!("refs/spar/{run}/on-remote"), &commit.id]).run().await
    }
}

fn pin_name(run: &str, namespace: &str, files: &Snapshot) -> String {
    format!("refs/spar/{run}/{namespace}/{}-{}", files.head.short(), files.tree.short())
}
