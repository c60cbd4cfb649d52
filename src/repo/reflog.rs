//! How the user's HEAD has moved.

use serde::{Deserialize, Serialize};

use super::Repo;
use crate::error::Result;

/// One move of HEAD.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReflogEntry {
    /// The commit that it moved to, and that commit's parents.
    pub commit: String,
    pub parents: Vec<String>,
    pub time: String,
    /// Such as `commit (amend): Fix it` or `pull: Fast-forward`. Git does not translate it.
    pub message: String,
}

impl Repo {
    /// The last `count` moves, newest first.
    pub async fn reflog(&self, count: usize) -> Result<Vec<ReflogEntry>> {
        let log = "log --walk-reflogs --no-show-signature -z --date=unix --format=%H%n%P%n%gd%n%gs";
        let count = format!("--max-count={count}");
        let entries = self.git.call(log.split(' ').chain([&*count, "HEAD", "--"])).list().await?;
        let parse = |entry: &String| {
            let mut lines = entry.split('\n').map(String::from);
            Some(ReflogEntry {
                commit: lines.next()?,
                parents: lines.next()?.split_whitespace().map(Into::into).collect(),
                time: lines.next()?,
                message: lines.next().unwrap_or_default(),
            })
        };
        Ok(entries.iter().filter_map(parse).collect())
    }
}
