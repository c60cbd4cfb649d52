//! What a chat's changes are measured against: its first files, with all that a pull, a merge or a
//! change of branch has brought in since.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    error::Result,
    macros::regex,
    model::git::{Commit, Snapshot, TreeId},
    repo::{ReflogEntry, Repo},
};

/// How many entries mark a place in the reflog. Its times are only to the second.
const MARK: usize = 3;
const MAX_MOVES: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub files: Snapshot,
    /// The reflog's newest entries at the start.
    reflog: Vec<ReflogEntry>,
}

impl Start {
    pub async fn now(repo: &Repo) -> Result<Self> {
        let files = repo.checkout_files().await?;
        Ok(Self { files, reflog: repo.reflog(MARK).await? })
    }
}

/// Changes that came from elsewhere.
#[derive(Clone, Debug, PartialEq)]
enum Import<'a> {
    /// HEAD moved between these two with no commit of the chat's.
    Move(&'a str, &'a str),
    /// These are the parents of a merge that was committed by hand.
    Merge(&'a str, &'a str),
}

/// The files as they would be `now` if the chat had changed none. `None` if git no longer knows.
pub async fn without_the_chat(
    repo: &Repo,
    start: &Start,
    now: &Snapshot,
) -> Result<Option<Snapshot>> {
    let first = &start.files;
    let log = repo.reflog(MAX_MOVES).await?;
    let moves = since(&start.reflog, &log).unwrap_or_default();
    if moves.first().map_or(&*first.head.id, |last| &last.commit) != &*now.head.id {
        return Ok(None);
    }
    let mut clean = first.head.clone();
    for import in imports(&first.head.id, moves) {
        let (Import::Move(from, to) | Import::Merge(from, to)) = import;
        let from = repo.base(from).await?.commit;
        let to = repo.base(to).await?.commit;
        let from = match import {
            Import::Move(..) => from,
            Import::Merge(..) => repo.merge_base(&from, &to).await?.unwrap_or(from),
        };
        clean = merge(repo, &from, [&clean, &to], &to.tree).await?;
    }
    if clean.tree == first.head.tree {
        return Ok(Some(now.with_tree(first.tree.clone())));
    }
    let edited = repo.commit_scratch(first, "The first files").await?;
    let base = merge(repo, &first.head, [&edited, &clean], &now.tree).await?;
    // A file that is as it began is not the chat's work. Nor is one whose edits the user stashed to change branch.
    let since_start: HashSet<_> = repo.changed(&first.tree, &now.tree).await?.into_iter().collect();
    let since_clean: HashSet<_> = repo.changed(&clean.tree, &now.tree).await?.into_iter().collect();
    let is_untouched = |path: &str| !since_start.contains(path) || !since_clean.contains(path);
    Ok(Some(now.with_tree(repo.blend(&base.tree, &now.tree, is_untouched).await?)))
}

/// A file in which the two `sides` conflict is as in `fallback`.
async fn merge(
    repo: &Repo,
    fork: &Commit,
    sides: [&Commit; 2],
    fallback: &TreeId,
) -> Result<Commit> {
    let merged = repo.merge(fork, sides, ["the chat's start", "what came in"]).await?;
    let conflicts = |path: &str| merged.conflicts.iter().any(|one| one == path);
    let tree = repo.blend(&merged.tree, fallback, conflicts).await?;
    repo.commit_scratch(&Snapshot { head: sides[1].clone(), tree }, "What came in").await
}

/// The entries of `log` that are newer than `mark`. Both are newest first.
fn since<'a>(mark: &[ReflogEntry], log: &'a [ReflogEntry]) -> Option<&'a [ReflogEntry]> {
    // `git gc` may have expired the oldest entries.
    let is_mark = |&at: &usize| log[at..].iter().zip(mark).all(|(one, other)| one == other);
    let at = if mark.is_empty() { log.len() } else { (0..log.len()).find(is_mark)? };
    Some(&log[..at])
}

/// What came in while HEAD made `moves` from `start`, oldest first.
fn imports<'a>(start: &'a str, moves: &'a [ReflogEntry]) -> Vec<Import<'a>> {
    // Coming back to a commit brings back the chat's own work on it, which is no import.
    let mut known = HashMap::from([(start, Vec::new())]);
    let mut last_known = start;
    let mut all = Vec::new();
    let mut is_rebasing = false;
    for ReflogEntry { commit, parents, message, .. } in moves.iter().rev() {
        // A rebase counts as one move, since it takes the chat's commits off and puts them back.
        if let Some(step) =
            regex!(r"^(?:rebase|pull)[^:]* \((start|finish|abort)\)").captures(message)
        {
            is_rebasing = &step[1] == "start";
        }
        if is_rebasing {
            continue;
        }
        let is_own = regex!(r"^(commit|revert|cherry-pick|am)\b").is_match(message);
        if let [ours, theirs] = &parents[..]
            && message.starts_with("commit (merge)")
        {
            all.push(Import::Merge(ours, theirs));
        } else if !is_own && !known.contains_key(&**commit) {
            all.clone_from(&known[last_known]);
            all.push(Import::Move(last_known, commit));
            continue;
        } else if !is_own {
            all.clone_from(&known[&**commit]);
        }
        last_known = commit;
        known.insert(commit, all.clone());
    }
    all
}

#[cfg(test)]
mod tests {
    use super::{Import::*, *};

    /// From `commit message` and `commit=parent+parent message`, oldest first.
    fn log(moves: &str) -> Vec<ReflogEntry> {
        let entry = |text: &str| {
            let (ids, message) = text.split_once(' ').unwrap();
            let mut ids = ids.split(['=', '+']).map(String::from);
            let commit = ids.next().unwrap();
            ReflogEntry {
                commit,
                parents: ids.collect(),
                time: "0".into(),
                message: message.into(),
            }
        };
        moves.rsplit(", ").map(entry).collect()
    }

    #[test]
    fn only_what_the_chat_did_not_commit_is_an_import() {
        for (moves, expected) in [
            ("b commit: x, c commit (amend): x, d revert: y", vec![]),
            ("b pull: Fast-forward, c commit: x", vec![Move("a", "b")]),
            ("b commit: x, a rebase (start), c commit: x, c rebase (finish)", vec![Move("b", "c")]),
            ("b commit: x, a checkout: main, b merge fix: Fast-forward", vec![]),
            ("b commit: x, o checkout: other, p commit: y, b checkout: fix", vec![]),
            ("o checkout: other, p commit: y, q pull", vec![Move("a", "o"), Move("p", "q")]),
            ("b commit: x, m=b+u commit (merge): z", vec![Merge("b", "u")]),
            ("b commit: x, a reset: moving to HEAD~1", vec![]),
        ] {
            assert_eq!(imports("a", &log(moves)), expected, "{moves}");
        }
    }

    #[test]
    fn the_start_is_found_among_like_entries() {
        let all = log("a commit, b checkout, a checkout, b checkout, a checkout");
        assert_eq!(since(&all[2..], &all).unwrap().len(), 2);
        assert_eq!(since(&all[2..], &all[..3]).unwrap().len(), 2);
        assert_eq!(since(&log("z commit"), &all), None);
    }
}
