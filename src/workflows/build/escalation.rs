//! The one response to each way in which a worker's try can end. Every retry changes something.

use spar_actors::turn::Tier;
use spar_mailbox_schemas::Status;

/// For a task of the plan. Each part of a split task gets one.
const TRIES: u32 = 3;

/// How one try ended, once the lead has checked it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Reported(Status),
    /// Done, with a concern that the worker calls blocking.
    Concerned,
    /// It said done, and its acceptance command fails.
    Red,
    /// It died, stalled or never gave a valid reply.
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Accept,
    /// Try again, with the implementer's advice.
    Advise,
    /// Try again on this tier, with what went wrong.
    Retry(Tier),
    /// Try again with no other task running.
    RedoAlone,
    CorrectPlan,
    Split,
    /// Leave it to the user.
    GiveUp,
}

/// Where a task stands on its ladder.
#[derive(Clone, Copy)]
pub struct LastTry {
    /// Including the one that has just ended.
    pub tries: u32,
    pub tier: Tier,
    pub is_part: bool,
    pub ran_alone: bool,
}

pub fn is_last_try(tries: u32, is_part: bool) -> bool {
    tries >= if is_part { 1 } else { TRIES }
}

pub fn respond(ended: Ended, last: LastTry) -> Response {
    let is_last = is_last_try(last.tries, last.is_part);
    let stronger = if last.tier == Tier::Fast { Tier::Standard } else { Tier::Strong };
    match ended {
        Ended::Reported(Status::Done | Status::DoneWithConcerns) => Response::Accept,
        // The critic and the user are told of the concern.
        Ended::Concerned if is_last => Response::Accept,
        Ended::Red | Ended::Reported(Status::PlanIssue) if is_last => Response::GiveUp,
        _ if is_last && last.is_part => Response::GiveUp,
        _ if is_last => Response::Split,
        Ended::Reported(Status::PlanIssue) => Response::CorrectPlan,
        Ended::Reported(Status::Conflict) if !last.ran_alone => Response::RedoAlone,
        Ended::Concerned | Ended::Reported(Status::NeedsContext) => Response::Advise,
        Ended::Red | Ended::Fault if last.tries == 1 => Response::Retry(last.tier),
        Ended::Reported(_) if last.tries == 1 || last.tier == Tier::Strong => Response::Advise,
        _ => Response::Retry(stronger),
    }
}

/// Whether the next try builds on this one's edits.
pub fn keeps_edits(ended: Ended) -> bool {
    matches!(
        ended,
        Ended::Concerned | Ended::Red | Ended::Reported(Status::Partial | Status::NeedsContext)
    )
}

pub fn is_blocking(risk: &str) -> bool {
    risk.trim_start().get(..9).is_some_and(|start| start.eq_ignore_ascii_case("blocking:"))
}

#[cfg(test)]
mod tests {
    use super::{Response::*, *};

    fn ladder(ended: Ended, tier: Tier) -> [Response; 3] {
        [1, 2, 3].map(|tries| {
            respond(ended, LastTry { tries, tier, is_part: false, ran_alone: tries > 1 })
        })
    }

    #[test]
    fn each_ending_has_its_ladder() {
        let said = |status| ladder(Ended::Reported(status), Tier::Fast);
        for status in [Status::Blocked, Status::Partial, Status::Failed] {
            assert_eq!(said(status), [Advise, Retry(Tier::Standard), Split]);
        }
        assert_eq!(ladder(Ended::Reported(Status::Blocked), Tier::Strong), [Advise, Advise, Split]);
        assert_eq!(said(Status::NeedsContext), [Advise, Advise, Split]);
        assert_eq!(said(Status::Conflict), [RedoAlone, Retry(Tier::Standard), Split]);
        assert_eq!(said(Status::PlanIssue), [CorrectPlan, CorrectPlan, GiveUp]);
        assert_eq!(ladder(Ended::Concerned, Tier::Fast), [Advise, Advise, Accept]);
        assert_eq!(
            ladder(Ended::Red, Tier::Standard),
            [Retry(Tier::Standard), Retry(Tier::Strong), GiveUp]
        );
        assert_eq!(
            ladder(Ended::Fault, Tier::Fast),
            [Retry(Tier::Fast), Retry(Tier::Standard), Split]
        );
        assert_eq!(
            respond(
                Ended::Fault,
                LastTry { tries: 1, tier: Tier::Fast, is_part: true, ran_alone: true }
            ),
            GiveUp
        );
    }
}
