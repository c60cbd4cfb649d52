//! Bringing a run's work onto its base branch.

use serde::{Deserialize, Serialize};

use super::git::{Commit, CommitId, TreeId};

/// How far a run has come with a base that has moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    /// The changes since `fork` are to be tried on `onto`.
    Wanted { onto: Commit, fork: Commit },
    /// The approved tree `work` merges with `onto` as `merged`, which has passed the checks.
    Checked { onto: CommitId, work: TreeId, merged: TreeId },
    /// The base has been merged into the branch, for the team to mend.
    Merged,
}

/// Work that `spar land` has put on a branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landed {
    pub branch: String,
    /// That branch's tip afterwards.
    pub commit: Commit,
    /// The run's own tip then, and its base.
    pub head: Commit,
    pub base: CommitId,
}

/// What the base branch has gained since the work began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Behind {
    pub branch: String,
    pub commits: u64,
}

/// A ticket whose approved work a run starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub ticket: String,
    pub run: String,
    pub head: Commit,
}
