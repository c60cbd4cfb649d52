//! Asking git for a worktree's status only if something there has changed.
//!
//! The last answer is kept in the worktree's git folder, so that the next run has it too.

use std::time::Instant;

use super::Worktree;
use crate::{
    error::Result,
    model::{git::Commit, work::ATTACHMENTS},
    repo::{
        seen::{Checkout, Seen},
        status::{self, Status},
    },
};

const SEEN: &str = "spar-seen";

impl Worktree {
    pub(super) async fn status(&self) -> Result<Status> {
        match self.known().await {
            Some(seen) => Ok(seen.status),
            None => self.read_status("-unormal").await,
        }
    }

    pub(super) async fn read_status(&self, untracked: &str) -> Result<Status> {
        let hides_nothing =
            self.with_same_index().await.is_some_and(|seen| seen.status.hides_nothing);
        let call =
            self.call(&[&status::ARGS[..], &["--ignore-submodules=dirty", untracked]].concat());
        // This index is spar's own. Unless git may refresh it, git reads new files again on each call.
        let status =
            Status { hides_nothing, ..Status::read(call.env("GIT_OPTIONAL_LOCKS", "1")).await? };
        self.remember(status.clone()).await;
        Ok(status)
    }

    /// What was last seen, if it still stands.
    pub(super) async fn known(&self) -> Option<Seen> {
        let (seen, began) = (self.with_same_index().await?, Instant::now());
        if !self.repo.quiet.is_fresh(self.path()) {
            seen.files.holds(self.path()).await.then_some(())?;
            self.repo.quiet.note_scan(self.path(), began);
        }
        Some(seen)
    }

    /// What was last seen, if HEAD and the index are still the same. The files may not be.
    pub(super) async fn with_same_index(&self) -> Option<Seen> {
        let seen = self.seen()?;
        self.place()?.has_same_index(&seen).await.then_some(seen)
    }

    /// Notes `status` as the present one. No process may be using the worktree.
    pub(super) async fn remember(&self, status: Status) {
        let Some(place) = self.place() else { return };
        let is_tracked = self.tracks_attachments(&status).await;
        let status = Status { is_bare: status.is_bare && !is_tracked, ..status };
        self.repo.quiet.note_scan(self.path(), Instant::now());
        self.keep(place.see(status, (!is_tracked).then_some(ATTACHMENTS)).await);
    }

    /// spar writes in that folder all the time, and git ignores it unless the project has files there.
    pub(super) async fn tracks_attachments(&self, status: &Status) -> bool {
        status.changed.iter().any(|path| path.starts_with(ATTACHMENTS))
            || !matches!(self.repo.entry(&status.head, ATTACHMENTS).await, Ok(None))
    }

    /// Notes the `status` left by a command that wrote only git's own files, after `before`.
    pub(super) fn amend(&self, before: Option<Seen>, status: impl FnOnce(Status) -> Status) {
        let amend =
            |(place, seen): (Checkout, Seen)| place.amend(seen.clone(), status(seen.status));
        self.keep(self.place().zip(before).map(amend));
    }

    /// The commit at HEAD after `commit`, which commits what is staged.
    pub async fn committing<T>(
        &self,
        commit: impl Future<Output = T>,
    ) -> Result<(T, Option<Commit>)> {
        let before = self.with_same_index().await;
        let (ran, head) = (commit.await, self.head().await?);
        // A hook may have staged other files. If it has only edited some, the next scan sees that.
        if let Some(head) = &head
            && let Some(seen) =
                before.filter(|seen| seen.status.staged.as_ref() == Some(&head.tree))
            && self.branch_at(head).await? == seen.status.branch
        {
            self.amend(Some(seen), |status| status.committed_as(head));
        }
        Ok((ran, head))
    }

    /// The worktree's branch, if that is at `commit`.
    pub async fn branch_at(&self, commit: &Commit) -> Result<Option<String>> {
        let Some(branch) = &self.branch else { return Ok(None) };
        Ok((self.repo.tip(branch).await?.as_ref() == Some(commit)).then(|| branch.clone()))
    }

    pub(super) fn seen(&self) -> Option<Seen> {
        Seen::read(&self.note(SEEN)?)
    }

    pub(super) fn forget_status(&self) {
        self.keep(None);
    }

    fn keep(&self, seen: Option<Seen>) {
        self.note(SEEN).inspect(|file| Seen::write(seen.as_ref(), file));
    }

    fn place(&self) -> Option<Checkout<'_>> {
        Some(Checkout { repo: &self.repo, root: self.path(), git_folder: self.git_folder()? })
    }
}
