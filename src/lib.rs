//! spar takes a ticket to a reviewed git branch. `docs/architecture.md` maps the code.

mod checks;
pub mod cli;
mod digest;
mod error;
mod files;
mod forge;
mod inputs;
mod journal;
mod lead;
mod macros;
mod model;
mod queue;
mod repo;
mod rules;
mod views;

/// For spar's own benchmarks. Any release may change it.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        journal::{Entry, Journal, Recorder, runs::RunRow},
        lead::team::{Member, Team},
        model::outcome::State,
    };
}
