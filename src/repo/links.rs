//! The links between a repository and its worktrees, which moving or copying the repository breaks.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::Repo;
use crate::{
    error::{Context, Result},
    files,
};

/// A worktree that this repository lists, and that is not linked with it both ways.
pub struct Link {
    /// Where it is listed.
    pub worktree: PathBuf,
    /// Where it is, if it lay inside the repository and so has come along.
    pub inside: Option<PathBuf>,
    /// Whether another repository has the listed one, so that this is a copy.
    pub is_taken: bool,
    /// This repository's folder about it.
    entry: PathBuf,
}

impl Repo {
    /// Whether `folder` is the root of one of this repository's checkouts.
    pub fn has_checkout(&self, folder: &Path) -> bool {
        let linked = git_folder_of(folder).and_then(|linked| linked.canonicalize().ok());
        folder == self.root() || linked.is_some_and(|linked| linked.starts_with(&self.common))
    }

    pub fn broken_links(&self) -> Vec<Link> {
        let entries = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        entries.filter_map(|entry| self.broken_link(entry.path())).collect()
    }

    fn broken_link(&self, entry: PathBuf) -> Option<Link> {
        let file = entry.join(fs::read_to_string(entry.join("gitdir")).ok()?.trim_end());
        let worktree = file.parent()?.to_owned();
        let target = git_folder_of(&worktree);
        let found = target.as_ref().and_then(|target| target.canonicalize().ok());
        if found == entry.canonicalize().ok() {
            return None;
        }
        let here = |old_root| Some(self.root().join(worktree.strip_prefix(old_root).ok()?));
        let is_it = |folder: &PathBuf| {
            *folder != worktree
                && folder.ends_with(worktree.file_name().unwrap_or_default())
                && git_folder_of(folder).is_some_and(|old| old.file_name() == entry.file_name())
        };
        let inside = worktree.ancestors().skip(2).filter_map(here).find(is_it);
        (target.is_some() || inside.is_some()).then_some(Link {
            worktree,
            inside,
            is_taken: found.is_some(),
            entry,
        })
    }

    /// Links the worktree with this repository, or forgets it if it is another's.
    pub async fn relink(&self, Link { worktree, inside, is_taken, entry }: Link) -> Result<()> {
        let Some(worktree) = inside.or((!is_taken).then_some(worktree)) else {
            return files::remove_all(vec![entry]).await;
        };
        let write = |file: &Path, text: String| fs::write(file, text).cannot_at("write", file);
        write(&worktree.join(".git"), format!("gitdir: {}\n", entry.display()))?;
        write(&entry.join("gitdir"), format!("{}\n", worktree.join(".git").display()))
    }

    /// From now on `run`'s processes carry `mark`, since the original of this copy may be running it too.
    pub fn set_mark(&self, run: &str, mark: &str) -> Result<()> {
        let file = self.mark_file(run);
        file.parent().map_or(Ok(()), files::private_folder)?;
        fs::write(&file, mark).cannot_at("write", &file)
    }

    pub(super) fn mark(&self, run: &str) -> String {
        fs::read_to_string(self.mark_file(run)).unwrap_or_else(|_| run.into())
    }

    fn mark_file(&self, run: &str) -> PathBuf {
        self.state_folder().join("marks").join(run)
    }
}

/// Where a worktree's `.git` points.
pub(super) fn git_folder_of(worktree: &Path) -> Option<PathBuf> {
    let link = crate::untrusted::read_text(worktree, ".git")?;
    Some(worktree.join(link.strip_prefix("gitdir: ")?.trim_end()))
}
