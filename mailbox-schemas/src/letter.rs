//! Addressed messages, and the rules that they must pass before delivery.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Address, FindingDrop, FindingHold, Kind, Message, Request, Role, roles::Receives};

/// A message on its way from one mailbox to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Letter {
    /// Unique to this letter.
    pub id: Uuid,
    /// The id of the request that this answers.
    pub reply_to: Option<Uuid>,
    /// The sender.
    pub from: Address,
    /// The recipient.
    pub to: Address,
    /// The content.
    pub message: Message,
}

/// Why a well-formed letter is not delivered.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// This sender may not send this type to this recipient.
    #[error("{0} may not send {1} to {2}")]
    Route(Address, Kind, Address),
    /// The reply comes from, or goes to, someone who has no part in the request.
    #[error("the reply does not belong to the open request")]
    Unsolicited,
    /// The first type is no answer to the second.
    #[error("{0} does not answer {1}; reply with {expected}", expected = Kind::list(.1.replies(), " or "))]
    WrongType(Kind, Kind),
    /// A field that must repeat the request's value does not.
    #[error("`{field}` is {found}, but the request's is {expected}")]
    Echo {
        /// The field's name.
        field: &'static str,
        /// Its value in the request.
        expected: String,
        /// Its value in the reply.
        found: String,
    },
    /// The reply names a finding that was not sent.
    #[error("there is no finding {index}: {count} were sent, and they count from 0")]
    UnknownFinding {
        /// The index in the reply.
        index: u32,
        /// How many findings the request held.
        count: usize,
    },
    /// The reply answers the same finding twice.
    #[error("finding {0} is named twice")]
    NamedTwice(u32),
}

impl Letter {
    /// A new request.
    pub fn request(from: Address, to: Address, message: impl Into<Message>) -> Self {
        Self { id: Uuid::new_v4(), reply_to: None, from, to, message: message.into() }
    }

    /// A new request whose route is known to be right.
    pub fn to<To: Receives<R>, R: Request>(recipient: &To, request: R) -> Self {
        Self::request(To::FROM, recipient.address(), request)
    }

    /// An answer to this letter.
    pub fn reply(&self, message: impl Into<Message>) -> Self {
        Self {
            reply_to: Some(self.id),
            ..Self::request(self.to.clone(), self.from.clone(), message)
        }
    }

    /// Checks that this request's sender may send its type to its recipient.
    ///
    /// Only the lead hands out work, so delegation can be neither circular nor endless.
    pub fn check_route(&self) -> Result<(), Refusal> {
        use Role::{Coordinator, Critic, Implementer, Lead, Reviewer, Worker};
        let kind = self.message.kind();
        match (self.from.role(), kind, self.to.role()) {
            (Lead, Kind::DraftRequest | Kind::ContextRequest | Kind::SetupRequest, Implementer)
            | (Lead, Kind::ReviseRequest, Implementer | Worker)
            | (Lead, Kind::TaskAssignment, Worker)
            | (Lead | Implementer, Kind::ReviewRequest, Critic)
            | (Lead, Kind::TestsRequest, Critic)
            | (Lead, Kind::ReviewRequest, Reviewer)
            | (Lead, Kind::ConsolidateRequest, Coordinator)
            | (Implementer, Kind::Rebut, Critic) => Ok(()),
            _ => Err(Refusal::Route(self.from.clone(), kind, self.to.clone())),
        }
    }

    /// Checks that `reply` answers exactly this request.
    pub fn check_reply(&self, reply: &Self) -> Result<(), Refusal> {
        if (reply.reply_to, &reply.from, &reply.to) != (Some(self.id), &self.to, &self.from) {
            return Err(Refusal::Unsolicited);
        }
        let asked = self.message.kind();
        let answered = reply.message.kind();
        if !asked.replies().contains(&answered) {
            return Err(Refusal::WrongType(answered, asked));
        }
        match (&self.message, &reply.message) {
            (Message::ReviewRequest(request), Message::ReviewFindings(review)) => {
                echo("mode", request.mode, review.mode)?;
                echo("round", request.round, review.round)
            }
            (
                Message::Rebut(rebut),
                Message::FindingDrop(FindingDrop { finding_index, .. })
                | Message::FindingHold(FindingHold { finding_index, .. }),
            ) => echo("finding_index", rebut.finding_index, *finding_index),
            (Message::ReviseRequest(request), Message::Revision(revision)) => {
                let named = revision.rebuttals.iter().map(|rebuttal| rebuttal.finding_index);
                each_once(named, request.findings.len())
            }
            (Message::ConsolidateRequest(request), Message::Consolidation(reply)) => {
                let count = request.findings.len();
                let decisions = &reply.decisions;
                each_once(decisions.iter().map(|decision| decision.finding_index), count)?;
                decisions.iter().try_for_each(|decision| each_once(decision.same_as, count))
            }
            _ => Ok(()),
        }
    }
}

fn each_once(indexes: impl IntoIterator<Item = u32>, count: usize) -> Result<(), Refusal> {
    let mut seen = HashSet::new();
    indexes.into_iter().try_for_each(|index| match index {
        _ if index as usize >= count => Err(Refusal::UnknownFinding { index, count }),
        _ if !seen.insert(index) => Err(Refusal::NamedTwice(index)),
        _ => Ok(()),
    })
}

fn echo<T>(field: &'static str, expected: T, found: T) -> Result<(), Refusal>
where
    T: Copy + PartialEq + ToString,
{
    if expected == found {
        return Ok(());
    }
    Err(Refusal::Echo { field, expected: expected.to_string(), found: found.to_string() })
}
