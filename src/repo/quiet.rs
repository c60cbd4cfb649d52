//! Leaving out a scan of a worktree that was scanned a moment ago, if nothing has run since.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// Too short for a person to have been at work.
const MOMENT: Duration = Duration::from_secs(1);

/// Shared by all the runs of a lead.
#[derive(Clone, Default)]
pub struct Quiet(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    writers: usize,
    /// When the last writer ended.
    since: Option<Instant>,
    /// When each worktree's last scan began.
    scanned: HashMap<PathBuf, Instant>,
}

/// Held while anything but spar's own git may write to a worktree.
#[must_use]
pub struct Writing(Quiet);

impl Quiet {
    pub fn writing(&self) -> Writing {
        self.state().writers += 1;
        Writing(self.clone())
    }

    pub fn note_scan(&self, worktree: &Path, began: Instant) {
        let mut state = self.state();
        state.scanned.retain(|_, began| began.elapsed() < MOMENT);
        state.scanned.insert(worktree.into(), began);
    }

    pub fn is_fresh(&self, worktree: &Path) -> bool {
        let state = self.state();
        let is_fresh = |began: &Instant| began.elapsed() < MOMENT && Some(*began) > state.since;
        state.writers == 0 && state.scanned.get(worktree).is_some_and(is_fresh)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        let mut state = self.0.state();
        (state.writers, state.since) = (state.writers - 1, Some(Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_that_overlaps_a_writer_or_precedes_one_is_not_fresh() {
        let (quiet, path) = (Quiet::default(), Path::new("work"));
        let writing = quiet.writing();
        quiet.note_scan(path, Instant::now());
        assert!(!quiet.is_fresh(path));
        drop(writing);
        assert!(!quiet.is_fresh(path));
        // Ahead of the clock, so that a slow machine cannot age it.
        quiet.note_scan(path, Instant::now() + Duration::from_secs(60));
        assert!(quiet.is_fresh(path) && !quiet.is_fresh(Path::new("check")));
    }
}
