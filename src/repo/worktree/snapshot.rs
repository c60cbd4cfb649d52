//! Turning the files of a worktree into a tree: all that was changed, and nothing that was not.

use std::{fs, path::PathBuf};

use super::{INDEX, Worktree, index::entries_in};
use crate::{
    error::{Context, Result},
    model::git::{Snapshot, TreeId},
    untrusted,
};

impl Worktree {
    /// What is there now. HEAD counts as that of `before` if it names no commit.
    pub async fn snapshot(&self, before: &Snapshot) -> Result<Snapshot> {
        self.attachments_folder()?;
        self.follow_clone_index().await?;
        self.stage_tracked().await?;
        let mut new = self.new_files().await?;
        // Scaffolding tools run `git init`. Git would record such a folder as a link to nowhere.
        let is_repository = |path: &&PathBuf| path.as_os_str().as_encoded_bytes().ends_with(b"/");
        for nested in self.unlisted().await?.iter().filter(|path| path.ends_with(".git")) {
            self.move_out(nested, &self.rescued())?;
        }
        let mut moved = Vec::new();
        while let Some(nested) = new.iter().filter(is_repository).find(|it| !moved.contains(*it)) {
            self.move_out(&nested.join(".git"), &self.rescued())?;
            moved.push(nested.clone());
            new = self.new_files().await?;
        }
        self.update_index(&["--add", "--remove", "--replace"], &new).await?;
        let head = self.head().await?.unwrap_or_else(|| before.head.clone());
        Ok(Snapshot { head, tree: self.write_tree().await? })
    }

    /// The tracked files as they are now. It moves nothing.
    pub async fn snapshot_tracked(&self, before: &Snapshot) -> Result<Snapshot> {
        self.stage_tracked().await?;
        let head = self.head().await?.unwrap_or_else(|| before.head.clone());
        Ok(Snapshot { head, tree: self.write_tree().await? })
    }

    /// What is there, unless it is exactly `files`.
    pub async fn snapshot_if_changed(&self, files: &Snapshot) -> Result<Option<Snapshot>> {
        Ok(Some(self.snapshot(files).await?).filter(|found| found != files))
    }

    /// Whether a tracked file is not as in `tree`. It stages nothing.
    pub async fn has_edits(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.edited(tree).await?.is_none_or(|paths| !paths.is_empty()))
    }

    /// The tracked files that have changed since it was given `tree`; `None` if it was given another.
    pub async fn edited(&self, tree: &TreeId) -> Result<Option<Vec<String>>> {
        let paths =
            self.changed().await?.into_iter().map(|file| file.path.to_string_lossy().into());
        Ok((self.write_tree().await? == *tree).then(|| paths.collect()))
    }

    /// Whether a tracked file is not as in `tree`, or there is a new file that git does not ignore.
    pub async fn differs_from(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.has_edits(tree).await? || !self.new_files().await?.is_empty())
    }

    /// The tree of the tracked files, if that is no longer the one of `files`.
    pub async fn tracked_changes(&self, files: &Snapshot) -> Result<Option<TreeId>> {
        self.stage_tracked().await?;
        Ok(Some(self.write_tree().await?).filter(|tree| *tree != files.tree))
    }

    /// The tree of the tracked files, with those new files that git does not ignore and `is_wanted` accepts.
    pub async fn track_new(&self, is_wanted: impl Fn(&str) -> bool) -> Result<TreeId> {
        let mut new = self.new_files().await?;
        new.retain(|path| is_wanted(&path.to_string_lossy()));
        self.update_index(&["--add"], &new).await?;
        self.write_tree().await
    }

    async fn stage_tracked(&self) -> Result<()> {
        let changed = self.changed().await?;
        let paths = |is_deleted| {
            changed.iter().filter(move |file| file.is_deleted == is_deleted).map(|file| &file.path)
        };
        self.update_index(&["--force-remove"], paths(true)).await?;
        self.update_index(&["--remove", "--replace"], paths(false)).await
    }

    /// Does what `git add --force`, `git add --renormalize` or `git rm --cached` did there. Only paths are taken.
    async fn follow_clone_index(&self) -> Result<()> {
        let Ok(bytes) = untrusted::read(self.path(), ".git/index") else { return Ok(()) };
        if fs::read(self.note(INDEX)).is_ok_and(|own| own == bytes) {
            return Ok(());
        }
        let copy = self.note("clone-index");
        fs::write(&copy, bytes).cannot_at("write", &copy)?;
        let list = self.call(&["ls-files", "--stage", "-z"]).env("GIT_INDEX_FILE", &copy);
        let Ok(theirs) = entries_in(list).await else { return Ok(()) };
        let own = self.entries().await?;
        let dropped = own.keys().filter(|path| !theirs.contains_key(*path));
        self.update_index(&["--force-remove"], dropped).await?;
        let is_file = |path: &&PathBuf| {
            let file = self.path().join(path);
            file.symlink_metadata().is_ok_and(|found| !found.is_dir())
                && !file
                    .ancestors()
                    .skip(1)
                    .take_while(|it| *it != self.path())
                    .any(|it| it.is_symlink())
                && untrusted::obstacle(self.path(), &file).is_none()
        };
        let staged = theirs.iter().filter(|(path, entry)| own.get(*path) != Some(entry));
        let staged: Vec<_> = staged.map(|(path, _)| path).filter(is_file).collect();
        // Removed first, or git would keep the line endings that the index has.
        self.update_index(&["--force-remove"], staged.iter().copied()).await?;
        self.update_index(&["--add", "--replace"], staged).await
    }
}
