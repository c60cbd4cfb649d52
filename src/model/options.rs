//! What the command line adds to a job.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Document, Mode};

use super::{
    gates::{ALL, Gates},
    git::Commit,
    sandbox::SandboxMode,
    step::{StepId, StepKey},
    stop::{Flow, Halt, StopReason},
};
use crate::model::{
    forge::{Destination, Takeover},
    landing::Dependency,
    limits::Dollars,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Empty until the configuration has been read, if the command line names none.
    pub gates: Vec<Mode>,
    /// Whether a worker first tries the ticket with no spec or plan.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub auto: bool,
    pub pause_after: Option<Document>,
    pub confident: bool,
    pub allow_failing_base: bool,
    pub no_new_failures: bool,
    pub mutate: bool,
    pub blind_tests: bool,
    /// Whether `spar verify` passes a change that loses tests.
    pub allow_lost: bool,
    /// Whether this is the hook's check of a chat. It fails only for what it has shown, and leaves no record.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_hook: bool,
    /// Globs of protected paths that may change.
    pub allow: Vec<String>,
    pub cost_usd: Option<Dollars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<NonZeroU64>,
    /// Where the ticket's file is in the repository.
    pub source: Option<String>,
    /// Whether the ticket is a plan in no known form, which the implementer is to rewrite.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub converts_plan: bool,
    pub replay: Option<Replay>,
    /// The OpenSpec change that the user named, or `none`.
    pub change: Option<String>,
    /// The key of the batch's item that this run is for.
    #[serde(rename = "order")]
    pub item: Option<String>,
    /// Follows the ticket's id in the branch's name.
    pub branch_suffix: Option<String>,
    /// For `--pr`.
    pub destination: Option<Destination>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takeover: Option<Takeover>,
    /// `--uncommitted`: the user's own edits, as the first commit of the branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncommitted: Option<Commit>,
    /// The tickets of its batch whose work is in its base.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
    /// The mode that its command or its author calls for, which a reload keeps.
    #[serde(rename = "sandbox", skip_serializing_if = "Option::is_none")]
    pub required_sandbox: Option<SandboxMode>,
}

/// Has a run take its turns from another run's journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    pub of: String,
    /// The recorded turns and checks, up to the turn at which agents take over.
    pub steps: Vec<StepId>,
    pub live_from: Option<StepKey>,
}

impl Replay {
    pub fn has(&self, key: &StepKey) -> bool {
        self.steps.iter().any(|step| step.key == *key)
    }

    /// Whether agents take over in `segment`, or have done so before it.
    pub fn goes_live(&self, segment: Option<u32>) -> bool {
        self.live_from.as_ref().is_some_and(|live| segment >= live.segment)
    }
}

impl Options {
    /// For a run that only reviews.
    pub fn for_review() -> Self {
        Self { gates: vec![Mode::Diff], change: Some("none".into()), ..Self::default() }
    }

    pub fn with_gates(self, gates: &Gates) -> Self {
        match gates {
            Gates::Auto => Self { gates: ALL.into(), auto: true, ..self },
            Gates::List(gates) => Self { gates: gates.clone(), auto: false, ..self },
        }
    }

    /// With the `configured` gates, or else all three, unless it names its own.
    pub fn or_gates(self, configured: Option<&Gates>) -> Self {
        let named = if self.gates.is_empty() {
            self.with_gates(configured.unwrap_or(&Gates::List(ALL.into())))
        } else {
            self
        };
        // Whoever asks to read a document wants it written.
        Self { auto: named.auto && named.pause_after.is_none(), ..named }
    }

    /// Halts if the user asked for a pause after the gate `mode`.
    pub fn pause_at(&self, mode: Mode) -> Flow<()> {
        match self.pause_after.filter(|&document| mode.document() == Some(document)) {
            Some(document) => Err(Halt::Interrupted(StopReason::Paused(document))),
            None => Ok(()),
        }
    }
}
