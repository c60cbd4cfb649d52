//! What the critic and the user are told about the tasks.

use spar_mailbox_schemas::Status;

use crate::{
    inputs::plan::footprint::owns,
    model::{
        outcome::{TaskResult, TaskStatus},
        results::TestResults,
        task::{Mark, Standing, TaskGraph, TaskState},
    },
};

impl TaskState {
    fn gap(&self) -> Option<String> {
        match (&self.standing, self.task.mark) {
            (Standing::GivenUp(gap), _) => Some(gap.why.to_string()),
            (Standing::Stranded(need), _) => Some(format!("it needs task {need}")),
            (Standing::Marked, Mark::Other(mark)) => Some(format!("the plan marks it [{mark}]")),
            _ => None,
        }
    }
}

impl TaskGraph {
    /// What the critic should know about how the work was done.
    pub fn facts(&self, now: Option<&TestResults>) -> Vec<String> {
        let of_task = |state: &TaskState| {
            let id = state.id();
            let outside: Vec<_> = state
                .wrote
                .iter()
                .filter(|path| state.task.files.is_some() && !owns(&state.task, path))
                .cloned()
                .collect();
            let outside = (!outside.is_empty()).then(|| {
                format!("Task {id} changed files that it did not list: {}.", outside.join(", "))
            });
            let first = state.tests_failed_first(now).map(|failed| {
                format!(
                    "Task {id}'s new tests {} without its other changes.",
                    if failed { "failed" } else { "already passed" }
                )
            });
            let unrun = (state.standing == Standing::Marked).then(|| {
                format!("Task {id} is marked in the plan, and is no part of this change.")
            });
            let risks = state
                .risks
                .iter()
                .map(|risk| format!("There is a concern about task {id}: {risk}"));
            [outside, first, unrun].into_iter().flatten().chain(risks).collect::<Vec<_>>()
        };
        let left = self
            .duplications
            .iter()
            .map(|left| format!("A duplication remains in {}: {}", left.path, left.note));
        self.tasks.iter().flat_map(of_task).chain(left).collect()
    }

    /// `now` are the results of the tests on the work as it is.
    pub fn results(&self, now: Option<&TestResults>) -> Vec<TaskResult> {
        let result = |state: &TaskState| TaskResult {
            id: state.id().into(),
            title: state.task.title.clone(),
            status: match (&state.standing, state.status) {
                (Standing::Marked | Standing::Stranded(_), _) => TaskStatus::Skipped,
                (Standing::Done, Some(status)) => TaskStatus::Reported(status),
                // A worker's "done" counts only once its work has landed.
                (Standing::GivenUp(_) | Standing::Split, Some(status)) if status.is_done() => {
                    TaskStatus::Reported(Status::Failed)
                }
                (_, Some(status)) if !status.is_done() => TaskStatus::Reported(status),
                _ => TaskStatus::Pending,
            },
            gap: state.gap(),
            tries: state.tries,
            tests_failed_first: state.tests_failed_first(now),
            risks: state.risks.clone(),
        };
        self.tasks.iter().map(result).collect()
    }
}
