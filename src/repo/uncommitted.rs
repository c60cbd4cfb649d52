//! The user's checkout as a tree, with what they have not committed. Their index is only read.

use std::path::{Path, PathBuf};

use super::{Repo, checkouts::copy_index, git::NO_HOOKS};
use crate::{
    error::{Context, Error, Result},
    model::git::{Commit, Snapshot, TreeId},
};

/// Git copies each new file into the repository, so data that no one has ignored would fill the disk.
const MAX_NEW_BYTES: u64 = 256 << 20;
const MAX_NEW_FILES: usize = 20_000;

impl Repo {
    /// Every file that git does not ignore, as it is now.
    pub async fn checkout_files(&self) -> Result<Snapshot> {
        let list = self.git.call(["ls-files", "-z", "--others", "--exclude-standard"]).paths();
        let (new, (head, index)) = tokio::try_join!(list, self.head_and_index())?;
        require_few(self.root(), &new)?;
        Ok(Snapshot { head, tree: self.tree_of(&index, true).await? })
    }

    pub(super) async fn staged(&self) -> Result<Snapshot> {
        let (head, index) = self.head_and_index().await?;
        Ok(Snapshot { head, tree: self.tree_of(&index, false).await? })
    }

    /// Works on a copy of the index, because even `git write-tree` rewrites the one that it reads.
    async fn tree_of(&self, index: &Path, with_unstaged: bool) -> Result<TreeId> {
        let scratch = tempfile::tempdir().cannot("create a scratch index")?;
        let copy = scratch.path().join("index");
        copy_index(index, &copy)?;
        let settings = [NO_HOOKS, "core.splitIndex=false"];
        let call = |args: &[&str]| self.git.call_with(settings, args).env("GIT_INDEX_FILE", &copy);
        // A file outside a sparse checkout's cone needs a flag that older gits lack.
        if with_unstaged && !call(&["add", "--all"]).succeeds().await? {
            call(&["add", "--all", "--sparse"]).run().await?;
        }
        call(&["write-tree"]).text().await.map(TreeId::new)
    }

    /// In a hook of `git commit --all`, what is about to be committed is in an index of its own.
    async fn head_and_index(&self) -> Result<(Commit, PathBuf)> {
        let own = self.git_folder().join("index");
        let hooks =
            std::env::var_os("GIT_INDEX_FILE").and_then(|file| std::fs::canonicalize(file).ok());
        let folder = self.git_folder().canonicalize().ok();
        let index = hooks.filter(|file| file.parent() == folder.as_deref()).unwrap_or(own);
        Ok((self.base("HEAD").await?.commit, index))
    }
}

fn require_few(root: &Path, new: &[PathBuf]) -> Result<()> {
    let size = |path: &PathBuf| root.join(path).symlink_metadata().map_or(0, |file| file.len());
    let excess = if new.len() > MAX_NEW_FILES {
        format!("more than {MAX_NEW_FILES} new files")
    } else if new.iter().map(size).sum::<u64>() > MAX_NEW_BYTES {
        format!("more than {} MiB of new files", MAX_NEW_BYTES >> 20)
    } else {
        return Ok(());
    };
    let largest = new.iter().max_by_key(|path| size(path)).cloned().unwrap_or_default();
    Err(Error::usage(format!("the checkout has {excess}, such as {}", largest.display()))
        .hint("add those that belong on no branch to .gitignore"))
}
