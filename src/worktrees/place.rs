//! Which worktrees a run has, and where they are.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    files,
    model::job::Job,
    repo::{Repo, Worktree},
    sandbox::Use,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeId {
    /// On the run's branch.
    Main,
    /// For one who only reads. The critic then has the first.
    Review(u32),
    /// For whichever worker of a parallel stage needs one next.
    Slot(u32),
    /// For the checks that decide, and for proofs. No agent is ever started in it.
    Check,
    /// Throwaway copies of that one, with the work and with the base, for examples and for a critic that runs code.
    Critic,
    Base,
}

impl WorktreeId {
    /// Whether a turn there must leave the work as it is.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Review(_) | Self::Critic)
    }

    /// Whether what turns up there may be someone's work.
    pub fn holds_work(self) -> bool {
        matches!(self, Self::Main | Self::Slot(_))
    }

    pub fn path_in(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Main => "work".into(),
            Self::Review(number) => format!("review-{number}"),
            Self::Slot(number) => format!("slot-{number}"),
            Self::Check => "check".into(),
            Self::Critic => "critic".into(),
            Self::Base => "base".into(),
        })
    }

    /// The worktrees that are in `folder`.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let id = |entry: fs::DirEntry| match entry.file_name().to_str()? {
            "work" => Some(Self::Main),
            "check" => Some(Self::Check),
            "critic" => Some(Self::Critic),
            "base" => Some(Self::Base),
            name => match name.split_once('-')? {
                ("review", number) => number.parse().ok().map(Self::Review),
                ("slot", number) => number.parse().ok().map(Self::Slot),
                _ => None,
            },
        };
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(id).collect()
    }
}

/// The worktree `id` in `folder`, for a run with this `branch`.
pub fn worktree(repo: &Repo, folder: &Path, branch: Option<&str>, id: WorktreeId) -> Worktree {
    let worktree = repo.worktree(id.path_in(folder), branch.filter(|_| id == WorktreeId::Main));
    worktree.used_for(match id {
        WorktreeId::Main | WorktreeId::Slot(_) => Use::Writing,
        WorktreeId::Review(_) => Use::Reading,
        WorktreeId::Check => Use::Checking,
        WorktreeId::Critic | WorktreeId::Base => Use::Trying,
    })
}

/// The folder that a person is shown. It is this run's alone, and never in the pool.
pub fn shown(repo: &Repo, job: &Job) -> Worktree {
    worktree(repo, &job.home, job.branch.as_deref(), WorktreeId::Main)
}

/// Removes the worktrees in `folder`, with the ignored files that were moved out of them.
pub async fn remove(repo: &Repo, folder: &Path) -> Result<()> {
    for id in WorktreeId::all_in(folder) {
        worktree(repo, folder, None, id).remove().await?;
    }
    files::remove_all(vec![worktree(repo, folder, None, WorktreeId::Main).aside()]).await?;
    // The folder stays if anything else is in it.
    let _ = fs::remove_dir(folder);
    Ok(())
}

/// Moving a branch that the user has checked out would change their checkout.
pub async fn require_branch_free(repo: &Repo, job: &Job) -> Result<()> {
    let Some(branch) = &job.branch else { return Ok(()) };
    repo.require_no_rebase_of(branch)?;
    match repo.holder(branch).await? {
        Some(holder) => {
            Err(Error::usage(format!("{branch} is checked out in {}", holder.display()))
                .hint("commit what you have there, switch to another branch, and resume"))
        }
        None => Ok(()),
    }
}
