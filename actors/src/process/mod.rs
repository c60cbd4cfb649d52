//! Running a program so that it is bounded in time and leaves nothing behind.
//!
//! Agents start their tools in new sessions, out of reach of a process group. So each program runs
//! under a keeper: a small process that adopts its orphans and ends them all when the program
//! ends, or when the keeper's own parent does. If the keeper itself is killed, a sweep finds the
//! processes by a mark in their environment.

mod awake;
mod keeper;
mod launcher;
mod lines;
mod sweep;
mod watch;

use std::{fmt, time::Duration};

pub use awake::time_awake;
pub use keeper::keep;
pub use launcher::{GIT_LOCATIONS, Launcher};
pub use lines::{Log, Tail};
use serde::{Deserialize, Serialize};
pub use watch::{Activity, Stream, Watcher};

pub use crate::launch::Launch;

/// The hidden subcommand that must call [`keep`].
pub const SUBCOMMAND: &str = "__keeper";
/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// The longest that a healthy keeper takes to stop everything.
pub(crate) const STOP_LIMIT: Duration = GRACE.saturating_add(Duration::from_secs(2));

/// How long a program may take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timeouts {
    /// Without any output.
    pub silence: Duration,
    /// In all.
    pub total: Duration,
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// By itself, with this code.
    Exited(i32),
    /// By a signal that spar did not send.
    Signalled(String),
    /// It could not be started, for this reason.
    NotStarted(String),
    /// It was stopped after this much silence.
    Silent(Duration),
    /// It was stopped after running for this long.
    Overran(Duration),
    /// It was stopped because it had said all that it had to say.
    Reaped,
    /// It was stopped because the caller was.
    Cancelled,
    /// Its keeper was killed, or froze.
    Lost,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use humantime::format_duration;
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was killed by {signal}"),
            Self::NotStarted(why) => write!(f, "could not be started: {why}"),
            Self::Silent(limit) => write!(f, "was silent for {}", format_duration(*limit)),
            Self::Overran(limit) => write!(f, "ran past its limit of {}", format_duration(*limit)),
            Self::Reaped => write!(f, "did not exit"),
            Self::Cancelled => write!(f, "was stopped"),
            Self::Lost => write!(f, "lost the process that kept it"),
        }
    }
}

/// A frame to a keeper. The keeper's only frame is an [`Ending`].
#[derive(Debug, Serialize, Deserialize)]
enum ToKeeper {
    Start(Launch, Option<Box<crate::sandbox::Policy>>),
    Stop,
}
