//! A run's worktrees: where each is, and bringing one to the state that a step starts from.

mod check_out;
mod place;

pub use check_out::{RECENT, Worktrees};
pub use place::{WorktreeId, remove, require_branch_free, worktree};
