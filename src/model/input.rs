//! What reaches a run from outside.

use std::{num::NonZeroU64, path::PathBuf};

use serde::{Deserialize, Serialize};
use spar_actors::prompts::Overrides;
use spar_mailbox_schemas::Document;

use super::{
    forge::Destination,
    git::Commit,
    limits::{Dollars, Limits},
    roles::Roles,
    settings::{Checks, Handoff, ReviewSettings, Specialist},
    work::Work,
};

/// It is journaled first, and taken up between turns. `api::input` says what each one does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Answer(String),
    /// It waits until a writing agent has acted on it, however many segments that takes.
    Remark {
        text: String,
        is_urgent: bool,
    },
    /// Stop again once this document has passed its gate.
    Pause(Document),
    /// The base branch is now at `onto`, and is to get the changes since `fork`.
    Land {
        onto: Commit,
        fork: Commit,
    },
    /// Globs of protected paths that may change.
    Permission(Vec<String>),
    /// The work as a person has left it, and the paths that they changed.
    Edits {
        work: Work,
        paths: Vec<String>,
    },
    /// A new cap on the cost of the whole run.
    CostCap(Dollars),
    TokenCap(NonZeroU64),
    /// The limits as the configuration now gives them. Only timeouts, caps and the pool's size are taken.
    Limits(Limits),
    /// All of the configuration, read again.
    Reload(Box<Reloaded>),
    PullRequest(Destination),
    /// `--sandbox`.
    Sandbox(super::sandbox::SandboxChoice),
}

/// The parts of a job that `resume --reload` reads again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reloaded {
    pub checks: Checks,
    #[serde(default)]
    pub services: super::service::ServiceTable,
    pub finds_setup: bool,
    pub copies: Vec<PathBuf>,
    pub roles: Option<Roles>,
    pub overrides: Overrides,
    pub handoff: Handoff,
    pub config_file: Option<PathBuf>,
    pub config_digest: String,
    pub limits: Limits,
    pub review: ReviewSettings,
    pub protected: Vec<String>,
    pub specialists: Vec<Specialist>,
    #[serde(default)]
    pub sandbox: super::sandbox::SandboxSettings,
}
