//! Making a worktree show other files.

use std::fs;

use super::Worktree;
use crate::{
    error::Result,
    files,
    model::git::{Commit, Snapshot, TreeId},
    repo::{head, seen::Seen, settings::text_of, status::Status},
};

/// In the worktree's git folder: the tree that spar last wrote there.
const WRITTEN: &str = "spar-written";

impl Worktree {
    /// Makes the worktree, and its branch, show `files`. All else goes, except ignored files.
    pub async fn reset(&self, files: &Snapshot) -> Result<()> {
        self.reset_from(self.known().await, files).await
    }

    /// The same, unless it shows them already.
    pub async fn show(&self, files: &Snapshot) -> Result<()> {
        if self.shows(files).await? { Ok(()) } else { self.reset(files).await }
    }

    /// The same, from what is `known` to be there.
    pub(super) async fn reset_from(&self, known: Option<Seen>, files: &Snapshot) -> Result<()> {
        if !self.switch(known, files).await? {
            self.force(files).await?;
            self.overwrite(&["clean", "--quiet", "-ffd"]).await?;
        }
        Ok(())
    }

    /// The same, but every file that git does not track stays. Says whether there is known to be none.
    pub async fn reset_tracked(&self, files: &Snapshot) -> Result<bool> {
        let known = if files.is_committed() { self.known().await } else { None };
        let is_bare = known.as_ref().is_some_and(|seen| seen.status.is_bare);
        if self.switch(known, files).await? {
            Ok(is_bare)
        } else {
            self.force(files).await.map(|()| false)
        }
    }

    /// The quick way, from one commit that is `known` to be there untouched to another. Says whether it was done.
    async fn switch(&self, known: Option<Seen>, files: &Snapshot) -> Result<bool> {
        let Some(mut seen) = known.filter(|seen| seen.status.is_clean() && files.is_committed())
        else {
            return Ok(false);
        };
        let (to, joins) = (&files.head, seen.status.branch != self.branch);
        if joins && (seen.status.branch.is_some() || self.branch_at(to).await?.is_none()) {
            return Ok(false);
        }
        if seen.status.head != to.id {
            // The old commit may have been collected.
            let Ok(changes) = self.repo.differences(&seen.status.head, &to.id).await else {
                return Ok(false);
            };
            let paths: Vec<_> = changes.into_iter().map(|(path, _)| path).collect();
            if paths.iter().any(|path| is_attributes(path)) {
                return Ok(false);
            }
            let keep = self.call(&["reset", "--quiet", "--keep", &to.id]).succeeds();
            if !seen.status.ignores_the_same_after(&paths)
                || !seen.files.follow(self.path(), &paths, keep).await?
            {
                return Ok(false);
            }
        }
        if let Some(branch) = self.branch.as_ref().filter(|_| joins) {
            self.call(&["symbolic-ref", "HEAD", &head(branch)]).run().await?;
        }
        self.note_written(&to.tree);
        self.amend(Some(seen), |status| Status {
            branch: self.branch.clone(),
            ..status.committed_as(to)
        });
        Ok(true)
    }

    async fn force(&self, files: &Snapshot) -> Result<()> {
        match &self.branch {
            Some(branch) => self.call(&["symbolic-ref", "HEAD", &head(branch)]).run().await?,
            None if self.detached_at().is_some() => {}
            None => self.release(&files.head).await?,
        }
        self.overwrite(&["reset", "--quiet", "--hard", &files.head.id]).await?;
        let read = ["read-tree", "--reset", "-u", &files.tree];
        if !files.is_committed() {
            self.overwrite(&read).await?;
        }
        // Git writes no file again for its attributes' sake, unless it has forgotten it.
        if self.has_other_attributes(&files.tree).await {
            files::remove_all(Vec::from_iter(self.note("index"))).await?;
            self.overwrite(&read).await?;
            self.skip_own_ignore_file().await?;
        }
        self.note_written(&files.tree);
        Ok(())
    }

    async fn has_other_attributes(&self, tree: &TreeId) -> bool {
        let Some(written) = self.git_file(WRITTEN).map(|note| text_of(&note)) else { return false };
        let changes = self.repo.differences(&written, tree).await;
        changes.ok().is_none_or(|changes| changes.iter().any(|(path, _)| is_attributes(path)))
    }

    pub(super) fn note_written(&self, tree: &TreeId) {
        self.note(WRITTEN).map(|note| fs::write(note, &**tree));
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

fn is_attributes(path: &str) -> bool {
    path.rsplit('/').next() == Some(".gitattributes")
}
