//! One turn: what the lead asks for, and what an actor reports.

mod extras;

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Letter, Message};

pub use self::extras::{Controls, Details};
use crate::{
    agents::{AgentSpec, trouble},
    briefing::Briefing,
    process::Timeouts,
    prompts::Overrides,
    secrets::Secret,
};

/// How capable a model the work calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// For small, well-defined work.
    Fast,
    /// For most work.
    Standard,
    /// For wide or architectural work.
    Strong,
}

spar_mailbox_schemas::display_as_json!(Tier);

/// All that an actor needs, beside the request, to answer it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// The run's id.
    pub run: String,
    /// The ticket's id.
    pub ticket: String,
    /// Which pair this is, from 1.
    pub attempt: u32,
    /// The tier that the agent's model was chosen for.
    pub tier: Tier,
    /// Where the reply comes from.
    pub source: Source,
    /// Where the agent runs.
    pub checkout: PathBuf,
    /// Where its prompt, transcript and report are kept.
    pub folder: PathBuf,
    /// How long it may take.
    pub timeouts: Timeouts,
    /// What it is told.
    pub briefing: Briefing,
    /// The project's own templates.
    pub overrides: Overrides,
    /// Those that the lead knows, of which the actor's environment has only some.
    pub secrets: Vec<Secret>,
}

/// Who does the thinking.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    /// An agent.
    Agent(AgentSpec),
    /// No one: in a dry run or a replay, the lead supplies the result.
    Script(Result<Message, Failure>),
}

/// The files in a turn's folder.
pub mod files {
    /// Written as soon as the actor has the request.
    pub const PROMPT: &str = "prompt.md";
    /// The agent's transcript.
    pub const STDOUT: &str = "stdout.log";
    /// Its complaints.
    pub const STDERR: &str = "stderr.log";
    /// Written as soon as the turn has a result.
    pub const REPORT: &str = "report.json";
}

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

/// The end of a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// A reply that fits its schema, or why there is none.
    pub reply: Result<Letter, Failure>,
    /// A failed turn costs money too.
    pub usage: Usage,
}

impl Report {
    /// Leaves the report in `folder`, where it outlives the actor and the lead.
    pub(crate) fn save(&self, folder: &Path) -> io::Result<()> {
        std::fs::write(folder.join(files::REPORT), serde_json::to_vec(self)?)
    }

    /// The report that an actor left in `folder`, if it finished writing one.
    pub fn recover(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(files::REPORT)).ok()?).ok()
    }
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

impl Failure {
    /// Whether the agent's account needs money, which no wait will bring.
    pub fn is_out_of_credit(&self) -> bool {
        matches!(self, Self::Broken(detail) if trouble::is_unpaid(detail) || detail.contains(trouble::BILLING))
    }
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
