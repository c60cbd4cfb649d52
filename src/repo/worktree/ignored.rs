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
    model::{git::TreeId, work::ATTACHMENTS},
    repo::settings::user_file,
    untrusted,
};

/// A note that setup has run, which lists what it left for git to ignore.
pub(super) const SET_UP: &str = "set-up";

impl Worktree {
    /// Brings over some of the user's ignored files.
    pub async fn copy_in(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            let from = self.repo.root().join(path);
            let to = self.path().join(path);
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
        self.note(SET_UP).exists()
    }

    pub fn forget_set_up(&self) {
        let _ = fs::remove_file(self.note(SET_UP));
    }

    /// Records that setup has run. The files that it made stay, and are never committed.
    pub async fn mark_set_up(&self) -> Result<()> {
        let escape = |path: &String| regex!(r"[\\*?\[ ]").replace_all(path, r"\$0").into_owned();
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
            "--directory",
            "--no-empty-directory",
        ];
        let made = self.call(&list).list().await?;
        let mut ignores: String = made.iter().map(|path| format!("/{}\n", escape(path))).collect();
        let earlier = fs::read_to_string(self.note(SET_UP)).ok();
        if let Some(earlier) = earlier.filter(|earlier| !earlier.is_empty()) {
            ignores += &earlier;
        } else if !ignores.is_empty() {
            // This file takes the place of the user's own, so it must repeat it.
            let configured =
                self.repo.git.call(["config", "--path", "core.excludesFile"]).maybe().await?;
            let own = configured.map(PathBuf::from).or(user_file("ignore"));
            ignores += &own.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        }
        fs::write(self.note(SET_UP), ignores).cannot_at("write", &self.note(SET_UP))
    }

    /// Each ignored file or folder, apart from spar's own.
    pub async fn ignored(&self) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut all = self.call(&list).paths().await?;
        all.retain(|path| !path.starts_with(ATTACHMENTS));
        // Git lists a folder that has only ignored files, and those files too.
        all.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(all)
    }

    /// Each file or folder that git does not track, ignored or not.
    pub async fn untracked(&self) -> Result<Vec<PathBuf>> {
        let listed = self.call(&["ls-files", "-z", "--others", "--directory"]).paths().await?;
        Ok([listed, self.unlisted().await?].concat())
    }

    /// The folder for ignored files. It goes when the worktree is freed.
    pub fn aside(&self) -> PathBuf {
        self.path().with_file_name("aside")
    }

    /// The folder for work that no commit of this repository can hold. spar never removes it.
    pub fn rescued(&self) -> PathBuf {
        self.path().with_file_name("rescued")
    }

    /// Rescues what is untracked and would be overwritten by `tree`. Returns the paths.
    pub async fn rescue_from(&self, tree: &TreeId) -> Result<Vec<PathBuf>> {
        let tracked = self.entries().await?;
        let mut moved = Vec::new();
        for path in self.repo.written(&self.write_tree().await?, tree).await? {
            let is_in_the_way = |place: &&Path| {
                let found = self.path().join(place).symlink_metadata();
                found.is_ok_and(|found| *place == Path::new(&path) || !found.is_dir())
                    && !tracked.keys().any(|own| own.starts_with(place))
            };
            let Some(place) = Path::new(&path).ancestors().find(is_in_the_way) else { continue };
            let text = untrusted::read_text(self.path(), place);
            if text.is_none() || text != self.repo.raw_file(tree, &path).await? {
                self.move_out(place, &self.rescued())?;
                moved.push(place.into());
            }
        }
        Ok(moved)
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
