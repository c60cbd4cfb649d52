//! Submodules. A worktree gets those that the user has checked out, from the user's copies, so no
//! network is needed and their configuration is not touched.

use std::path::{Path, PathBuf};

use super::{Worktree, index::entries_in};
use crate::{
    error::{Error, Result},
    model::git::Commit,
    repo::{git::Git, tree::SUBMODULE},
};

impl Worktree {
    /// Brings each submodule to the commit that is staged for it. Edits in one can be on no branch
    /// of this repository, so they are moved aside; the paths of those are returned.
    pub async fn sync_submodules(&self) -> Result<Vec<String>> {
        let mut parents = vec![PathBuf::new()];
        let mut edited = Vec::new();
        while let Some(parent) = parents.pop() {
            if !self.path().join(&parent).join(".gitmodules").exists() {
                continue;
            }
            for (path, commit) in &self.gitlinks(&parent).await? {
                if self.repo.root().join(path).join(".git").exists() {
                    if self.sync(path, commit).await? {
                        edited.push(path.to_string_lossy().into());
                    }
                    parents.push(path.clone());
                }
            }
        }
        Ok(edited)
    }

    /// The path and commit of each submodule that is staged in the repository at `parent`.
    pub(super) async fn gitlinks(&self, parent: &Path) -> Result<Vec<(PathBuf, String)>> {
        let staged = if parent.as_os_str().is_empty() {
            self.entries().await?
        } else {
            let own = self.git.at(self.path().join(parent));
            entries_in(own.call(["ls-files", "--stage", "-z"])).await?
        };
        let link = |(path, entry): (PathBuf, String)| {
            let commit = entry.strip_prefix(SUBMODULE)?.trim_start().strip_suffix(" 0")?;
            Some((parent.join(path), commit.into()))
        };
        Ok(staged.into_iter().filter_map(link).collect())
    }

    /// Says whether it had edits.
    async fn sync(&self, path: &Path, commit: &str) -> Result<bool> {
        let own: Git = self.git.at(self.path().join(path));
        let mut was_edited = false;
        let mut found = String::new();
        if own.folder.join(".git").exists() {
            let status = own.call(["status", "--porcelain", "--ignore-submodules", "-unormal"]);
            was_edited = !status.text().await?.is_empty();
            found = Commit::named(&own, "HEAD")
                .await?
                .map(|head| head.id.to_string())
                .unwrap_or_default();
            if !was_edited && found == commit {
                return Ok(false);
            }
        }
        if own.folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            // A submodule that is only at another of the user's commits holds nothing of its own.
            let is_known = self
                .git
                .at(self.repo.root().join(path))
                .call(["cat-file", "-e", &found])
                .succeeds()
                .await?;
            self.move_out(
                path,
                &if is_known && !was_edited { self.aside() } else { self.rescued() },
            )?;
        }
        let source = self.repo.root().join(path);
        // A stranger gets only the objects that a fetch brings.
        let is_strict = self.repo.sandbox().is_some_and(|it| it.history_folder().is_some());
        let how = if is_strict { "--no-local" } else { "--shared" };
        let clone = [
            "clone",
            "--quiet",
            how,
            "--no-checkout",
            "--config=remote.origin.pushurl=/dev/null",
            "--",
        ]
        .map(Path::new);
        self.repo.git.call(clone.into_iter().chain([source.as_path(), &own.folder])).run().await?;
        own.call(["checkout", "--quiet", "--detach", commit])
            .succeeds()
            .await?
            .then_some(was_edited)
            .ok_or_else(|| {
                Error::usage(format!(
                    "the submodule {} needs the commit {commit:.12}, which your copy of it lacks",
                    path.display()
                ))
                .hint(format!(
                    "fetch it there. If an agent made it, it is in {}; spar does not change \
                     submodules",
                    self.rescued().display()
                ))
            })
    }
}
