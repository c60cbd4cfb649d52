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

/// A worktree that this repository lists, and that points to another place.
pub struct Link {
    pub worktree: PathBuf,
    /// Whether a repository is still there, so that this one is a copy and the worktree is the other's.
    pub is_taken: bool,
    /// This repository's folder about it.
    entry: PathBuf,
}

impl Repo {
    pub fn broken_links(&self) -> Vec<Link> {
        let link = |entry: PathBuf| {
            let file = entry.join(fs::read_to_string(entry.join("gitdir")).ok()?.trim_end());
            let worktree = file.parent()?.to_owned();
            let target = git_folder_of(&worktree)?.canonicalize().ok();
            (target != entry.canonicalize().ok()).then_some(Link {
                worktree,
                is_taken: target.is_some(),
                entry,
            })
        };
        let entries = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        entries.filter_map(|entry| link(entry.path())).collect()
    }

    /// Points the worktree at this repository, or forgets it if it is another's.
    pub async fn mend(&self, Link { worktree, is_taken, entry }: Link) -> Result<()> {
        match is_taken {
            true => files::remove_all(vec![entry]).await,
            false => fs::write(worktree.join(".git"), format!("gitdir: {}\n", entry.display()))
                .cannot_at("write in", &worktree),
        }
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
    let link = fs::read_to_string(worktree.join(".git")).ok()?;
    Some(worktree.join(link.strip_prefix("gitdir: ")?.trim_end()))
}
