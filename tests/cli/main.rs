//! spar from the outside, through real processes, git and SQLite, with a scripted agent.

mod batch;
mod blind;
mod calibrate;
mod chaos;
mod checks;
mod clean_worktree;
mod commands;
mod cost;
mod escalation;
mod evidence;
mod failures;
mod false_failures;
mod gates;
mod git_settings;
mod input;
mod journal;
mod layers;
mod leftovers;
mod manual;
mod mishaps;
mod observe;
mod plans;
mod pool;
mod processes;
mod proofs;
mod repositories;
mod resume;
mod review;
mod safety;
mod setup;
#[path = "../support/mod.rs"]
mod support;
mod verify;
