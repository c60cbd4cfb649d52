//! A clock that stands still while the machine sleeps or spar is frozen, so that no one is blamed for that time.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// Whoever times a program reads the clock this often.
pub(super) const TICK: Duration = Duration::from_millis(500);

static CLOCK: Mutex<Clock> = Mutex::new(Clock { read_at: None, awake: Duration::ZERO });

struct Clock {
    read_at: Option<Instant>,
    awake: Duration,
}

impl Clock {
    fn read(&mut self, now: Instant) -> Duration {
        let gap = self.read_at.replace(now).map(|then| now.saturating_duration_since(then));
        self.awake += gap.unwrap_or_default().min(2 * TICK);
        self.awake
    }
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
        let (mut clock, start) = (Clock { read_at: None, awake: Duration::ZERO }, Instant::now());
        let readings = [0, 400, 900, 3_600_900, 3_601_000]
            .map(|millis| clock.read(start + Duration::from_millis(millis)).as_millis());
        assert_eq!(readings, [0, 400, 900, 1900, 2000]);
    }
}
