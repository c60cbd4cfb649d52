//! The user's checkouts: which has a branch, and what they are in the middle of.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Repo, head, settings::text_of};
use crate::error::{Context, Error, Result};

/// What git keeps in its folder during each command, and that command.
const UNFINISHED: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

impl Repo {
    /// The root of each of the user's checkouts that still exists.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let entries = crate::files::entries(&self.common.join("worktrees"));
        let linked = entries.filter_map(|entry| {
            let link = entry.join(text_of(&entry.join("gitdir")).trim_end());
            link.is_file().then(|| link.parent()?.canonicalize().ok())?
        });
        let main = self.common.parent().filter(|_| self.common.ends_with(".git"));
        [self.root()].into_iter().chain(main).map(Into::into).chain(linked).collect()
    }

    /// The checkout that has `branch` checked out.
    pub async fn holder(&self, branch: &str) -> Result<Option<PathBuf>> {
        let list = self.git.call(["worktree", "list", "--porcelain"]).text().await?;
        let wanted = format!("branch {}", head(branch));
        let holder = list.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted));
        Ok(holder.and_then(|entry| Some(entry.lines().next()?.strip_prefix("worktree ")?.into())))
    }

    /// Fails if a rebase of `branch` is under way. Git then lists no checkout as having it.
    pub fn require_no_rebase_of(&self, branch: &str) -> Result<()> {
        let is_rebasing = |checkout: &PathBuf| {
            let names = ["rebase-merge/head-name", "rebase-apply/head-name"];
            names
                .iter()
                .any(|name| text_of(&git_folder(checkout).join(name)).trim() == head(branch))
        };
        self.checkouts().into_iter().find(is_rebasing).map_or(Ok(()), |one| require_idle(&one))
    }

    /// Fails if the user is in the middle of a rebase, a merge or the like here.
    pub fn require_idle(&self) -> Result<()> {
        require_idle(self.root())
    }
}

pub(super) fn require_idle(checkout: &Path) -> Result<()> {
    let folder = git_folder(checkout);
    let Some((_, command)) = UNFINISHED.iter().find(|(name, _)| folder.join(name).exists()) else {
        return Ok(());
    };
    let place = checkout.display();
    Err(Error::usage(format!("you are in the middle of `git {command}` in {place}")).hint(format!(
        "nothing was changed. End it with `git {command} --continue` or `git {command} --abort`, \
         and try again"
    )))
}

/// Where a linked worktree's `.git` points.
pub fn git_folder_of(worktree: &Path) -> Option<PathBuf> {
    let link = crate::untrusted::read_text(worktree, ".git")?;
    Some(worktree.join(link.strip_prefix("gitdir: ")?.trim_end()))
}

pub(super) fn git_folder(checkout: &Path) -> PathBuf {
    git_folder_of(checkout).unwrap_or_else(|| checkout.join(".git"))
}

/// Git compares an index's time with each file's, to tell whether one may have changed unseen.
pub(super) fn copy_index(index: &Path, copy: &Path) -> Result<()> {
    let written =
        fs::metadata(index).and_then(|found| found.modified()).cannot_at("read", index)?;
    let copied = fs::copy(index, copy).and_then(|_| fs::File::open(copy)?.set_modified(written));
    copied.cannot_at("copy", index)
}
