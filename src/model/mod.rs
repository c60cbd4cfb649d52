//! Plain data that several parts share. Nothing here does I/O or reads a clock.

pub mod blind;
pub mod check;
pub mod cost;
pub mod coverage;
pub mod diff;
pub mod evidence;
pub mod finding;
#[cfg(test)]
pub mod fixtures;
pub mod followed;
pub mod forge;
pub mod gate;
pub mod gates;
pub mod git;
pub mod input;
pub mod job;
pub mod judgement;
pub mod landing;
pub mod leftover;
pub mod limits;
pub mod mail;
pub mod options;
pub mod outcome;
pub mod remark;
pub mod results;
pub mod review;
pub mod roles;
pub mod sandbox;
pub mod seen;
pub mod service;
pub mod settings;
pub mod state;
pub mod step;
pub mod stop;
pub mod task;
pub mod work;
