//! Passing a worktree from one run to the next.

use std::fs;

use super::Worktree;
use crate::{
    error::{Context, Result},
    files,
    model::{git::Snapshot, work::ATTACHMENTS},
    repo::{settings::text_of, status::Status},
};

/// In a writer's git folder: the files that the last run left, which are safe elsewhere.
const FREE: &str = "spar-free";

impl Worktree {
    /// Says that the next run may replace `files`, which are there.
    pub fn free(&self, files: &Snapshot) -> Result<()> {
        let Some(note) = self.note(FREE) else { return Ok(()) };
        fs::write(&note, serde_json::json!(files).to_string()).cannot_at("write", &note)
    }

    /// Whether it was [freed](Self::free), and no one has touched it since.
    pub async fn is_free(&self) -> Result<bool> {
        let note = self.note(FREE).and_then(|note| fs::read(note).ok());
        match note.and_then(|note| serde_json::from_slice(&note).ok()) {
            Some(files) => self.shows_only(&files).await,
            None => Ok(false),
        }
    }

    /// Makes a worktree that has just been found free show `files`, as a new one would.
    pub async fn take(&self, files: &Snapshot) -> Result<()> {
        self.reset_from(self.with_same_index().await, files).await?;
        self.run_checkout_hook(&files.head).await?;
        files::remove_all(Vec::from_iter(self.note(FREE))).await
    }

    /// Whether another run can use it, which it cannot if files there were hidden from git.
    pub async fn is_reusable(&self) -> Result<bool> {
        let sparse = "info/sparse-checkout";
        let (own, users) =
            (self.note(sparse).unwrap_or_default(), self.repo.git_folder().join(sparse));
        if self.git_file("index").is_none() || (own.exists() && text_of(&own) != text_of(&users)) {
            return Ok(false);
        }
        let seen = self.with_same_index().await;
        if seen.as_ref().is_some_and(|seen| seen.status.hides_nothing) {
            return Ok(true);
        }
        let hides_nothing = self.uncover().await.is_ok_and(|was_covered| !was_covered);
        self.amend(seen.filter(|_| hides_nothing), |status| Status { hides_nothing, ..status });
        Ok(hides_nothing)
    }

    /// Removes all that git does not track, ignored or not.
    pub async fn remove_untracked(&self) -> Result<()> {
        match self.known().await.is_some_and(|seen| seen.status.is_bare) {
            true => files::remove_all(vec![self.path().join(ATTACHMENTS)]).await?,
            false => {
                self.overwrite(&["clean", "--quiet", "-ffdx"]).await?;
                // Or every later run would have to clean it again.
                let status = self.read_status("-unormal").await?;
                let is_bare = status.is_clean()
                    && status.ignored.is_empty()
                    && !self.tracks_attachments(&status).await;
                self.amend(self.seen(), |status| Status { is_bare, ..status });
            }
        }
        files::remove_all(vec![self.environment_folder()]).await
    }
}
