//! Finished steps, and the checks that have passed in any run.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::{Entry, Journal, from_json, to_json, writer::entry};
use crate::error::Result;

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

    /// How long a check took when it passed.
    pub fn passed_check(&self, digest: &str) -> Result<Option<Duration>> {
        let sql = "SELECT millis FROM passed_checks WHERE digest = ?";
        self.one(sql, [digest], |row| Ok(Duration::from_millis(row.get::<_, u32>(0)?.into())))
    }
}

impl Entry {
    pub fn step(run: &str, key: &str, digest: &str, result: &impl Serialize) -> Self {
        entry!("REPLACE INTO steps VALUES (?, ?, ?, ?)", run, key, digest, to_json(result)).synced()
    }

    pub fn forget_step(run: &str, key: &str, digest: &str) -> Self {
        entry!("DELETE FROM steps WHERE run = ? AND key = ? AND digest = ?", run, key, digest)
    }

    pub fn passed_check(digest: &str, took: Duration) -> Self {
        let millis = u32::try_from(took.as_millis()).unwrap_or(u32::MAX);
        entry!("REPLACE INTO passed_checks VALUES (?, ?)", digest, millis)
    }
}
