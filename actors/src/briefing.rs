//! What an agent is told beside its request. Agents start cold, so each turn is told everything.

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Cause, Finding, Ruling};

/// The context of one turn. Templates see these fields by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Briefing {
    /// The texts to work from, in reading order.
    pub exhibits: Vec<Attachment>,
    /// The commands that the lead runs on the work.
    pub checks: Vec<String>,
    /// Globs that the work may not change.
    pub protected: Vec<String>,
    /// Facts that the lead established itself.
    pub facts: Vec<String>,
    /// What the user said, oldest first.
    pub guidance: Vec<String>,
    /// This gate's earlier rounds.
    pub history: Vec<Round>,
    /// The list that a rebuttal's index points into.
    pub findings: Vec<Finding>,
    /// Where those findings come from.
    pub cause: Cause,
    /// A reviewer's instructions, with its skills.
    pub specialty: Option<String>,
    /// The plan's constraints, word for word, for a reviewer.
    pub constraints: Option<String>,
    /// The command that the lead would run a proof with, if it runs proofs.
    pub proof_command: Option<String>,
    /// Why the previous try at this turn did not count.
    pub setback: Option<RetryReason>,
}

/// A text that is pasted, or else only pointed to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    /// What it is.
    pub title: String,
    /// Where it is, from the checkout.
    pub path: String,
    /// Its content, unless that is too large to paste.
    pub text: Option<String>,
}

/// One finished round of a gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// Counts from 1.
    pub number: u32,
    /// Where its findings came from.
    #[serde(default)]
    pub cause: Cause,
    /// Its blocking findings.
    pub points: Vec<Point>,
    /// What the implementer says that it did about them.
    pub summary: String,
}

/// A finding, and the argument about it if there was one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    /// What the critic found.
    pub finding: Finding,
    /// The implementer's objection, and the critic's answer.
    pub dispute: Option<(String, Ruling)>,
}

/// Why a turn is being taken again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryReason {
    /// The reply was rejected. The edits were kept.
    Rejected {
        /// What was said.
        raw: String,
        /// What was wrong with it.
        why: String,
    },
    /// The service cut the turn short. The edits were kept.
    Paused(String),
    /// The turn failed. The edits were put aside.
    Failed(String),
    /// A clean review named nothing that it had read.
    Unexamined(String),
}
