//! What `spar review` is pointed at, as two commits.

use super::Repo;
use crate::{
    error::{Error, Result},
    model::git::{Commit, Snapshot},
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
            Target::Staged => return self.uncommitted_change(self.staged().await?).await,
            Target::Uncommitted => {
                return self.uncommitted_change(self.checkout_files().await?).await;
            }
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
        let from = side(from).await?;
        let to = side(to).await?;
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

    async fn uncommitted_change(&self, files: Snapshot) -> Result<(Commit, Commit)> {
        let change = self.commit_scratch(&files, "Uncommitted changes").await?;
        Ok((files.head, change))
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
