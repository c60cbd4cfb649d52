//! Blind tests: the critic's acceptance tests, from before there was any code.

use std::fmt;

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::Proof;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlindTest {
    pub requirement: String,
    pub file: Proof,
    pub status: BlindStatus,
}

/// A blind test without its text, which an outcome must not give away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindResult {
    pub requirement: String,
    pub path: String,
    #[serde(flatten)]
    pub status: BlindStatus,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum BlindStatus {
    /// It was thrown out before the work began.
    Discarded {
        why: String,
    },
    /// It fails on the base, and has yet to meet the work.
    Waiting,
    /// It met the work, and decided nothing.
    NotRun {
        why: String,
        error: Option<String>,
    },
    Passed,
    Failed,
    /// It failed, and passes now.
    Fixed,
    /// It failed, and the critic dropped it after a rebuttal.
    Dropped,
}

impl fmt::Display for BlindResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.path)?;
        match &self.status {
            BlindStatus::Discarded { why } => write!(f, "was thrown out, because {why}"),
            BlindStatus::Waiting => f.write_str("has not been run on the work"),
            BlindStatus::NotRun { why, .. } => write!(f, "decided nothing, because {why}"),
            BlindStatus::Passed => f.write_str("passes"),
            BlindStatus::Failed => f.write_str("fails"),
            BlindStatus::Fixed => f.write_str("failed, and passes now"),
            BlindStatus::Dropped => f.write_str("failed, and the critic dropped it"),
        }?;
        write!(f, ": {}", self.requirement)
    }
}
