//! The files in a worktree that are on no branch: what setup needs and makes, and what agents leave.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::Worktree;
use crate::{
    error::{Context, Error, Result},
    files,
    macros::regex,
    model::work::ATTACHMENTS,
    repo::settings::user_file,
    untrusted,
};

/// In the worktree's git folder: says that setup has run, and lists what it left for git to ignore.
pub(super) const SET_UP: &str = "spar-set-up";

impl Worktree {
    /// Brings over some of the user's ignored files.
    pub async fn copy_in(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            let _writing = self.repo.writing();
            let (from, to) = (self.repo.root().join(path), self.path().join(path));
            if let Some(obstacle) = untrusted::obstacle(self.path(), &to) {
                self.remove_untracked_file(&obstacle).await.map_err(|error| {
                    error.at(format_args!("cannot copy {} into the worktree", path.display()))
                })?;
            }
            to.parent().map_or(Ok(()), files::private_folder)?;
            untrusted::create(&to).and_then(|_| fs::copy(&from, &to)).cannot_at("copy", &from)?;
        }
        Ok(())
    }

    async fn remove_untracked_file(&self, file: &Path) -> Result<()> {
        let name = file.strip_prefix(self.path()).unwrap_or(file).to_string_lossy();
        if !self
            .call(&["--literal-pathspecs", "ls-files", "-z", "--", &name])
            .list()
            .await?
            .is_empty()
        {
            return Err(Error::usage(format!(
                "the branch has {name} as a file, or as a link that leaves it"
            ))
            .hint("take that path out of `copy` under [paths]"));
        }
        fs::remove_file(file).cannot_at("remove", file)
    }

    pub fn is_set_up(&self) -> bool {
        self.git_file(SET_UP).is_some()
    }

    pub fn forget_set_up(&self) {
        self.git_file(SET_UP).map(fs::remove_file);
        self.forget_status();
    }

    /// Records that setup has run. The files that it made stay, and are never committed.
    pub async fn mark_set_up(&self) -> Result<()> {
        let escape = |path: &String| regex!(r"[\\*?\[ ]").replace_all(path, r"\$0").into_owned();
        let made = self.status().await?.untracked;
        let mut ignores: String = made.iter().map(|path| format!("/{}\n", escape(path))).collect();
        let earlier = self.git_file(SET_UP).and_then(|file| fs::read_to_string(file).ok());
        if let Some(earlier) = earlier.filter(|earlier| !earlier.is_empty()) {
            ignores += &earlier;
        } else if !ignores.is_empty() {
            // This file takes the place of the user's own, so it must repeat it.
            let configured =
                self.git.call(["config", "--path", "core.excludesFile"]).maybe().await?;
            let own = configured.map(PathBuf::from).or(user_file("ignore"));
            ignores += &own.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        }
        let folder =
            self.git_folder().ok_or_else(|| Error::failure("setup deleted the worktree's .git"))?;
        if !ignores.is_empty() {
            self.forget_status();
        }
        fs::write(folder.join(SET_UP), ignores).cannot_at("write in", &folder)
    }

    /// Each ignored file or folder, apart from spar's own, as it was when git last looked.
    pub async fn ignored(&self) -> Result<Vec<PathBuf>> {
        let all = match self.with_same_index().await {
            Some(seen) => seen.status.ignored,
            None => self.status().await?.ignored,
        };
        Ok(all.into_iter().filter(|path| !path.starts_with(ATTACHMENTS)).collect())
    }

    /// The same for all that git does not track, ignored or not.
    pub async fn untracked(&self) -> Result<Vec<PathBuf>> {
        self.call(&["ls-files", "-z", "--others", "--directory"]).paths().await
    }

    /// The folder for ignored files. It goes when the worktree is freed.
    pub fn aside(&self) -> PathBuf {
        self.path().with_file_name("aside")
    }

    /// The folder for work that no commit of this repository can hold. spar never removes it.
    pub fn rescued(&self) -> PathBuf {
        self.path().with_file_name("rescued")
    }

    pub(super) fn move_out(&self, path: &Path, folder: &Path) -> Result<()> {
        // Without the slash that git puts after a folder.
        let path = path.components().as_path();
        let from = self.path().join(path);
        let to = folder.join(jiff::Timestamp::now().as_nanosecond().to_string()).join(path);
        if from.symlink_metadata().is_err() || untrusted::obstacle(self.path(), &from).is_some() {
            return Ok(());
        }
        to.parent().map_or(Ok(()), files::private_folder)?;
        fs::rename(&from, to).cannot_at("move aside", &from)
    }
}
