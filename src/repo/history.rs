//! The user's earlier commits.

use super::Repo;
use crate::{error::Result, model::git::Commit};

/// How far back the history is read.
const MAX_COMMITS: &str = "--max-count=5000";

/// How many commits show a repository's style.
const SAMPLE: usize = 20;

/// A commit that has one parent.
pub struct Change {
    pub id: String,
    pub subject: String,
}

impl Repo {
    /// The subjects of `tip` and of the commits just before it. A merge stands for what it brought in.
    pub async fn recent_subjects(&self, tip: &Commit) -> Result<Vec<String>> {
        let (mut subjects, mut name) = (Vec::new(), tip.id.to_string());
        // A shallow clone ends early.
        while subjects.len() < SAMPLE
            && let Some(commit) = self.objects.read(&name).await?
        {
            let text = String::from_utf8_lossy(&commit.bytes);
            let (header, message) = text.split_once("\n\n").unwrap_or_default();
            subjects.push(message.lines().next().unwrap_or_default().into());
            match header.lines().rev().find_map(|line| line.strip_prefix("parent ")) {
                Some(parent) => name = parent.into(),
                None => break,
            }
        }
        Ok(subjects)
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
