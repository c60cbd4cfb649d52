//! Plain data that several parts share. Nothing here does I/O or reads a clock.

pub mod check;
pub mod cost;
pub mod diff;
pub mod evidence;
pub mod forge;
pub mod git;
pub mod judgement;
pub mod limits;
pub mod mail;
pub mod outcome;
pub mod results;
pub mod review;
pub mod roles;
pub mod settings;
pub mod task;
