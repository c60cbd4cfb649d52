//! What `spar review` is pointed at, as two commits.

use std::path::PathBuf;

use super::{Repo, checkouts::copy_index};
use crate::{
    error::{Context, Error, Result},
    model::git::{Commit, Snapshot, TreeId},
};

/// Where a branch is most likely to be merged, in order.
const BASES: [&str; 6] = ["origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk"];

pub enum Target<'a> {
    /// `A..B`, `A...B`, or one name for the base of HEAD.
    Range(&'a str),
    Staged,
    Uncommitted,
    /// HEAD, against the default branch.
    Branch,
}

impl Repo {
    /// The commit that the change starts from, and the one that holds it.
    pub async fn resolve(&self, target: &Target<'_>) -> Result<(Commit, Commit)> {
        let range = match target {
            Target::Staged => return self.uncommitted_change(false).await,
            Target::Uncommitted => return self.uncommitted_change(true).await,
            Target::Range(range) => range,
            Target::Branch => self.default_base().await?,
        };
        let (from, to) = range.split_once("...").or(range.split_once("..")).unwrap_or((range, ""));
        let side = async |name: &str| {
            let found = self.commit(if name.is_empty() { "HEAD" } else { name }).await?;
            found.ok_or_else(|| {
                Error::usage(format!(
                    "`{name}` in the range `{range}` is no branch, tag or commit here"
                ))
            })
        };
        let (from, to) = (side(from).await?, side(to).await?);
        // What the base has gained since the fork is no part of the change.
        let fork =
            self.git.call(["merge-base", &from.id, &to.id]).maybe().await?.ok_or_else(|| {
                Error::usage(format!("the two ends of `{range}` have no history in common"))
                    .hint("in a shallow clone, fetch more of it")
            })?;
        Ok((self.base(&fork).await?.commit, to))
    }

    async fn default_base(&self) -> Result<&'static str> {
        for name in BASES {
            if self.commit(name).await?.is_some() {
                return Ok(name);
            }
        }
        Err(Error::usage("cannot tell which branch this one is based on")
            .hint("name it, as in `spar review develop`"))
    }

    /// Works on a copy of the index, because even `git write-tree` rewrites the one that it reads.
    async fn uncommitted_change(&self, with_unstaged: bool) -> Result<(Commit, Commit)> {
        let head = self.base("HEAD").await?.commit;
        let index = self.index().await?;
        let scratch = tempfile::tempdir().cannot("create a scratch index")?;
        let copy = scratch.path().join("index");
        copy_index(&index, &copy)?;
        let call = |args: &[&str]| self.git.call(args).env("GIT_INDEX_FILE", &copy);
        // A file outside a sparse checkout's cone needs a flag that older gits lack.
        if with_unstaged && !call(&["add", "--all"]).succeeds().await? {
            call(&["add", "--all", "--sparse"]).run().await?;
        }
        let tree = TreeId::new(call(&["write-tree"]).text().await?);
        let change = self
            .commit_scratch(&Snapshot { head: head.clone(), tree }, "Uncommitted changes")
            .await?;
        Ok((head, change))
    }

    /// In a hook of `git commit --all`, what is about to be committed is in an index of its own.
    async fn index(&self) -> Result<PathBuf> {
        let own = ["rev-parse", "--path-format=absolute", "--git-path", "index"];
        let own = PathBuf::from(self.git.call(own).text().await?);
        let hooks =
            std::env::var_os("GIT_INDEX_FILE").and_then(|file| std::fs::canonicalize(file).ok());
        Ok(hooks.filter(|file| file.parent() == own.parent()).unwrap_or(own))
    }

    /// The messages of the commits after `from`, oldest first.
    pub async fn messages(&self, from: &Commit, to: &Commit) -> Result<String> {
        let range = format!("{}..{}", from.id, to.id);
        self.git
            .call([
                "log",
                "--no-show-signature",
                "--reverse",
                "--max-count=100",
                "--format=%B",
                &range,
                "--",
            ])
            .text()
            .await
    }
}
