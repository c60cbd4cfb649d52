//! The journaled result of a turn.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spar_actors::turn::Failure;
use spar_mailbox_schemas::{Document, Message};

use crate::model::{git::Snapshot, work::Work};

#[derive(Serialize, Deserialize)]
pub struct Taken {
    pub reply: Result<Message, Failure>,
    pub edits: Edits,
    /// See [`Work::ignored`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ignored: BTreeMap<String, String>,
    pub at: Timestamp,
    /// The name of the agent that took it.
    pub agent: Option<String>,
    /// Whether it was cut short by its share of the cost cap. Its edits are kept.
    #[serde(default)]
    pub is_capped: bool,
    /// Whether it was cut short by a remark. Its edits are kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_interrupted: bool,
    /// The numbers of the remarks that it acted on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<i64>,
    /// A digest of what was asked, without the ids of commits, which differ in a replay.
    #[serde(rename = "shape")]
    pub replay_key: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edits {
    None,
    Document(Document, String),
    /// With the name and text of a worker's long report.
    Files(Snapshot, Option<(String, String)>),
}

impl Taken {
    pub fn failed(failure: Failure, replay_key: String) -> Self {
        Self {
            reply: Err(failure),
            edits: Edits::None,
            ignored: BTreeMap::new(),
            at: Timestamp::now(),
            agent: None,
            is_capped: false,
            is_interrupted: false,
            remarks: Vec::new(),
            replay_key,
        }
    }
}

impl Edits {
    pub fn apply(self, work: Work) -> Work {
        match self {
            Self::None => work,
            Self::Document(document, text) => work.with_document(document, text),
            Self::Files(files, report) => {
                Work { files, reports: work.reports.into_iter().chain(report).collect(), ..work }
            }
        }
    }
}
