//! What a plan holds that is no task, and that a user may have expected to be one.

use serde::Serialize;

use crate::inputs::text::headline;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    pub line: usize,
    pub title: String,
    pub reason: Reason,
    pub open_boxes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    OutOfScope,
    /// For the whole plan, which the critic has.
    Criteria,
    /// A task that counts as done, though nothing but its criteria says so.
    CriteriaTicked,
    Background,
    ForAPerson,
    /// A dependency on a task in another file, or another list of tasks.
    Elsewhere,
}

impl LeftOut {
    pub fn new(line: usize, title: &str, reason: Reason) -> Self {
        Self { line, title: headline(title, 80), reason, open_boxes: 0 }
    }
}
