//! A clock that stands still while the machine sleeps or spar is frozen, so that no one is blamed for that time.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// Whoever times a program reads the clock at least this often, unless it says otherwise with [`nap`].
const TICK: Duration = Duration::from_millis(500);
const LONGEST_NAP: Duration = Duration::from_secs(10);

static CLOCK: Mutex<Clock> = Mutex::new(Clock::NEW);

struct Clock {
    read_at: Option<Instant>,
    /// When the latest nap is over.
    due: Option<Instant>,
    awake: Duration,
}

impl Clock {
    const NEW: Self = Self { read_at: None, due: None, awake: Duration::ZERO };

    fn read(&mut self, now: Instant) -> Duration {
        if let Some(then) = self.read_at.replace(now) {
            let due = self.due.unwrap_or(then).max(then + TICK);
            self.awake += now.min(due + TICK).saturating_duration_since(then);
        }
        self.awake
    }

    fn nap(&mut self, now: Instant, left: Duration) -> Duration {
        let nap = (left / 20).clamp(TICK, LONGEST_NAP).min(left);
        self.due = self.due.max(Some(now + nap));
        nap
    }
}

/// How long to wait before the next reading, with this much `left` until a deadline. So much of a freeze
/// may count as time awake, but hundreds of idle actors that wake at each tick would keep a core busy.
pub(super) fn nap(left: Duration) -> Duration {
    CLOCK.lock().unwrap_or_else(PoisonError::into_inner).nap(Instant::now(), left)
}

/// The time since some moment in the past. It is exact only between two readings that have a
/// [`Launcher::run`](super::Launcher::run) going on from one to the other.
pub fn time_awake() -> Duration {
    CLOCK.lock().unwrap_or_else(PoisonError::into_inner).read(Instant::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_between_readings_counts_as_a_short_one() {
        let mut clock = Clock::NEW;
        let start = Instant::now();
        let readings = [0, 400, 900, 3_600_900, 3_601_000]
            .map(|millis| clock.read(start + Duration::from_millis(millis)).as_millis());
        assert_eq!(readings, [0, 400, 900, 1900, 2000]);
    }

    #[test]
    fn a_nap_counts_in_full_and_a_freeze_hardly_more() {
        let mut clock = Clock::NEW;
        let start = Instant::now();
        let seconds = Duration::from_secs;
        clock.read(start);
        assert_eq!(clock.nap(start, seconds(100)), seconds(5));
        assert_eq!(clock.read(start + seconds(5)), seconds(5));
        assert_eq!(clock.nap(start + seconds(5), Duration::MAX), LONGEST_NAP);
        assert_eq!(clock.read(start + seconds(3600)), seconds(5) + LONGEST_NAP + TICK);
        assert_eq!([TICK / 5, seconds(2)].map(|left| clock.nap(start, left)), [TICK / 5, TICK]);
    }
}
