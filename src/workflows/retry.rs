//! What to do about a failed turn. A retry has to change something, and each kind has a bound.

use std::time::Duration;

use jiff::Timestamp;
use spar_actors::turn::Failure;

const FIRST_PAUSE: Duration = Duration::from_secs(5);
/// With no stated reset the waits add up to about eight hours, which outlasts a five-hour window.
const LIMIT_WAITS: u32 = 24;
const LONGEST_PAUSE: Duration = Duration::from_mins(30);
/// The waits add up to about five minutes.
const OVERLOAD_WAITS: u32 = 6;
/// A weekly limit lifts within this.
const LONGEST_WAIT: Duration = Duration::from_hours(8 * 24);

/// A usage limit that lasts this long is worth another agent. So is one with no stated end, after these waits.
const LONG_LIMIT: Duration = Duration::from_mins(10);
const WAITS_BEFORE_FALLBACK: u32 = 2;
/// A turn that reaches its share of a cap goes on with a share of the rest, this often.
const SHARES: u32 = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Ask the same actor again, with the reason.
    Reask,
    /// Ask again at once: a fallback is there, another share of the cost cap, or a remark.
    GoOn,
    WaitUntil(Timestamp),
    /// Replace whoever failed.
    Replace,
}

/// What has been tried for one request to one actor.
#[derive(Default)]
pub struct Tries {
    reasks: u8,
    limit_waits: u32,
    overload_waits: u32,
    shares: u32,
}

impl Tries {
    pub fn takes_another_share(&mut self) -> bool {
        self.shares += 1;
        self.shares <= SHARES
    }

    /// Until when an agent that has had this `failure` is better done without. Ask before [`remedy`](Self::remedy).
    pub fn absence(&self, failure: &Failure, failed_at: Timestamp) -> Option<Timestamp> {
        let after = |wait: Duration| failed_at.checked_add(wait).ok();
        match failure {
            _ if failure.is_out_of_credit() => Some(Timestamp::MAX),
            _ if self.limit_waits >= LIMIT_WAITS => None,
            Failure::Limited { until: Some(until), .. } if Some(*until) >= after(LONG_LIMIT) => {
                Some(*until).min(after(LONGEST_WAIT))
            }
            Failure::Limited { .. } if self.limit_waits >= WAITS_BEFORE_FALLBACK => {
                after(LONG_LIMIT)
            }
            _ => None,
        }
    }

    /// `failed_at` is when the turn failed, so that a wait ends at the same time after a restart.
    pub fn remedy(&mut self, failure: &Failure, failed_at: Timestamp, reasks: u8) -> Remedy {
        let after = |wait: Duration| failed_at.checked_add(wait).unwrap_or(failed_at);
        let back_off = |waits: &mut u32| {
            *waits += 1;
            after(LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow(*waits - 1)))
        };
        match failure {
            Failure::Malformed { .. } if self.reasks < reasks => {
                self.reasks += 1;
                Remedy::Reask
            }
            Failure::Limited { until, .. } if self.limit_waits < LIMIT_WAITS => {
                let unstated = back_off(&mut self.limit_waits);
                // A reset that is already past would have us ask again in a tight loop.
                let stated = until.filter(|&until| until > failed_at || self.limit_waits == 1);
                Remedy::WaitUntil(stated.unwrap_or(unstated).min(after(LONGEST_WAIT)))
            }
            Failure::Overloaded(_) if self.overload_waits < OVERLOAD_WAITS => {
                Remedy::WaitUntil(back_off(&mut self.overload_waits))
            }
            _ => Remedy::Replace,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of each wait, until the remedy is no longer to wait.
    fn waits(failure: &Failure) -> Vec<i64> {
        let mut tries = Tries::default();
        std::iter::from_fn(|| match tries.remedy(failure, Timestamp::UNIX_EPOCH, 1) {
            Remedy::WaitUntil(until) => Some(until.as_second()),
            _ => None,
        })
        .collect()
    }

    fn limited(second: Option<i64>) -> Failure {
        Failure::Limited {
            until: second.map(|s| Timestamp::from_second(s).unwrap()),
            detail: String::new(),
        }
    }

    #[test]
    fn every_wait_has_a_bound() {
        assert_eq!(waits(&Failure::Overloaded(String::new())), [5, 10, 20, 40, 80, 160]);
        assert_eq!(waits(&limited(None)).iter().sum::<i64>(), 29_555);
        assert_eq!(waits(&limited(Some(90)))[0], 90);
        assert_eq!(waits(&limited(Some(-1)))[..3], [-1, 10, 20]);
        assert_eq!(waits(&limited(Some(99_999_999)))[0], 8 * 24 * 3600);
    }

    #[test]
    fn reasks_run_out() {
        let mut tries = Tries::default();
        let failure = Failure::Malformed { raw: String::new(), why: String::new() };
        let remedies = [(); 2].map(|()| tries.remedy(&failure, Timestamp::UNIX_EPOCH, 1));
        assert_eq!(remedies, [Remedy::Reask, Remedy::Replace]);
    }
}
