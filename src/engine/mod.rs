//! Durable steps, which make a workflow safe to kill and to run again.

mod allowance;
mod check;
pub mod replay;
mod steps;

pub use allowance::Allowance;
pub use check::{CheckStep, forget_last_checks};
pub use steps::Steps;

/// The version of the workflows. It rises when the lead's own steps change. An older run goes on
/// from its last recorded work, as `workflows/last_work.rs` says; an older spar refuses a newer run.
pub const WORKFLOW: u32 = 3;
