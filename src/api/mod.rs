//! A run's life, for the command line and for other programs: start it, follow it, resume it, end it.
//!
//! The lead is plain code that supervises a team. It never writes or reviews code, and never asks a
//! model what to do next.

mod adopt;
mod begin;
mod branch;
mod control;
mod edits;
mod finish;
mod handover;
mod helper;
mod history;
pub mod input;
mod job;
mod land;
mod linked;
mod new_run;
mod notify;
mod open;
mod options;
mod pool;
mod reload;
mod relocate;
mod replay;
mod resume;
mod run;
mod say;
mod send;
mod setup;
mod stack;
mod standing;
mod stop;
mod uncommitted;
mod verify;
mod wait;
mod workspace;

pub use control::Control;
pub use helper::run_helper;
pub(crate) use job::{new_id, new_place};
pub use land::LandOptions;
pub use new_run::NewRun;
pub(crate) use open::Opened;
pub use resume::{ResumeOptions, Resumed};
pub use run::Run;
pub use say::{Said, SayOptions};
pub use workspace::Workspace;
