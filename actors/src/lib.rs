//! Everything about one actor process of a spar team.
//!
//! The lead starts an actor through [`mesh`] and sends it requests. For each one the actor's role
//! writes a prompt from a [`briefing`], runs one of the [`agents`] under a keeper ([`process`]),
//! and sends back a report of the [`turn`].
#![warn(missing_docs)]

pub mod agents;
pub mod briefing;
pub mod mesh;
pub mod process;
pub mod prompts;
mod roles;
pub mod secrets;
pub mod turn;
