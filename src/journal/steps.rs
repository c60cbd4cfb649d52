//! Finished steps, and the results on a base, which runs share.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::{Entry, Journal, from_json, to_json, writer::entry};
use crate::error::Result;

/// In seconds. The world outside a tree changes too.
const BASELINE_LIFE: i64 = 24 * 60 * 60;

impl Journal {
    /// The result of the step `key`, if it was finished with the same input.
    pub fn step<T: DeserializeOwned>(
        &self,
        run: &str,
        key: &str,
        digest: &str,
    ) -> Result<Option<T>> {
        let sql = "SELECT result FROM steps WHERE run = ? AND key = ? AND digest = ?";
        self.one(sql, [run, key, digest], |row| from_json(row, 0))
    }

    /// The key and digest of each of a run's steps, in the order in which they finished.
    pub fn step_ids(&self, run: &str) -> Result<Vec<(String, String)>> {
        self.all("SELECT key, digest FROM steps WHERE run = ? ORDER BY rowid", [run], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    pub fn baseline<T: DeserializeOwned>(&self, digest: &str, now: Timestamp) -> Result<Option<T>> {
        let sql = "SELECT result FROM baselines WHERE digest = ? AND second BETWEEN ? AND ?";
        let now = now.as_second();
        self.one(sql, (digest, now - BASELINE_LIFE, now), |row| from_json(row, 0))
    }
}

impl Entry {
    pub fn step(run: &str, key: &str, digest: &str, result: &impl Serialize) -> Self {
        entry!("REPLACE INTO steps VALUES (?, ?, ?, ?)", run, key, digest, to_json(result)).synced()
    }

    pub fn forget_step(run: &str, key: &str, digest: &str) -> Self {
        entry!("DELETE FROM steps WHERE run = ? AND key = ? AND digest = ?", run, key, digest)
    }

    /// It also clears out those that are too old to be used.
    pub fn baseline(digest: &str, now: Timestamp, result: &impl Serialize) -> [Self; 2] {
        let now = now.as_second();
        [
            entry!("DELETE FROM baselines WHERE second < ?", (now - BASELINE_LIFE)),
            entry!("REPLACE INTO baselines VALUES (?, ?, ?)", digest, now, to_json(result)),
        ]
    }
}
