//! Plain data that several parts share. Nothing here does I/O or reads a clock.

pub mod check;
pub mod evidence;
pub mod results;
