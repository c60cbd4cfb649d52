//! What `git status` says.

use super::Call;
use crate::{error::Result, model::git::CommitId};

/// Those that [`Status::read`] understands.
pub const ARGS: [&str; 6] =
    ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];

#[derive(Default)]
pub struct Status {
    pub head: CommitId,
    pub branch: Option<String>,
    /// Tracked files.
    pub changed: Vec<String>,
    pub untracked: Vec<String>,
    has_unstaged: bool,
}

impl Status {
    pub async fn read(call: Call) -> Result<Self> {
        let mut status = Self::default();
        for entry in call.list().await? {
            let field =
                |number: usize| entry.splitn(number + 1, ' ').last().unwrap_or_default().to_owned();
            match entry.split(' ').take(2).collect::<Vec<_>>()[..] {
                ["#", "branch.oid"] => status.head = CommitId::new(field(2)),
                ["#", "branch.head"] => {
                    status.branch = Some(field(2)).filter(|name| name != "(detached)")
                }
                ["?", _] => status.untracked.push(field(1)),
                [kind @ ("1" | "u"), sides] => {
                    status.changed.push(field(if kind == "1" { 8 } else { 10 }));
                    status.has_unstaged |= kind == "u" || !sides.ends_with('.');
                }
                _ => {}
            }
        }
        Ok(status)
    }

    /// Whether the index has all that is there.
    pub fn is_staged(&self) -> bool {
        !self.has_unstaged && self.untracked.is_empty()
    }

    pub fn is_clean(&self) -> bool {
        self.changed.is_empty() && self.untracked.is_empty()
    }
}
