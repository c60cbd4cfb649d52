//! The lead: plain code that supervises a team. It never writes or reviews code, and never asks a
//! model what to do next.
//!
//! A [`Job`] says what to do. A [`Run`] has the means: durable steps, turns, worktrees and checks.
//! [`workflow`] takes the ticket through its gates with them, and [`finish`] reports how it ended.

pub mod batch;
mod begin;
pub mod calibrate;
mod clean;
pub mod doctor;
mod fill;
mod finish;
mod handover;
mod job;
mod options;
mod pool;
mod progress;
mod publish;
mod reload;
mod resume;
mod run;
mod stop;
pub mod team;
mod workflow;
mod workspace;

pub use clean::Cleanup;
pub use job::Job;
pub use options::{Options, Subject};
pub use pool::Pool;
pub use resume::{Amendments, Resumed};
pub use run::{Run, Watch};
pub use workspace::Workspace;

use crate::{checks::Aborted, error::Error};

/// The version of the workflows. It rises when the lead's own steps change. An older run keeps its
/// turns and does those steps again, as `workflow/upgrade.rs` says; an older spar refuses a newer run.
const WORKFLOW: u32 = 2;

/// Why a run ends short of success.
#[derive(Debug)]
enum Halt {
    /// The team cannot go on without a person.
    Stuck(String),
    /// The same, with one plain question that a person at a terminal can answer on the spot.
    Question { reason: String, question: String },
    /// An agent or the machinery failed, and a retry did not help or could not.
    Error(Error),
    /// The run should not have begun, and is forgotten.
    Refused(Error),
    /// The user stopped it, or asked for a pause.
    Interrupted(String),
}

impl Halt {
    fn stopped() -> Self {
        Self::Interrupted("stopped by a signal".into())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Aborted> for Halt {
    fn from(aborted: Aborted) -> Self {
        match aborted {
            Aborted::Cancelled => Self::stopped(),
            Aborted::Error(error) => Self::Error(error),
        }
    }
}

type Flow<T> = Result<T, Halt>;
