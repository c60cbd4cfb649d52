//! The journaled result of a turn.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spar_actors::turn::Failure;
use spar_mailbox_schemas::{Document, Message};

use crate::model::{git::Snapshot, work::Work};

#[derive(Serialize, Deserialize)]
pub struct Taken {
    pub reply: Result<Message, Failure>,
    pub edits: Edits,
    pub at: Timestamp,
    /// A digest of what was asked, without the ids of commits, which differ in a replay.
    pub shape: String,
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
    pub fn failed(failure: Failure, shape: String) -> Self {
        Self { reply: Err(failure), edits: Edits::None, at: Timestamp::now(), shape }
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
