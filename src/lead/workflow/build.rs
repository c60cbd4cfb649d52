//! Carrying out the tasks: a fresh worker for each, and a commit after it.

use spar_mailbox_schemas::{Address, Budget, Scope, TaskAssignment};

use crate::{
    inputs::plan::{Plan, Task},
    journal::outcome::{TaskResult, TaskStatus},
    lead::{
        Flow, Halt, Run,
        progress::{Progress, TaskState},
        run::{Ask, Reach},
    },
};

pub async fn tasks(run: &Run, progress: &mut Progress) -> Flow<()> {
    let mut tasks = match &progress.work.plan {
        Some(text) => {
            Plan::parse(text)
                .map_err(|flaw| Halt::Stuck(format!("the plan does not parse: {flaw}")))?
                .tasks
        }
        None => {
            let title = run.job.ticket.title.clone();
            vec![Task {
                id: "1".into(),
                text: format!("Do all that the ticket in the brief asks: {title}"),
                title,
                ..Task::default()
            }]
        }
    };
    let earlier = std::mem::take(&mut progress.tasks);
    for task in &tasks {
        let result = TaskResult {
            id: task.id.clone(),
            title: task.title.clone(),
            status: TaskStatus::Pending,
            risks: Vec::new(),
        };
        let known = earlier.iter().find(|state| state.text == task.text).cloned();
        progress.tasks.push(known.unwrap_or(TaskState { text: task.text.clone(), result }));
    }
    loop {
        let is_done = |id: &String| {
            progress
                .tasks
                .iter()
                .any(|state| state.result.id == *id && state.result.status.is_done())
        };
        let Some(at) = tasks
            .iter()
            .position(|task| !is_done(&task.id) && task.needs.iter().flatten().all(is_done))
        else {
            return Ok(());
        };
        let task = &mut tasks[at];
        let key = format!("task/{}", task.id);
        let request = TaskAssignment {
            task: task.id.clone(),
            objective: task.text.clone(),
            scope: Scope {
                write: task.files.clone().unwrap_or_default(),
                forbidden: run.job.protection.protected.clone(),
            },
            context_refs: Vec::new(),
            acceptance: run.job.check_commands(),
            budget: Budget {
                timeout: run.job.limits.turn_timeout.into(),
                turns: None,
                tools: None,
            },
        };
        let ask = Ask::new(run, progress, Address::Worker(task.id.clone()), Reach::Files);
        let (outcome, work) = run.ask(&key, ask, request).await?;
        progress.work = work;
        progress.tasks[at].result.status = TaskStatus::Reported(outcome.status);
        progress.tasks[at].result.risks = outcome.risks.unwrap_or_default();
        if !outcome.status.is_done() {
            return Err(Halt::Stuck(format!(
                "task {} ended as {}: {}",
                task.id, outcome.status, outcome.summary
            )));
        }
        run.commit(&key, &mut progress.work, &task.title).await?;
    }
}
