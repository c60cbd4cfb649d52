//! What a panel found, as `spar review --json` prints it.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Finding, display_as_json};

use super::git::CommitId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub verdict: Verdict,
    pub route: Route,
    /// The gravest first.
    pub findings: Vec<Reported>,
    pub discarded: Vec<Discarded>,
    /// The reviews that are missing.
    pub gaps: Vec<Absence>,
    pub base: CommitId,
    pub head: CommitId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    NeedsChanges,
    CriticalIssues,
    Incomplete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    /// How large the panel is. This is no tier of models.
    pub tier: PanelTier,
    pub specialists: Vec<String>,
    pub file_map: BTreeMap<String, Vec<String>>,
    /// Without lock, generated and binary files.
    pub lines: usize,
    pub files: usize,
    pub hot_paths: Vec<String>,
}

/// The smallest change that a specialist reviews.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PanelTier {
    Trivial,
    Lite,
    Standard,
    Full,
    /// Only after a build of several tasks or files, whatever its size.
    Build,
}

/// A finding, with what the lead has learned about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reported {
    #[serde(flatten)]
    pub finding: Finding,
    pub reviewers: Vec<String>,
    /// The file that its location names, and the first and last line.
    pub path: String,
    pub lines: Option<(u32, u32)>,
    /// The cited lines as they are, by number.
    pub code: Vec<(u32, String)>,
    pub proof_result: Option<Proved>,
    /// The words of the findings that were merged into it, and the coordinator's.
    pub also: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Proved {
    /// Its test fails. If that passes on the base, the change is the cause.
    Reproduced {
        is_regression: bool,
        output: String,
        /// The ids of those that fail, if the runner names them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tests: Vec<String>,
    },
    Refuted,
    Unproved {
        why: String,
        /// What the runner printed, if the proof does not compile or load.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        load_error: Option<String>,
    },
}

impl Proved {
    pub fn unproved(why: impl Into<String>) -> Self {
        Self::Unproved { why: why.into(), load_error: None }
    }

    pub fn load_error(&self) -> Option<&str> {
        if let Self::Unproved { load_error, .. } = self { load_error.as_deref() } else { None }
    }
}

impl fmt::Display for Proved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reproduced { is_regression: true, .. } => {
                f.write_str("reproduced, and it passes on the base")
            }
            Self::Reproduced { .. } => f.write_str("reproduced"),
            Self::Refuted => f.write_str("refuted, because it passes"),
            Self::Unproved { why, .. } => write!(f, "unproved, because {why}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discarded {
    #[serde(flatten)]
    pub reported: Reported,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    LowConfidence,
    PreExisting,
    Refuted,
    Coordinator,
}

display_as_json!(PanelTier, Verdict, Why);

/// A reviewer who gave no review.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absence {
    pub reviewer: String,
    pub reason: String,
}
