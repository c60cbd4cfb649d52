//! Decisions. Nothing here does I/O or reads a clock.

pub mod branch;
pub mod brief;
pub mod calibration;
pub mod consolidate;
pub mod escalation;
pub mod failures;
pub mod footprint;
pub mod gate;
pub mod git_trace;
pub mod graph;
pub mod input;
pub mod obstacle;
pub mod openspec;
mod permission;
pub mod proof;
pub mod protect;
pub mod question;
pub mod request;
pub mod retry;
pub mod route;
pub mod scoreboard;
pub mod shard;
pub mod source;
pub mod stages;
pub mod stats;
pub mod tools;
