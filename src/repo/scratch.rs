//! Repositories of spar's own making, out of reach of the user's hooks and keys.

use std::path::Path;

use super::{Repo, git::Git};
use crate::{
    error::Result,
    files,
    model::git::{Commit, CommitId, Snapshot, TreeId},
};

impl Repo {
    /// `format` is the kind of object id, such as `sha1`.
    async fn create(folder: &Path, format: &str) -> Result<Self> {
        files::private_folder(folder)?;
        let git = Git::outside_runs(folder);
        let format = format!("--object-format={format}");
        git.call(["init", "--quiet", "--template=", "--initial-branch=main", &format])
            .run()
            .await?;
        for setting in [
            ["user.name", "spar"],
            ["user.email", "spar@example.invalid"],
            ["commit.gpgSign", "false"],
            ["core.autocrlf", "false"],
            ["core.hooksPath", "/dev/null"],
        ] {
            git.call(["config"].into_iter().chain(setting)).run().await?;
        }
        Self::discover(folder).await
    }

    /// A repository in `folder` whose one commit has the files in `files`.
    pub async fn create_from(folder: &Path, files: &Path) -> Result<Self> {
        let repo = Self::create(folder, "sha1").await?;
        // What the user ignores in their own projects says nothing of these files.
        let add = ["-c", "core.excludesFile=/dev/null", "add", "--all", "."];
        repo.git.call(add).env("GIT_WORK_TREE", files).run().await?;
        repo.git.call(["commit", "--quiet", "--message", "Start the project"]).run().await?;
        Ok(repo)
    }

    /// A repository in `folder` that has the change between two trees as its only history, and no
    /// other object. If it is there already, it is kept.
    pub async fn isolate(
        &self,
        folder: &Path,
        before: &TreeId,
        after: &TreeId,
    ) -> Result<(Self, Commit, Commit)> {
        let repo = Self::create(folder, if before.len() == 64 { "sha256" } else { "sha1" }).await?;
        if let (Some(base), Some(head)) = (repo.commit("main^").await?, repo.commit("main").await?)
        {
            return Ok((repo, base, head));
        }
        let trees = [before.to_string(), after.to_string()].into();
        self.pack_into(&repo.common.join("objects"), &trees, &Default::default()).await?;
        let root = repo.git.call(["commit-tree", before, "-m", "Start"]).anonymous().text().await?;
        let base = Commit { id: CommitId::new(root), tree: before.clone() };
        let head = repo
            .commit_scratch(&Snapshot { head: base.clone(), tree: after.clone() }, "Change")
            .await?;
        repo.set_tip("main", &head).await?;
        Ok((repo, base, head))
    }
}
