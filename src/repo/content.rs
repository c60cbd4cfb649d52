//! Whether a branch has some work, judged by content. A squash, a rebase or a revert hides that from the history.

use super::Repo;
use crate::{error::Result, model::git::Commit};

/// How many of a run's latest commits may be what a person has squashed by hand.
const MAX_CANDIDATES: &str = "--max-count=30";

impl Repo {
    /// The paths in which `commit` lacks the changes from `base` to `head`, and those in which it has others in their place.
    pub async fn lacking(
        &self,
        commit: &Commit,
        [base, head]: [&Commit; 2],
    ) -> Result<[Vec<String>; 2]> {
        let merged = self.merge(base, [head, commit], ["work", "base"]).await?;
        let mut missing = self.changed(&commit.tree, &merged.tree).await?;
        missing.retain(|path| !merged.conflicts.contains(path));
        Ok([missing, merged.conflicts])
    }

    /// Whether `commit` has all the changes from `base` to `head`.
    pub async fn has_all(&self, commit: &Commit, work: [&Commit; 2]) -> Result<bool> {
        Ok(self.lacking(commit, work).await?.iter().all(Vec::is_empty))
    }

    /// Whether `commit` has none of those changes, so that undoing them would change nothing.
    pub async fn has_none(&self, commit: &Commit, [base, head]: [&Commit; 2]) -> Result<bool> {
        Ok(base.tree != head.tree && self.has_all(commit, [head, base]).await?)
    }

    /// Whether `commit` has those changes in at least one file, or one of the commits that lead to it had the files of `landed`.
    pub async fn has_some(
        &self,
        commit: &Commit,
        work: [&Commit; 2],
        landed: &Commit,
    ) -> Result<bool> {
        let lacking = self.lacking(commit, work).await?.concat();
        let changed = self.changed(&work[0].tree, &work[1].tree).await?;
        if changed.iter().any(|path| !lacking.contains(path)) {
            return Ok(true);
        }
        let trees = self.rev_list(&["--format=%T"], commit, &[work[0].clone()]).await?;
        Ok(trees.lines().any(|tree| *tree == *landed.tree))
    }

    /// The commit from `known` up to `tip` that `onto` has the changes of, and is nearest to.
    pub async fn nearest_held(
        &self,
        onto: &Commit,
        known: &Commit,
        tip: &Commit,
    ) -> Result<Commit> {
        let since = std::slice::from_ref(known);
        let theirs = self.changed(&known.tree, &onto.tree).await?;
        let mut nearest = known.clone();
        if theirs.is_empty()
            || !self.paths_in_commits(tip, since).await?.iter().any(|path| theirs.contains(path))
        {
            return Ok(nearest);
        }
        let mut least = self.diff(&known.tree, &onto.tree).await?.len();
        for id in self.rev_list(&["--first-parent", MAX_CANDIDATES], tip, since).await?.lines() {
            let Some(commit) = self.commit(id).await? else { continue };
            let distance = self.diff(&commit.tree, &onto.tree).await?.len();
            if distance < least && self.has_all(onto, [known, &commit]).await? {
                nearest = commit;
                least = distance;
            }
        }
        Ok(nearest)
    }
}
