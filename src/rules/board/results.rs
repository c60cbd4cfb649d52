//! What the critic and the user are told about the tasks.

use spar_mailbox_schemas::Status;

use super::{Board, Card, Standing};
use crate::{
    inputs::plan::Mark,
    journal::outcome::{TaskResult, TaskStatus},
    rules::footprint::owns,
};

impl Card {
    fn gap(&self) -> Option<String> {
        match (&self.standing, self.task.mark) {
            (Standing::GivenUp(gap), _) => Some(gap.why.clone()),
            (Standing::Stranded(need), _) => Some(format!("it needs task {need}")),
            (Standing::Marked, Mark::Other(mark)) => Some(format!("the plan marks it [{mark}]")),
            _ => None,
        }
    }
}

impl Board {
    /// What the critic should know about how the work was done.
    pub fn facts(&self) -> Vec<String> {
        let of_card = |card: &Card| {
            let id = card.id();
            let outside: Vec<_> = card
                .wrote
                .iter()
                .filter(|path| card.task.files.is_some() && !owns(&card.task, path))
                .cloned()
                .collect();
            let outside = (!outside.is_empty()).then(|| {
                format!("Task {id} changed files that it did not list: {}.", outside.join(", "))
            });
            let first = card.tests_failed_first.map(|failed| {
                format!(
                    "Task {id}'s tests {} without its other changes.",
                    if failed { "failed" } else { "already passed" }
                )
            });
            let unrun = (card.standing == Standing::Marked).then(|| {
                format!("Task {id} is marked in the plan, and is no part of this change.")
            });
            let risks =
                card.risks.iter().map(|risk| format!("There is a concern about task {id}: {risk}"));
            [outside, first, unrun].into_iter().flatten().chain(risks).collect::<Vec<_>>()
        };
        let left = self
            .duplications
            .iter()
            .map(|left| format!("A duplication remains in {}: {}", left.path, left.note));
        self.cards.iter().flat_map(of_card).chain(left).collect()
    }

    pub fn results(&self) -> Vec<TaskResult> {
        let result = |card: &Card| TaskResult {
            id: card.id().into(),
            title: card.task.title.clone(),
            status: match (&card.standing, card.status) {
                (Standing::Marked | Standing::Stranded(_), _) => TaskStatus::Skipped,
                (Standing::Done, Some(status)) => TaskStatus::Reported(status),
                // A worker's "done" counts only once its work has landed.
                (Standing::GivenUp(_) | Standing::Split, Some(status)) if status.is_done() => {
                    TaskStatus::Reported(Status::Failed)
                }
                (_, Some(status)) if !status.is_done() => TaskStatus::Reported(status),
                _ => TaskStatus::Pending,
            },
            gap: card.gap(),
            tries: card.tries,
            tests_failed_first: card.tests_failed_first,
            risks: card.risks.clone(),
        };
        self.cards.iter().map(result).collect()
    }
}
