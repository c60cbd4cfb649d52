//! The step that keeps a result of the checks.
//!
//! Each has a place of its own in the workflow, even where two are about one tree. So those that
//! finished turns were built on can stand, while the later ones are forgotten and run again.

use std::time::Duration;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{Done, Run, replay::is_turn};
use crate::{digest::digest, error::Result, journal::Entry, lead::Flow};

#[derive(Serialize, Deserialize)]
pub struct CheckStep<T> {
    pub value: T,
    /// What it spent of the check budget.
    pub took: Duration,
    /// How often the checks had been changed by then; `None` for a result of an older workflow.
    pub reloads: Option<u32>,
    /// What failed, for a replay to compare.
    pub failure: Option<String>,
    /// Whether only other files or other checks can undo it.
    pub is_final: bool,
}

impl Run {
    /// How long this segment's checks have run.
    pub(in crate::lead) fn check_time(&self) -> Duration {
        self.check_times.borrow().values().sum()
    }

    /// `input` leaves out the commands, because a result outlives a change to those.
    pub(in crate::lead) async fn check_step<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        input: &impl Serialize,
        work: impl Future<Output = Flow<CheckStep<T>>>,
    ) -> Flow<CheckStep<T>> {
        let id = self.step_id(&format!("checks/{key}"), input);
        let step = self.step(&id, async { work.await.map(Done::quiet) }).await?;
        self.check_times.borrow_mut().insert(digest(&id), step.took);
        Ok(step)
    }

    /// Forgets the results that no finished turn has followed, since a person may have mended their cause.
    pub(in crate::lead) fn forget_last_checks(&self, is_reload: bool) -> Result<Vec<Entry>> {
        let steps = self.journal.step_ids(&self.job.run)?;
        let checks = self.step_id("checks/", &()).key;
        let last = steps.iter().rev().take_while(|(key, _)| !is_turn(key));
        let mut entries = Vec::new();
        for (key, digest) in last.filter(|(key, _)| key.starts_with(&checks)) {
            let step: Option<CheckStep<IgnoredAny>> =
                self.journal.step(&self.job.run, key, digest)?;
            if is_reload || step.is_none_or(|step| !step.is_final) {
                entries.push(Entry::forget_step(&self.job.run, key, digest));
            }
        }
        Ok(entries)
    }
}
