//! Making a worktree show other files.

use super::Worktree;
use crate::{
    error::Result,
    files,
    model::git::{Commit, Snapshot},
    repo::{head, status::Status},
};

impl Worktree {
    /// Makes the worktree, and its branch, show `files`. All else goes, except ignored files.
    pub async fn reset(&self, files: &Snapshot) -> Result<()> {
        if !self.switch(files).await? {
            self.force(files).await?;
            self.overwrite(&["clean", "--quiet", "-ffd"]).await?;
        }
        Ok(())
    }

    /// The same, but every file that git does not track stays.
    pub async fn reset_tracked(&self, files: &Snapshot) -> Result<()> {
        if self.switch(files).await? { Ok(()) } else { self.force(files).await }
    }

    /// The quick way, from one commit that is known to be there untouched to another. Says whether it was done.
    async fn switch(&self, files: &Snapshot) -> Result<bool> {
        let (to, known) =
            (&files.head, if files.is_committed() { self.known().await } else { None });
        let Some(status) = known.filter(Status::is_clean) else { return Ok(false) };
        let joins = status.branch != self.branch;
        if joins && (status.branch.is_some() || self.branch_at(to).await?.is_none()) {
            return Ok(false);
        }
        if status.head == to.id && !joins {
            return Ok(true);
        }
        // The old commit may have been collected.
        let Ok(changes) = self.repo.differences(&status.head, &to.id).await else {
            return Ok(false);
        };
        let paths: Vec<_> = changes.into_iter().map(|(path, _)| path).collect();
        let keep = self.call(&["reset", "--quiet", "--keep", &to.id]);
        if !status.ignores_the_same_after(&paths)
            || (status.head != to.id && !keep.succeeds().await?)
        {
            return Ok(false);
        }
        if let Some(branch) = self.branch.as_ref().filter(|_| joins) {
            self.call(&["symbolic-ref", "HEAD", &head(branch)]).run().await?;
        }
        self.remember(Status { branch: self.branch.clone(), ..status.committed_as(to) }).await;
        Ok(true)
    }

    async fn force(&self, files: &Snapshot) -> Result<()> {
        match &self.branch {
            Some(branch) => self.call(&["symbolic-ref", "HEAD", &head(branch)]).run().await?,
            None if self.detached_at().is_some() => {}
            None => self.release(&files.head).await?,
        }
        self.overwrite(&["reset", "--quiet", "--hard", &files.head.id]).await?;
        if !files.is_committed() {
            self.overwrite(&["read-tree", "--reset", "-u", &files.tree]).await?;
        }
        Ok(())
    }

    /// Runs a command that replaces or removes files, which a read-only folder would make it refuse.
    pub(super) async fn overwrite(&self, args: &[&str]) -> Result<()> {
        if self.call(args).succeeds().await? {
            return Ok(());
        }
        files::make_writable(self.path().into()).await?;
        self.call(args).run().await
    }

    /// Lets go of the branch, so that the user can switch to it.
    pub async fn release(&self, at: &Commit) -> Result<()> {
        let before = self.with_same_index().await.filter(|seen| seen.status.head == at.id);
        self.call(&["update-ref", "--no-deref", "HEAD", &at.id]).run().await?;
        self.amend(before, |status| Status { branch: None, ..status });
        Ok(())
    }
}
