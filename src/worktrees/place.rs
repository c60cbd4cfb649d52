//! Which worktrees a run has, and where they are.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    files,
    model::job::Job,
    repo::{Repo, Worktree},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeId {
    /// On the run's branch.
    Main,
    /// A throwaway checkout for one who only reads. The critic's is the first.
    Review(u32),
    /// For whichever worker of a parallel stage needs one next.
    Slot(u32),
    /// For the checks that decide, and for proofs. No agent is ever started in it.
    Check,
}

impl WorktreeId {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Review(_))
    }

    /// Whether what turns up there may be someone's work.
    pub(super) fn holds_work(self) -> bool {
        matches!(self, Self::Main | Self::Slot(_))
    }
}

pub fn worktree(repo: &Repo, job: &Job, id: WorktreeId) -> Worktree {
    let detached = |name: &str| repo.worktree(job.home.join(name), None);
    match id {
        WorktreeId::Main => repo.worktree(job.home.join("work"), job.branch.as_deref()),
        WorktreeId::Review(number) => detached(&format!("review-{number}")).without_hooks(),
        WorktreeId::Slot(number) => detached(&format!("slot-{number}")),
        WorktreeId::Check => detached("check"),
    }
}

/// Removes the run's last worktree, with the ignored files that were moved out of it.
pub async fn remove(repo: &Repo, job: &Job, id: WorktreeId) -> Result<()> {
    let worktree = worktree(repo, job, id);
    worktree.remove().await?;
    files::remove_all(vec![worktree.aside()]).await?;
    // The folder stays if anything else is in it.
    let _ = fs::remove_dir(&job.home);
    Ok(())
}

/// Moving a branch that the user has checked out would change their checkout.
pub async fn require_branch_free(repo: &Repo, job: &Job) -> Result<()> {
    let Some(branch) = &job.branch else { return Ok(()) };
    match repo.holder(branch).await? {
        Some(holder) if holder != worktree(repo, job, WorktreeId::Main).path() => {
            Err(Error::usage(format!("{branch} is checked out in {}", holder.display()))
                .hint("commit what you have there, switch to another branch, and resume"))
        }
        _ => Ok(()),
    }
}
