//! Getting reported duplications removed.

use crate::{
    inputs::plan::footprint::owns,
    model::task::{Task, TaskGraph, TaskState},
};

/// The id of the task that removes the duplications that no other task owned.
pub const CLOSING: &str = "closing";

impl TaskGraph {
    /// Hands each pending duplication to the next task that owns its file. When no task is left,
    /// the rest become a closing task.
    pub fn hand_out_duplications(&mut self) {
        if self.duplications.is_empty() {
            return;
        }
        let order: Vec<_> = self.stages().concat().into_iter().map(|(at, _)| at).collect();
        for duplication in std::mem::take(&mut self.duplications) {
            match order.iter().find(|&&at| owns(&self.tasks[at].task, &duplication.path)) {
                Some(&at) => self.tasks[at].duplications.push(duplication),
                None => self.duplications.push(duplication),
            }
        }
        if order.is_empty() && self.state(CLOSING).is_none() && !self.has_given_up() {
            let task = Task {
                id: CLOSING.into(),
                title: "Remove duplicated code".into(),
                text:
                    "Remove the duplication that earlier tasks reported, and change no behaviour."
                        .into(),
                files: Some(
                    self.duplications.iter().map(|duplication| duplication.path.clone()).collect(),
                ),
                needs: Some(Vec::new()),
                ..Task::default()
            };
            self.tasks.push(TaskState {
                duplications: std::mem::take(&mut self.duplications),
                ..TaskState::new(task)
            });
        }
    }
}
