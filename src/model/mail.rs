//! Mail: the messages between actors, and the lead's notices of what it did.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spar_actors::turn::Usage;
use spar_mailbox_schemas::{Address, Letter, Message, Mode};
use uuid::Uuid;

use super::{
    git::{CommitId, TreeId},
    landing::Landed,
    outcome::State,
    review::Proved,
    stop::StopReason,
};

/// The name of the check that runs tests without the change that they test.
pub const TEST_FIRST: &str = "test-first";

/// The name of the checks that try a proof. Some of those ought to fail too.
pub const PROOF: &str = "proof";

/// The name of the checks that run with a file broken on purpose, to see that it is loaded.
pub const CANARY: &str = "canary";

/// The name of the check that runs the base's version of the tests on the work.
pub const BASE_TESTS: &str = "base-tests";

/// The name of the check that runs a change's test files without the others.
pub const OWN_TESTS: &str = "own-tests";

/// The name of the checks that run with their earlier settings.
pub const OLD_SETTINGS: &str = "old-settings";

/// The name of the checks that run with one hunk undone.
pub const MUTANT: &str = "mutant";

/// The name of the check that runs a proposed test command without the project's files.
pub const NO_FILES: &str = "no-files";

/// The names of the runs of an example.
pub const BEFORE: &str = "example-before";
pub const AFTER: &str = "example-after";

/// The name of the copying that fills the throwaway checkouts, and of a build that it needs.
pub const FOR_REVIEW: &str = "for-review";

/// What spar altered for the check `name`, if that is one of its experiments. Such a check may well fail.
pub fn experiment(name: &str) -> Option<&'static str> {
    Some(match name {
        TEST_FIRST => "with the new tests on the old code",
        PROOF => "with the proof added",
        CANARY => "with a file broken on purpose",
        BASE_TESTS => "with the earlier tests on the new code",
        OWN_TESTS => "with only the change's test files",
        OLD_SETTINGS => "with its earlier settings and comments",
        MUTANT => "with one hunk undone",
        NO_FILES => "without the project's files",
        BEFORE => "on the base",
        AFTER => "on the work",
        FOR_REVIEW => "for the critic's checkout",
        _ => return None,
    })
}

/// Journaled mail, as `spar tail --json` prints it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Envelope {
    /// Orders the mail of all runs.
    #[serde(skip)]
    pub number: i64,
    /// Counts from 1 in each run, with no gaps.
    pub seq: i64,
    pub at: Timestamp,
    pub run: String,
    #[serde(flatten)]
    pub mail: Mail,
}

/// One event of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mail {
    pub id: Uuid,
    pub reply_to: Option<Uuid>,
    pub from: Address,
    pub to: Address,
    pub attempt: u32,
    pub gate: Option<Mode>,
    /// A turn's folder, or a check's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<PathBuf>,
    /// On the mail that ends a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// On that mail too: how long ago the request was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    /// The key of the step that a turn belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    pub message: Body,
}

/// A message between actors, or a notice from the lead.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Body {
    Message(Message),
    Notice(Notice),
}

/// What the lead did or saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
#[non_exhaustive]
pub enum Notice {
    #[serde(rename = "supervision.start")]
    Start { pid: u32 },
    #[serde(rename = "supervision.exit")]
    Exit { pid: u32, how: String, expected: bool },
    #[serde(rename = "supervision.timeout")]
    Timeout { why: String },
    #[serde(rename = "supervision.failure")]
    Failure { why: String },
    /// A turn was cut off, and will be taken again.
    #[serde(rename = "supervision.abandoned")]
    Abandoned,
    #[serde(rename = "supervision.fresh_pair")]
    FreshPair { why: String },
    #[serde(rename = "supervision.wait")]
    Wait { until: Timestamp, why: String },
    #[serde(rename = "supervision.resume")]
    Resume { answer: Option<String> },
    #[serde(rename = "supervision.remark")]
    Remark { text: String },
    #[serde(rename = "supervision.landed")]
    Landed(Landed),
    #[serde(rename = "supervision.check_start")]
    CheckStart { name: String, command: String },
    #[serde(rename = "supervision.check")]
    Check { name: String, command: String, tree: TreeId, passed: bool, cached: bool, seconds: f64 },
    #[serde(rename = "supervision.commit")]
    Commit { commit: CommitId, subject: String },
    /// What the lead decided about a stage or a task.
    #[serde(rename = "supervision.schedule")]
    Schedule { text: String },
    #[serde(rename = "supervision.proof")]
    Proof { path: String, result: Proved },
    #[serde(rename = "supervision.gate")]
    Gate { gate: Mode, rounds: u32, high: usize, approved: Option<String> },
    #[serde(rename = "supervision.warning")]
    Warning { text: String },
    #[serde(rename = "supervision.end")]
    End { result: State, reason: Option<StopReason> },
    #[serde(rename = "mail.rejected")]
    Rejected { raw: String, error: String },
}

impl Envelope {
    /// Its place, as the journal counts them.
    pub(crate) fn place(&self, run: Option<&str>) -> i64 {
        if run.is_some() { self.seq } else { self.number }
    }
}

impl Body {
    /// Whether it only says that a process started, or ended when it should.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Notice(Notice::Start { .. } | Notice::Exit { expected: true, .. }))
    }

    /// Whether it is one of the runs on files that spar has altered, which may well fail.
    pub(crate) fn is_trial(&self) -> bool {
        matches!(self, Self::Notice(Notice::Check { name, .. } | Notice::CheckStart { name, .. }) if name != TEST_FIRST && experiment(name).is_some())
    }

    /// The value of the `type` field.
    pub fn tag(&self) -> String {
        match self {
            Self::Message(message) => message.kind().to_string(),
            Self::Notice(notice) => {
                serde_json::json!(notice)["type"].as_str().unwrap_or_default().to_owned()
            }
        }
    }
}

impl Mail {
    /// The recorder fills in the attempt and the gate.
    fn new(to: Address, message: Body) -> Self {
        let id = Uuid::new_v4();
        let from = Address::Lead;
        Self {
            id,
            reply_to: None,
            from,
            to,
            attempt: 0,
            gate: None,
            files: None,
            usage: None,
            latency_ms: None,
            step: None,
            message,
        }
    }

    pub(crate) fn about(to: &Address, notice: Notice) -> Self {
        Self::new(to.clone(), Body::Notice(notice))
    }

    /// The actor that this is to or from, when the lead is at its other end; else its sender.
    pub fn actor(&self) -> &Address {
        if self.from == Address::Lead { &self.to } else { &self.from }
    }

    /// A notice that stands where the reply to `request` would be.
    pub(crate) fn instead_of_reply(request: &Letter, notice: Notice) -> Self {
        let from =
            if matches!(notice, Notice::Rejected { .. }) { &request.to } else { &Address::Lead };
        let to = if *from == Address::Lead { &request.to } else { &request.from };
        Self { reply_to: Some(request.id), from: from.clone(), ..Self::about(to, notice) }
    }
}

impl From<Notice> for Mail {
    fn from(notice: Notice) -> Self {
        Self::about(&Address::Lead, notice)
    }
}

impl From<Letter> for Mail {
    fn from(Letter { id, reply_to, from, to, message }: Letter) -> Self {
        Self { id, reply_to, from, ..Self::new(to, Body::Message(message)) }
    }
}
