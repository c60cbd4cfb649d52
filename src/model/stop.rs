//! Why a run ends short of success.

use std::fmt;

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::Document;

use crate::error::Error;

/// Why a run ended short of success. It is printed and stored as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
#[non_exhaustive]
pub enum StopReason {
    /// A check stays red. The text says which, and what it printed.
    ChecksFailed(String),
    /// The run has spent all that it may.
    CostCap(String),
    /// The run has used all the tokens that it may.
    TokenCap(String),
    /// The work keeps changing a protected path without permission.
    ProtectedPaths(String),
    /// The work keeps something that belongs on no branch, such as a secret.
    Leftovers(String),
    /// Tests of the base's no longer run, and the critic has not agreed to that.
    LostTests(String),
    /// The user asked to read this document first.
    Paused(Document),
    /// A review has a verdict, which did not reach its pull request.
    NotPosted(String),
    /// Any other, in its own words. A later release may give one of these a variant.
    Other(String),
}

impl StopReason {
    /// Whether only a higher cap lets the run go on.
    pub(crate) fn is_cap(&self) -> bool {
        matches!(self, Self::CostCap(_) | Self::TokenCap(_))
    }

    /// The same reason, in other words.
    pub(crate) fn map(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::ChecksFailed(text) => Self::ChecksFailed(reword(text)),
            Self::CostCap(text) => Self::CostCap(reword(text)),
            Self::TokenCap(text) => Self::TokenCap(reword(text)),
            Self::ProtectedPaths(text) => Self::ProtectedPaths(reword(text)),
            Self::Leftovers(text) => Self::Leftovers(reword(text)),
            Self::LostTests(text) => Self::LostTests(reword(text)),
            Self::NotPosted(text) => Self::NotPosted(reword(text)),
            Self::Other(text) => Self::Other(reword(text)),
            Self::Paused(_) => self,
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Scripts match these words, so they cannot change.
        match self {
            Self::ChecksFailed(detail) => write!(f, "quality-check failed: {detail}"),
            Self::CostCap(detail) => write!(f, "cost cap reached: {detail}"),
            Self::TokenCap(detail) => write!(f, "token cap reached: {detail}"),
            Self::ProtectedPaths(detail) => {
                write!(f, "protected paths changed without permission: {detail}")
            }
            Self::Leftovers(detail) => write!(f, "leftovers in the change: {detail}"),
            Self::LostTests(detail) => write!(f, "tests no longer run: {detail}"),
            Self::Paused(document) => write!(f, "paused after the {document} gate"),
            Self::NotPosted(detail) => write!(f, "the report was not posted: {detail}"),
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl From<StopReason> for String {
    fn from(reason: StopReason) -> Self {
        reason.to_string()
    }
}

/// Reads the stored form.
impl From<String> for StopReason {
    fn from(text: String) -> Self {
        // Journal format 4 has the other words.
        let text = text.replacen("changed without leave: ", "changed without permission: ", 1);
        let paused = [Document::Spec, Document::Plan].map(Self::Paused);
        let paused = paused.into_iter().find(|reason| reason.to_string() == text);
        let detailed = [
            Self::ChecksFailed,
            Self::CostCap,
            Self::TokenCap,
            Self::ProtectedPaths,
            Self::Leftovers,
            Self::LostTests,
            Self::NotPosted,
        ];
        let detailed = detailed.iter().find_map(|variant| {
            Some(variant(text.strip_prefix(&variant(String::new()).to_string())?.into()))
        });
        paused.or(detailed).unwrap_or(Self::Other(text))
    }
}

/// What ends a workflow early.
#[derive(Debug)]
pub enum Halt {
    /// The team cannot go on without a person.
    Stuck(StopReason),
    /// Stuck, with one plain question that a person at a terminal can answer on the spot.
    Question { reason: String, question: String },
    /// An agent or the machinery failed, and a retry did not help or could not.
    Error(Error),
    /// The run should not have begun, and is forgotten.
    Refused(Error),
    /// The user stopped it, or asked for a pause.
    Interrupted(StopReason),
    /// A remark has cut a review short. The next segment takes that up.
    Superseded,
}

pub type Flow<T> = Result<T, Halt>;

impl Halt {
    pub fn stuck(why: impl Into<String>) -> Self {
        Self::Stuck(StopReason::Other(why.into()))
    }

    pub fn interrupted(why: impl Into<String>) -> Self {
        Self::Interrupted(StopReason::Other(why.into()))
    }

    pub fn stopped() -> Self {
        Self::interrupted("stopped by a signal")
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

#[cfg(test)]
mod tests {
    use super::{StopReason::*, *};

    #[test]
    fn the_released_sentences_are_the_stored_form() {
        for (text, reason) in [
            ("quality-check failed: test\nlog", ChecksFailed("test\nlog".into())),
            ("cost cap reached: $2", CostCap("$2".into())),
            ("protected paths changed without permission: a", ProtectedPaths("a".into())),
            ("paused after the plan gate", Paused(Document::Plan)),
            ("paused after lunch", Other("paused after lunch".into())),
        ] {
            assert_eq!(serde_json::json!(reason), text);
            assert_eq!(StopReason::from(text.to_owned()), reason);
        }
    }
}
