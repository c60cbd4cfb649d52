//! One turn: what the lead asks for, and what an actor reports.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Letter, Message};

pub use crate::agents::{Controls, Details, Failure, Picture, Tier, Usage};
use crate::{
    agents::AgentSpec, briefing::Briefing, process::Timeouts, prompts::Overrides, secrets::Secret,
};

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
    /// Its caps and its sandbox.
    pub controls: Controls,
    /// What it is told.
    pub briefing: Briefing,
    /// The project's own templates.
    pub overrides: Overrides,
    /// All the secrets that the lead knows. The actor's environment has only some.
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
    /// What the agent printed on stderr.
    pub const STDERR: &str = "stderr.log";
    /// Written as soon as the turn has a result.
    pub const REPORT: &str = "report.json";
}

/// The end of a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// A reply that fits its schema, or why there is none.
    pub reply: Result<Letter, Failure>,
    /// A failed turn costs money too.
    pub usage: Usage,
    /// What else its agent said of it.
    #[serde(default)]
    pub details: Details,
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
