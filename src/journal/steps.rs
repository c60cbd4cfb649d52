//! Finished steps, and the results on a base, which runs share.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::{Entry, Journal, from_json, to_json, writer::entry};
use crate::{error::Result, model::step::StepId};

/// In seconds. The world outside a tree changes too.
const BASELINE_LIFE: i64 = 24 * 60 * 60;

impl Journal {
    /// The result of a step, if it was finished with the same input.
    pub fn step<T: DeserializeOwned>(&self, run: &str, id: &StepId) -> Result<Option<T>> {
        let sql = "SELECT result FROM steps WHERE run = ? AND key = ? AND digest = ?";
        self.one(sql, [run, &id.key.to_string(), &id.digest], |row| from_json(row, 0))
    }

    /// A run's steps, in the order in which they finished.
    pub fn step_ids(&self, run: &str) -> Result<Vec<StepId>> {
        self.all("SELECT key, digest FROM steps WHERE run = ? ORDER BY rowid", [run], |row| {
            Ok(StepId { key: row.get::<_, String>(0)?.into(), digest: row.get(1)? })
        })
    }

    pub fn baseline<T: DeserializeOwned>(&self, digest: &str, now: Timestamp) -> Result<Option<T>> {
        let sql = "SELECT result FROM baselines WHERE digest = ? AND second BETWEEN ? AND ?";
        let now = now.as_second();
        self.one(sql, (digest, now - BASELINE_LIFE, now), |row| from_json(row, 0))
    }
}

impl Entry {
    pub(super) fn step(run: &str, id: &StepId, result: &impl Serialize) -> Self {
        entry!(
            "REPLACE INTO steps VALUES (?, ?, ?, ?)",
            run,
            id.key.to_string(),
            id.digest,
            to_json(result)
        )
        .synced()
    }

    pub fn forget_step(run: &str, id: &StepId) -> Self {
        entry!(
            "DELETE FROM steps WHERE run = ? AND key = ? AND digest = ?",
            run,
            id.key.to_string(),
            id.digest
        )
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
