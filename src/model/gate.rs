//! Where one gate stands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_actors::briefing::Round;
use spar_mailbox_schemas::{Cause, Finding, Mode};

use super::{finding::FindingId, outcome::GateResult, work::Work};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GateStatus {
    /// It needs a review.
    #[default]
    Pending,
    /// By these findings. There is at least one.
    Blocked(Cause, Vec<Finding>),
    /// The critic has nothing left against what it last saw, and the lead has yet to approve.
    Cleared,
    /// With the id of the blob or tree.
    Approved(String),
    /// The user has ruled on a plan of their own, in place of the critic.
    Overruled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Stored", from = "Stored")]
pub struct GateState {
    pub mode: Mode,
    pub status: GateStatus,
    pub rounds: u32,
    /// Blocking findings, over all rounds.
    pub high: usize,
    /// Whether the last review named nothing that it had read.
    pub unexamined: bool,
    /// What the critic last saw.
    pub reviewed: Option<Work>,
    pub record: GateRecord,
}

/// What has been said at a gate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GateRecord {
    /// The findings that never blocked.
    pub notes: Vec<Finding>,
    /// The findings whose own proofs passed.
    pub refuted: Vec<Finding>,
    /// For each of those, the job's count of reloads then. One with none is tried again.
    #[serde(default)]
    pub refuted_at: BTreeMap<FindingId, u32>,
    pub history: Vec<Round>,
    /// Whether the implementer has acted on a remark since the last review.
    #[serde(default)]
    pub has_new_remark: bool,
}

impl GateStatus {
    /// After a review, or a ruling, that leaves `open`.
    pub fn with_open(open: Vec<Finding>) -> Self {
        if open.is_empty() { Self::Cleared } else { Self::Blocked(Cause::Review, open) }
    }
}

impl GateState {
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            status: GateStatus::default(),
            rounds: 0,
            high: 0,
            unexamined: false,
            reviewed: None,
            record: GateRecord::default(),
        }
    }

    pub fn open(&self) -> &[Finding] {
        if let GateStatus::Blocked(_, open) = &self.status { open } else { &[] }
    }

    /// Where the open findings come from.
    pub fn cause(&self) -> Cause {
        if let GateStatus::Blocked(cause, _) = self.status { cause } else { Cause::Review }
    }

    pub fn approved(&self) -> Option<&str> {
        if let GateStatus::Approved(id) = &self.status { Some(id) } else { None }
    }

    pub fn is_passed(&self) -> bool {
        matches!(self.status, GateStatus::Approved(_) | GateStatus::Overruled)
    }

    /// Whether nothing blocks, and the critic saw exactly this content.
    pub fn has_cleared(&self, work: &Work) -> bool {
        let seen = self.reviewed.as_ref().and_then(|seen| seen.content(self.mode));
        matches!(self.status, GateStatus::Cleared | GateStatus::Approved(_))
            && !self.record.has_new_remark
            && seen.is_some()
            && seen == work.content(self.mode)
    }

    pub fn result(&self) -> GateResult {
        let Self { mode, rounds, high, unexamined, .. } = *self;
        GateResult {
            gate: mode,
            rounds,
            high,
            approved: self.approved().map(Into::into),
            unexamined,
        }
    }
}

/// The released form, which spreads the status over several fields.
#[derive(Serialize, Deserialize)]
struct Stored {
    result: GateResult,
    reviewed: Option<Work>,
    open: Vec<Finding>,
    #[serde(default)]
    cause: Cause,
    cleared: bool,
    overruled: bool,
    #[serde(flatten)]
    record: GateRecord,
}

impl From<GateState> for Stored {
    fn from(gate: GateState) -> Self {
        Self {
            result: gate.result(),
            open: gate.open().into(),
            cause: gate.cause(),
            cleared: matches!(gate.status, GateStatus::Cleared | GateStatus::Approved(_)),
            overruled: gate.status == GateStatus::Overruled,
            reviewed: gate.reviewed,
            record: gate.record,
        }
    }
}

impl From<Stored> for GateState {
    fn from(Stored { result, reviewed, open, cause, cleared, overruled, record }: Stored) -> Self {
        let GateResult { gate: mode, rounds, high, approved, unexamined } = result;
        let status = match approved {
            _ if !open.is_empty() => GateStatus::Blocked(cause, open),
            Some(id) => GateStatus::Approved(id),
            None if overruled => GateStatus::Overruled,
            None if cleared => GateStatus::Cleared,
            None => GateStatus::Pending,
        };
        Self { mode, status, rounds, high, unexamined, reviewed, record }
    }
}

#[cfg(test)]
mod tests {
    use super::{GateStatus::*, *};
    use crate::model::finding::lead_finding;

    #[test]
    fn each_status_outlasts_the_journal() {
        let blocked = Blocked(Cause::Conflict, vec![lead_finding("test", "It fails.", "Fix it.")]);
        for status in [Pending, blocked, Cleared, Approved("abc".into()), Overruled] {
            let gate = GateState { status: status.clone(), ..GateState::new(Mode::Plan) };
            let stored = serde_json::to_string(&gate).unwrap();
            assert_eq!(serde_json::from_str::<GateState>(&stored).unwrap().status, status);
        }
    }
}
