//! What comes of asking an agent, beside its reply: its cost, or why there is none.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What one turn cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// In dollars, if the agent says.
    pub cost_usd: Option<f64>,
    /// Cached ones included.
    pub input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
}

/// What an agent said of its turn, beside its reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// The input tokens that were read from a cache.
    pub cached_tokens: u64,
    /// Each use of a tool that the agent's own program refused.
    pub denials: Vec<String>,
    /// Whether it stopped because the turn had cost all that it might.
    pub is_capped: bool,
}

/// Why a turn gave no usable reply. Each case has its own remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The reply does not fit its schema or its request.
    Malformed {
        /// What the agent said.
        raw: String,
        /// What is wrong with it.
        why: String,
    },
    /// The agent's account has reached a usage limit.
    Limited {
        /// When the limit lifts, if the agent says.
        until: Option<Timestamp>,
        /// The agent's words.
        detail: String,
    },
    /// The model's service is overloaded or out of reach.
    Overloaded(String),
    /// The service does not accept the agent's credentials.
    Unauthorised(String),
    /// The agent was silent, or slow, past its limit.
    TimedOut(String),
    /// The agent, or its actor, failed in some other way.
    Crashed(String),
    /// No turn can be taken until a person acts, as on a full disk or an unpaid account.
    Broken(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed { why, .. } => write!(f, "its reply was rejected: {why}"),
            Self::Limited { detail, .. } => write!(f, "usage limit: {detail}"),
            Self::Overloaded(detail) => write!(f, "service unavailable: {detail}"),
            Self::Unauthorised(detail) => write!(f, "login refused: {detail}"),
            Self::TimedOut(detail) | Self::Crashed(detail) | Self::Broken(detail) => detail.fmt(f),
        }
    }
}
