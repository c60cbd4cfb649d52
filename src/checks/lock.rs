//! Keeps a repository's checks apart when they must be, across all of spar's processes.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::{
    error::{Context, Error, Result},
    files,
};

/// Enough for a queue of slow suites. Only a suspended lead holds the lock for longer.
const WAIT_LIMIT: Duration = Duration::from_hours(12);
/// How long checks take turns after one has failed beside another.
const SERIAL_FOR: Duration = Duration::from_hours(24);
const POLL: Duration = Duration::from_millis(20);

/// Held while a check runs.
pub struct CheckLock {
    _file: File,
    /// Holds the id of the check that started last.
    latest: PathBuf,
    id: String,
    overlapped_at_start: bool,
}

impl CheckLock {
    /// `folder` is the repository's. With `alone`, no other check runs until this is dropped.
    pub async fn take(folder: &Path, alone: bool) -> Result<Self> {
        let deadline = Instant::now() + WAIT_LIMIT;
        // Whoever waits holds this, so that checks that come later cannot starve it.
        let queue = files::private_file(&folder.join("checks-queue.lock"))?;
        wait(deadline, || queue.try_lock()).await?;
        let file = files::private_file(&folder.join("checks.lock"))?;
        let mut overlapped_at_start = false;
        if alone || is_serial(folder) {
            wait(deadline, || file.try_lock()).await?;
        } else {
            overlapped_at_start = file.try_lock().is_err();
            file.unlock().cannot("release the checks' lock")?;
            wait(deadline, || file.try_lock_shared()).await?;
        }
        let latest = folder.join("checks-latest");
        let id = Uuid::new_v4().to_string();
        fs::write(&latest, &id).cannot_at("write", &latest)?;
        Ok(Self { _file: file, latest, id, overlapped_at_start })
    }

    /// Whether another check has run at any time since this was taken.
    pub fn overlapped(&self) -> bool {
        self.overlapped_at_start || fs::read_to_string(&self.latest).is_ok_and(|id| id != self.id)
    }
}

/// Has every check of the repository run alone from now on.
pub fn serialise(folder: &Path) -> Result<()> {
    let marker = marker(folder);
    fs::write(&marker, "Checks run one at a time while this file is new.\n")
        .cannot_at("write", &marker)
}

fn is_serial(folder: &Path) -> bool {
    let written = marker(folder).metadata().and_then(|file| file.modified());
    written.is_ok_and(|time| time.elapsed().unwrap_or_default() < SERIAL_FOR)
}

fn marker(folder: &Path) -> PathBuf {
    folder.join("checks-in-turn")
}

async fn wait(deadline: Instant, lock: impl Fn() -> Result<(), TryLockError>) -> Result<()> {
    loop {
        match lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(POLL).await,
            Err(TryLockError::WouldBlock) => {
                return Err(Error::failure("another run's check has not ended in 12 hours")
                    .hint("another spar process may be suspended; continue it or end it"));
            }
            taken => return taken.cannot("take the checks' lock"),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn checks_share_the_lock_until_they_are_told_to_take_turns() {
        let folder = tempfile::tempdir().unwrap();
        let take = |alone| CheckLock::take(folder.path(), alone).now_or_never().map(Result::unwrap);
        let first = take(false).unwrap();
        assert!(!first.overlapped() && take(true).is_none());
        let second = take(false).unwrap();
        assert!(first.overlapped() && second.overlapped());
        drop((first, second));

        serialise(folder.path()).unwrap();
        let only = take(false).unwrap();
        assert!(take(false).is_none() && !only.overlapped());
    }
}
