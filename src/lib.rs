//! spar takes a ticket to a reviewed git branch, with an implementer and an adversarial critic.
//!
//! The `spar` program is a client of this library. Open a [`Workspace`], start a [`NewRun`], and
//! follow its [`Mail`] until it has an [`Outcome`]:
//!
//! ```no_run
#![doc = include_str!("../examples/follow.rs")]
//! ```
//!
//! A lead's futures are not `Send`: run them on a current-thread Tokio runtime, or in a `LocalSet`.
//! `docs/architecture.md` maps the code.

#[warn(missing_docs)]
mod api;
mod batch;
mod checks;
mod clean;
pub mod cli;
mod daemon;
mod digest;
mod doctor;
mod ecosystems;
mod engine;
mod error;
mod files;
mod forge;
mod hook;
mod inputs;
mod journal;
mod macros;
mod model;
mod picture;
mod publish;
mod queue;
mod repo;
mod sandbox;
mod team;
mod untrusted;
mod verifiers;
mod views;
mod workflows;
mod worktrees;

pub use api::{
    Control, LandOptions, NewRun, ResumeOptions, Resumed, Run, Said, SayOptions, Workspace,
    run_helper,
};
pub use error::{Error, ErrorKind, Result};
pub use model::{
    evidence::Evidence,
    limits::Dollars,
    mail::{Body, Envelope, Mail, Notice},
    outcome::{Outcome, State},
    sandbox::{SandboxChoice, SandboxMode},
    stop::StopReason,
};
pub use spar_mailbox_schemas::{Document, Mode};

/// For spar's own tests and benchmarks. Any release may change it.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        inputs::config::Config,
        journal::{Entry, Journal, Recorder, runs::RunRow},
        team::{Member, ScriptedTurn, Team, TurnContext},
    };
}
