//! What is to be done: a ticket, a plan's tasks, and where each of those stands.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use spar_actors::turn::Tier;
use spar_mailbox_schemas::{Pointer, Status};

use super::{
    results::{FirstRun, TestResults},
    stop::StopReason,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    pub title: String,
    pub text: String,
    /// The address of the GitHub issue that it came from.
    pub issue: Option<String>,
    #[serde(default)]
    pub origin: Origin,
    /// Where its links to local files start from. Only the user's own text has one.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

/// Where a ticket or a change comes from, which decides how far it is trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user's own file. Only this can permit a change to a protected path.
    LocalFile,
    /// Other text of the user's, or that of someone who can push to the project.
    #[default]
    Trusted,
    /// Anyone else.
    Stranger,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub title: String,
    /// Counts from 1.
    pub line: usize,
    /// Its whole section of the plan.
    pub text: String,
    pub mark: Mark,
    /// Paths, globs, or folders that end in `/`. `None` if the plan does not say.
    pub files: Option<Vec<String>>,
    /// The ids of the tasks that must come first. `None` if the plan does not say.
    pub needs: Option<Vec<String>>,
    /// Commands that must pass when it is done.
    pub acceptance: Vec<String>,
    pub commit_message: Option<String>,
    /// Where the blank of each of its unticked boxes is in the plan.
    pub boxes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    #[default]
    Open,
    Ticked,
    /// Such as `[~]`: neither done nor to be done.
    Other(char),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskGraph {
    #[serde(rename = "cards")]
    pub tasks: Vec<TaskState>,
    pub helpers: Vec<Pointer>,
    /// Reported, and not yet handed to a task.
    pub duplications: Vec<Pointer>,
    /// Whether the implementer has been asked for what the plan leaves out.
    pub is_filled_in: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskState {
    pub task: Task,
    /// The id of the task that this was split from.
    pub part_of: Option<String>,
    pub standing: Standing,
    pub status: Option<Status>,
    pub tries: u32,
    pub tier: Tier,
    /// Tasks that it must follow although it does not need them.
    pub after: Vec<String>,
    pub is_solitary: bool,
    /// What its next worker is told.
    pub advice: Vec<String>,
    pub duplications: Vec<Pointer>,
    pub risks: Vec<String>,
    /// The files that it changed.
    pub wrote: Vec<String>,
    /// What its new tests did without its other changes, if that was tried.
    pub first_run: Option<FirstRun>,
    /// What failed and then passed in its acceptance commands.
    #[serde(default)]
    pub flaky: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    /// Its parts stand in for it.
    Split,
    Done,
    /// The plan's own mark keeps it from running.
    Marked,
    GivenUp(Gap),
    /// It needs this task, which was given up.
    Stranded(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub why: StopReason,
    /// Whether the agent broke down, rather than the work.
    pub is_fault: bool,
}

impl TaskState {
    /// `now` are the results of the tests on the work as it is.
    pub fn tests_failed_first(&self, now: Option<&TestResults>) -> Option<bool> {
        self.first_run.as_ref()?.failed_first(now?)
    }
}
