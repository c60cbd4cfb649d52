//! Decisions. Nothing here does I/O or reads a clock.

pub mod gate;
pub mod protect;
pub mod retry;
