//! Everything about one actor process of a spar team.
//!
//! The lead starts an actor through [`mesh`] and sends it requests. For each one the actor's role
//! writes a prompt from a [`briefing`], runs one of the [`agents`] under a keeper ([`process`]),
//! and sends back a report of the [`turn`].
//!
//! An actor is the `spar` program itself, so this is how a lead starts one and checks that it lives:
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use spar_actors::{
//!     mesh::{ActorProcess, FromActor, ToActor},
//!     process::Launcher,
//! };
//! use spar_mailbox_schemas::Address;
//!
//! # async fn example() -> std::io::Result<()> {
//! let (launcher, patience) = (Launcher::for_run("spar".into(), "example"), Duration::from_secs(10));
//! let (critic, mut link) = ActorProcess::start(&launcher, Address::Critic, patience).await?;
//! link.send(ToActor::Ping).await?;
//! assert!(matches!(link.receive().await?, Some(FromActor::Pong)));
//! println!("it ended with {}", critic.stop(link, patience).await);
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

pub mod agents;
pub mod briefing;
mod launch;
mod link;
pub mod mesh;
pub mod process;
pub mod prompts;
mod roles;
pub mod sandbox;
pub mod secrets;
pub mod turn;
