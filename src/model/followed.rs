//! What a daemon knows of one issue. It is journaled before the daemon acts on it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{forge::LineComment, git::CommitId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Followed {
    pub number: u64,
    pub address: String,
    /// The forge's id for it.
    pub id: Option<u64>,
    /// Which daemon of the repository has it.
    pub owner: String,
    /// The id of the event that last labelled it.
    pub labelled: u64,
    /// Its run's key, from when it was claimed.
    pub item: Option<String>,
    /// The run's branch on the remote.
    pub branch: Option<String>,
    pub pull: Option<u64>,
    /// Whether that has been merged or closed, and which.
    pub is_over: bool,
    pub is_merged: bool,
    /// Whether the label was gone when it was last looked at.
    pub is_withdrawn: bool,
    /// Whether the claim has been given up since, so that nothing is left to do.
    pub is_released: bool,
    /// What the daemon waits for, in words that follow "spar".
    pub waiting: String,
    /// The id of the comment that shows the state, and a digest of what it shows.
    pub comment: Option<(u64, String)>,
    /// A digest of the last question that has had a comment of its own.
    pub asked: Option<String>,
    /// The ids of spar's other comments.
    pub own: BTreeSet<u64>,
    /// The keys of all feedback that has been passed on or passed over.
    pub handled: BTreeSet<String>,
    /// Whether the issue shows a question, so that any new comment there answers it.
    pub has_asked: bool,
    /// Whether someone has stopped its run with `spar stop`.
    pub is_stopped: bool,
    pub rounds: u32,
    /// The one that has not been answered yet.
    pub round: Option<Round>,
    /// How often its run has been tried again after an error, and when that is next due.
    pub retries: u32,
    pub retry_at: Option<Timestamp>,
    /// The head whose CI is under way, and since when.
    pub pending: Option<(CommitId, Timestamp)>,
}

/// All the feedback on one head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub feedback: Vec<Feedback>,
    pub head: Option<CommitId>,
    /// The `seq` of the run's last mail before it.
    pub after: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// The keys of the comments or results that it is made of.
    pub keys: Vec<String>,
    pub source: Source,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// By this login, on the issue.
    Issue(String),
    /// A comment on the pull request or as a review.
    Pull(String),
    /// Its last comment.
    Thread(LineComment),
    /// The check of this name.
    Ci(String),
}

/// On the remote, it says who has an issue, and what another daemon needs in order to take it over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub daemon: String,
    /// The id of the event that it was made for.
    pub labelled: u64,
    pub until: Timestamp,
    pub branch: Option<String>,
    pub pull: Option<u64>,
    /// As they were when the last round had been answered.
    pub rounds: u32,
    pub handled: BTreeSet<String>,
}
