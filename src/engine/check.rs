//! The step that keeps a result of the checks.
//!
//! Each has a place of its own in the workflow, even where two are about one tree. So those that
//! finished turns were built on can stand, while the later ones are forgotten and run again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    error::Result,
    journal::{Entry, Journal},
};

#[derive(Serialize, Deserialize)]
pub struct CheckStep<T> {
    pub value: T,
    /// What it spent of the check budget.
    pub took: Duration,
    /// How often the checks had been changed by then.
    pub reloads: u32,
    /// What failed, for a replay to compare.
    pub failure: Option<String>,
    /// Whether only other files or other checks can undo it.
    pub is_final: bool,
}

/// Forgets the results that no finished turn has followed, since a person may have mended their cause.
pub fn forget_last_checks(
    journal: &Journal,
    run: &str,
    segment: u32,
    is_reload: bool,
) -> Result<Vec<Entry>> {
    let steps = journal.step_ids(run)?;
    let last = steps.iter().rev().take_while(|id| !id.is_turn());
    let mut entries = Vec::new();
    for id in last.filter(|id| id.is_check() && id.key.segment == Some(segment)) {
        let step: Option<serde_json::Value> = journal.step(run, id)?;
        if is_reload || step.is_none_or(|step| step["is_final"] != true) {
            entries.push(Entry::forget_step(run, id));
        }
    }
    Ok(entries)
}
