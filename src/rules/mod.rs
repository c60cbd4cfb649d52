//! Decisions. Nothing here does I/O or reads a clock.

pub mod board;
pub mod consolidate;
pub mod escalation;
pub mod footprint;
pub mod gate;
pub mod openspec;
pub mod proof;
pub mod protect;
pub mod retry;
pub mod route;
pub mod stages;
