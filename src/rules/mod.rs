//! Decisions. Nothing here does I/O or reads a clock.

pub mod board;
pub mod calibration;
pub mod consolidate;
pub mod escalation;
pub mod failures;
pub mod footprint;
pub mod gate;
mod leave;
pub mod obstacle;
pub mod openspec;
pub mod proof;
pub mod protect;
pub mod retry;
pub mod route;
pub mod scoreboard;
pub mod shard;
pub mod source;
pub mod stages;
pub mod stats;
pub mod tools;
