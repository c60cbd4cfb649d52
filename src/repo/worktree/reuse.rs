//! Passing a worktree from one run to the next.

use std::fs;

use super::Worktree;
use crate::{
    error::{Context, Result},
    files,
    model::{git::Snapshot, work::ATTACHMENTS},
    repo::settings::text_of,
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
        let hides_nothing =
            self.with_same_index().await.is_some_and(|seen| seen.status.hides_nothing);
        Ok(hides_nothing || self.uncover().await.is_ok_and(|was_covered| !was_covered))
    }

    /// Removes all that git does not track, ignored or not.
    pub async fn remove_untracked(&self) -> Result<()> {
        match self.known().await.is_some_and(|seen| seen.status.is_bare) {
            true => files::remove_all(vec![self.path().join(ATTACHMENTS)]).await?,
            false => {
                self.forget_status();
                self.overwrite(&["clean", "--quiet", "-ffdx"]).await?;
            }
        }
        files::remove_all(vec![self.environment_folder()]).await
    }
}
