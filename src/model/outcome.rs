//! How a run ended, as `--json` prints it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Document, Finding, Mode, Status};

use super::{
    cost::Bill,
    evidence::Evidence,
    git::{CommitId, TreeId},
    landing::{Behind, Landed},
    remark::Remark,
    review::{Proved, Review},
    sandbox::SandboxMode,
    stop::StopReason,
};
use crate::error::Error;

/// How a run ended. `--json` prints this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    pub run: String,
    pub ticket: String,
    pub result: State,
    pub reason: Option<StopReason>,
    pub branch: Option<String>,
    pub attempts: u32,
    pub gates: Vec<GateResult>,
    pub tasks: Vec<TaskResult>,
    pub usage: Bill,
    pub log_entries: Vec<String>,
    /// The commit that the work started from.
    pub base: CommitId,
    /// The commands that the lead ran on the work.
    pub checks: Vec<String>,
    #[serde(default)]
    pub evidence: Evidence,
    /// The findings that still stand, whether or not they block, and those that a proof decided.
    pub findings: Vec<GateFinding>,
    /// What the writers decided where the ticket was open.
    #[serde(default)]
    pub choices: Vec<String>,
    /// From the spec, as is `out_of_scope`.
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub out_of_scope: Vec<String>,
    /// What makes the result less certain than it looks.
    pub warnings: Vec<String>,
    pub confident: bool,
    /// What ran in a sandbox.
    #[serde(default)]
    pub sandbox: SandboxMode,
    pub dry_run: bool,
    /// It holds the brief, the spec and the plan, in `.spar/`.
    pub worktree: Option<PathBuf>,
    /// The folder on the branch that tells a person where the run stopped.
    pub handover: Option<String>,
    /// What a stuck run asks of the user, if it is one plain question.
    pub question: Option<String>,
    /// What spar looked for in the project and did not find.
    pub not_found: Vec<String>,
    /// The run whose recorded replies this one was given.
    pub replay_of: Option<String>,
    /// The step from which real agents took a replay over.
    pub live_from: Option<String>,
    /// What `spar review` found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// The commit that `spar verify` looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<CommitId>,
    /// How to go on after an error.
    pub hint: Option<String>,
    /// The id of the work's tree, which has no handover documents.
    pub tree: Option<TreeId>,
    #[serde(default)]
    pub seconds: f64,
    /// Its address, with `--pr` or `--post`.
    pub pull_request: Option<String>,
    /// What the user has said to the run, apart from answers.
    #[serde(default)]
    pub remarks: Vec<Remark>,
    /// Set if the base branch has commits that the run's branch lacks.
    pub behind: Option<Behind>,
    /// Set once `spar land` has put this work on a branch.
    pub landed: Option<Landed>,
    /// Whether a detached run was refused before any turn, as on a red base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// Whether a batch left it out, because of a ticket that it depends on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// Whether the work passed, and only its pull request could not be sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsent: bool,
}

/// One run of a batch, as `spar batch --json` prints it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchOutcome {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub pair: String,
    pub trial: u32,
    /// Whether the hidden check passes on the work; `None` if there is no such check.
    pub verified: Option<bool>,
    /// Whether it passes on the work as it first came to review; `None` also if it never did.
    pub first_verified: Option<bool>,
    /// How the hidden check ended on the work, with its last line, if it failed.
    pub verify_failure: Option<String>,
}

impl Outcome {
    /// The document that the user asked to read, if the run has stopped for that.
    pub fn paused(&self) -> Option<Document> {
        if let Some(StopReason::Paused(document)) = self.reason { Some(document) } else { None }
    }

    /// A run gets past a gate with no approval only if the user rules on their own plan.
    pub(crate) fn is_overruled(&self, gate: &GateResult) -> bool {
        self.result == State::Success && !self.dry_run && gate.approved.is_none()
    }

    /// For a run that `error` kept from beginning, or from recording its own end.
    pub(crate) fn failed(ticket: &str, error: Error) -> Self {
        Self {
            ticket: ticket.into(),
            reason: Some(StopReason::Other(error.message)),
            hint: error.hint,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    pub gate: Mode,
    pub rounds: u32,
    /// Blocking findings, over all rounds.
    pub high: usize,
    /// The id of the blob or tree that the critic passed.
    pub approved: Option<String>,
    /// Whether the review that passed it named nothing that it had read.
    pub unexamined: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskResult {
    pub id: String,
    pub title: String,
    pub status: TaskStatus,
    /// Why it is not done.
    pub gap: Option<String>,
    /// How many workers it took.
    pub tries: u32,
    /// Whether its tests failed without its other changes; `None` if that could not be tried.
    pub tests_failed_first: Option<bool>,
    /// The worker's doubts.
    pub risks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Pending,
    Skipped,
    #[serde(untagged)]
    Reported(Status),
}

spar_mailbox_schemas::display_as_json!(TaskStatus);

impl TaskStatus {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Reported(status) if status.is_done())
    }
}

/// A finding, with the gate that it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateFinding {
    pub gate: Mode,
    pub blocking: bool,
    /// The panel's reviewers who found it; none if the critic did.
    pub reviewers: Vec<String>,
    pub proof_result: Option<Proved>,
    #[serde(flatten)]
    pub finding: Finding,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    Running,
    /// For a usage limit to lift, or a service to recover.
    Waiting,
    Interrupted,
    Success,
    Stuck,
    #[default]
    Error,
}

spar_mailbox_schemas::display_as_json!(State);

impl State {
    /// Whether going on would take a person, or be pointless.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Success | Self::Stuck)
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}
