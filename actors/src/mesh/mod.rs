//! The wire between the lead and an actor: an inherited socket pair that carries bincode frames.
//!
//! Closing the socket is the only way to stop an actor, so a lead that exits and a lead that is
//! killed look the same to it.

mod host;

use std::{io, process::Stdio, sync::OnceLock, time::Duration};

pub use host::host;
use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Address, Letter};
use tokio::{process::Child, time::timeout};

pub use crate::link::{Link, MAX_FRAME};
use crate::{
    process::{Launcher, STOP_LIMIT},
    turn::{Report, Turn},
};

/// The hidden subcommand that must call [`host`].
pub const SUBCOMMAND: &str = "__actor";
/// Changes whenever a frame does.
const PROTOCOL: u32 = 4;

/// Arguments for every actor that this process starts, such as those that turn on diagnostics.
pub static ACTOR_ARGS: OnceLock<Vec<String>> = OnceLock::new();

/// A frame from the lead.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToActor {
    /// The first frame.
    Hello {
        /// The lead's version of these frames.
        protocol: u32,
        /// The mailbox that the actor is to read.
        address: Address,
    },
    /// A heartbeat.
    Ping,
    /// Has the actor send this letter to a peer.
    Cue(Letter),
    /// A request, and how to take the turn that answers it.
    Request(Letter, Box<Turn>),
    /// A peer's answer to a letter that this actor sent.
    Reply(Letter),
}

/// A frame from an actor.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromActor {
    /// Answers `Hello`.
    Ready {
        /// The actor's version of these frames.
        protocol: u32,
    },
    /// Answers `Ping`.
    Pong,
    /// A letter for the lead to check and deliver.
    Post(Letter),
    /// Answers `Request`.
    Finished(Report),
}

/// The lead's end of an actor's socket.
pub type ActorLink = Link<ToActor, FromActor>;

/// A running actor, as the lead holds it.
pub struct ActorProcess {
    child: Child,
    launcher: Launcher,
}

impl ActorProcess {
    /// Starts an actor and waits, for at most `patience`, until it is ready for mail.
    pub async fn start(
        launcher: &Launcher,
        address: Address,
        patience: Duration,
    ) -> io::Result<(Self, ActorLink)> {
        let launcher = launcher.branch();
        let (child, mut link) = launcher.start_self(SUBCOMMAND, |command| {
            // A group of its own keeps the terminal's Ctrl-C for the lead alone.
            command
                .args(ACTOR_ARGS.get().into_iter().flatten())
                .process_group(0)
                .stdout(Stdio::null());
        })?;
        let process = Self { child, launcher };
        let handshake = async {
            link.send(ToActor::Hello { protocol: PROTOCOL, address }).await?;
            match link.receive().await? {
                Some(FromActor::Ready { protocol: PROTOCOL }) => Ok(()),
                Some(_) => Err(io::Error::other("the spar program was replaced during the run")),
                None => Err(io::Error::other("it exited before it was ready")),
            }
        };
        match timeout(patience, handshake).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(()) => Ok((process, link)),
            Err(error) => {
                process.kill().await;
                Err(error)
            }
        }
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id().unwrap_or_default()
    }

    /// Closes `link`, waits until the actor and all that it started are gone, and says how it ended.
    pub async fn stop(mut self, link: ActorLink, patience: Duration) -> String {
        drop(link);
        match timeout(STOP_LIMIT + patience, self.child.wait()).await {
            Ok(Ok(status)) if status.success() => status.to_string(),
            _ => self.kill().await,
        }
    }

    /// Like [`stop`](Self::stop), for an actor that cannot be relied on to clean up.
    pub async fn kill(mut self) -> String {
        // Killing fails only if the process is gone already.
        let _ = self.child.start_kill();
        let status = self.child.wait().await;
        self.launcher.sweep().await;
        status.map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}
