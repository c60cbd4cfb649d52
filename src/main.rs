//! spar takes a ticket to a reviewed git branch. `docs/architecture.md` maps the code.

mod checks;
mod cli;
mod digest;
mod error;
mod files;
mod forge;
mod inputs;
mod journal;
mod lead;
mod model;
mod queue;
mod repo;
mod rules;
mod views;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::main()
}
