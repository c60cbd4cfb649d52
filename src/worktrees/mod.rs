//! A run's worktrees: where each is, the pool that they come from, and bringing one to the state
//! that a step starts from.

mod check_out;
mod place;
mod pool;
pub mod shown;

pub use check_out::Worktrees;
pub use place::{WorktreeId, remove, require_branch_free, shown, worktree};
pub use pool::{Pool, Set};
