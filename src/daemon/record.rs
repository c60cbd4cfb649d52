//! What a daemon's claim on an issue says, and when another daemon may take the issue.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::followed::{Claim, Followed};

/// What has become of the pull request of a claim.
#[derive(Clone, Copy, PartialEq)]
pub enum PullState {
    None,
    Open,
    Closed,
}

impl Claim {
    /// The claim that `issue` needs now, after `last`.
    pub fn of(issue: &Followed, last: &Self, until: Timestamp) -> Self {
        // Whoever takes over must see again the feedback that has no answer yet.
        let (rounds, handled) = match issue.round {
            Some(_) => (last.rounds, last.handled.clone()),
            None => (issue.rounds, issue.handled.clone()),
        };
        let daemon = issue.owner.clone();
        let branch = issue.branch.clone();
        Self { daemon, labelled: issue.labelled, until, branch, pull: issue.pull, rounds, handled }
    }

    /// Whether this can stand in place of `wanted`, which lasts for `timeout`. Comments that were
    /// only passed over are not worth a push.
    pub fn covers(&self, wanted: &Self, timeout: Duration) -> bool {
        let same = Self { until: wanted.until, handled: wanted.handled.clone(), ..self.clone() };
        same == *wanted && self.until > wanted.until - timeout / 2
    }

    /// Whether another daemon may take the issue, which was last labelled by the event `labelled`.
    pub fn is_free(&self, pull: PullState, labelled: u64, now: Timestamp) -> bool {
        match pull {
            PullState::None | PullState::Open => self.until < now,
            // A person has ended that work, and only a new label asks for more.
            PullState::Closed => self.labelled < labelled,
        }
    }
}

impl Followed {
    /// Goes on with the `pull` request of another daemon's `claim`. Any run here is behind that.
    pub fn inherit(&mut self, claim: Claim, pull: u64, branch: String) {
        let rounds = if claim.labelled == self.labelled { claim.rounds } else { 0 };
        *self = Self {
            number: self.number,
            address: self.address.clone(),
            owner: self.owner.clone(),
            labelled: self.labelled,
            waiting: self.waiting.clone(),
            branch: Some(branch),
            pull: Some(pull),
            handled: claim.handled,
            rounds,
            ..Self::default()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::followed::Round;

    const HOUR: Duration = Duration::from_hours(1);
    const NOW: Timestamp = Timestamp::constant(1_000_000, 0);

    #[test]
    fn a_claim_holds_until_it_lapses_and_a_closed_pull_request_needs_a_new_label() {
        let is_free = |until, pull, labelled| {
            Claim { until, ..Claim::default() }.is_free(pull, labelled, NOW)
        };
        for pull in [PullState::None, PullState::Open] {
            assert!(!is_free(NOW + HOUR, pull, 0) && !is_free(NOW + HOUR, pull, 1));
            assert!(is_free(NOW - HOUR, pull, 0));
        }
        assert!(!is_free(NOW - HOUR, PullState::Closed, 0));
        assert!(is_free(NOW + HOUR, PullState::Closed, 1));
        assert!(!Claim { labelled: 2, ..Claim::default() }.is_free(PullState::Closed, 1, NOW));
    }

    #[test]
    fn it_is_written_again_at_half_time_and_for_an_answered_round() {
        let mut issue = Followed::default();
        let last = Claim::of(&issue, &Claim::default(), NOW + HOUR);
        let stands = |issue: &Followed, later| {
            last.covers(&Claim::of(issue, &last, NOW + HOUR + later), HOUR)
        };
        assert!(stands(&issue, HOUR / 3) && !stands(&issue, HOUR / 2));
        issue.handled.insert("comment 1".into());
        issue.rounds = 1;
        issue.round = Some(Round { feedback: Vec::new(), head: None, after: 0 });
        assert!(stands(&issue, Duration::ZERO) && Claim::of(&issue, &last, NOW).handled.is_empty());
        issue.round = None;
        assert!(!stands(&issue, Duration::ZERO));
        assert_eq!(Claim::of(&issue, &last, NOW).handled, issue.handled);
    }
}
