//! The user's earlier commits.

use std::collections::BTreeSet;

use super::Repo;
use crate::{error::Result, model::git::Commit};

/// How far back the history is read.
const MAX_COMMITS: &str = "--max-count=5000";

/// How many commits show a repository's style.
const SAMPLE: &str = "--max-count=20";

/// A commit that has one parent.
pub struct Change {
    pub id: String,
    pub subject: String,
}

impl Repo {
    /// The subjects of `tip` and of the commits just before it. A merge stands for what it brought in.
    pub async fn recent_subjects(&self, tip: &Commit) -> Result<Vec<String>> {
        let log = [
            "log",
            "--first-parent",
            "--no-show-signature",
            "-z",
            "--format=%s",
            SAMPLE,
            &tip.id,
            "--",
        ];
        self.git.call(log).list().await
    }

    /// The subject and body of each commit that leads to `tip` and to none of `known`, oldest first.
    pub async fn commits_since(
        &self,
        known: &[&Commit],
        tip: &Commit,
    ) -> Result<Vec<(String, String)>> {
        let log =
            ["log", "--no-show-signature", "--no-merges", "--reverse", "-z", "--format=%s%n%b"];
        let range = ["--max-count=200", "--ignore-missing", &tip.id, "--not"].into_iter();
        let args =
            log.into_iter().chain(range).chain(known.iter().map(|one| &*one.id)).chain(["--"]);
        let split = |entry: &String| {
            let (subject, body) = entry.split_once('\n').unwrap_or((entry, ""));
            (subject.into(), body.trim().into())
        };
        Ok(self.git.call(args).list().await?.iter().map(split).collect())
    }

    /// The whole list for the commits that lead to `tip` and to none of `known`, or else an error.
    pub(super) async fn rev_list(
        &self,
        flags: &[&str],
        tip: &Commit,
        known: &[Commit],
    ) -> Result<String> {
        let range: String = known.iter().map(|commit| format!("^{}\n", commit.id)).collect();
        let call = self.git.call([&["rev-list"], flags, &["--stdin"]].concat());
        call.input(&format!("{}\n{range}", tip.id)).whole().await
    }

    /// Each path that one of those commits changes. A merge changes only what none of its parents has.
    pub async fn paths_in_commits(&self, tip: &Commit, known: &[Commit]) -> Result<Vec<String>> {
        let commits = self.rev_list(&[], tip, known).await?;
        let diff = "diff-tree --stdin -r -c -z --root --name-only --no-commit-id --no-renames \
                    --ignore-submodules=none";
        let paths = self.git.call(diff.split(' ')).input(&commits).whole().await?;
        let paths: BTreeSet<_> = paths.split_terminator('\0').collect();
        Ok(paths.into_iter().filter(|path| !path.is_empty()).map(Into::into).collect())
    }

    /// The newest of `known`, or of what led to those, that those commits lie on.
    pub async fn boundary(&self, tip: &Commit, known: &[Commit]) -> Result<Vec<Commit>> {
        let all = self.rev_list(&["--boundary"], tip, known).await?;
        let ids = all.lines().filter_map(|line| line.strip_prefix('-'));
        let newest = self.git.call(["merge-base", "--independent"].into_iter().chain(ids));
        let mut commits = Vec::new();
        for id in newest.text().await?.lines() {
            commits.extend(self.commit(id).await?);
        }
        Ok(commits)
    }

    /// The commits that lead to HEAD, newest first, without merges and roots.
    pub async fn history(&self) -> Result<Vec<Change>> {
        let head = self.base("HEAD").await?.commit.id;
        let log = [
            "log",
            "--no-show-signature",
            "--min-parents=1",
            "--max-parents=1",
            "-z",
            "--format=%H %s",
        ];
        let entries =
            self.git.call(log.into_iter().chain([MAX_COMMITS, &head, "--"])).list().await?;
        let change = |entry: &String| {
            entry
                .split_once(' ')
                .map(|(id, subject)| Change { id: id.into(), subject: subject.into() })
        };
        Ok(entries.iter().filter_map(change).collect())
    }
}
