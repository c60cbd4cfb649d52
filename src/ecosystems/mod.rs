//! What spar knows of each language and build tool: a project's commands, and the results of its tests.
//!
//! An ecosystem is one module, whose `commands` are listed in [`detect`] and whose runners in [`collector`].

mod cmake;
mod collector;
pub mod coverage;
mod deno;
mod detect;
mod dotnet;
mod elixir;
mod environment;
mod go;
mod junit;
mod jvm;
pub mod layout;
mod makefile;
mod node;
mod php;
mod project;
mod python;
mod ruby;
mod runner;
mod rust;
mod setup;
pub mod source;
mod stated;
mod tasks;
pub mod test_files;
pub mod wrapper;

pub use collector::{Collected, Collector, is_noise};
pub use environment::Environment;
pub use project::{Project, rewrites};
pub use python::PythonManager;
pub use runner::Context;
