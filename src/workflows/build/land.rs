//! Bringing a finished task onto the branch.

use std::path::{Component, Path};

use spar_mailbox_schemas::{Address, Pointer, TaskOutcome};

use super::{escalation::is_last_try, task::Finished};
use crate::{
    inputs::{plan::Plan, text::headline},
    journal::Done,
    model::{
        git::{Commit, Snapshot, TreeId},
        state::RunState,
        step::StepPath,
        stop::{Flow, StopReason},
        task::{Gap, Task, TaskGraph},
        work::Work,
    },
    workflows::{
        commit::{commit, message::CommitMessage},
        services::Services,
    },
};

/// How many helpers, and how many duplications, one task may report.
const MAX_POINTERS: usize = 20;

/// Merges a task that began at `start`, ticks its boxes and commits it.
pub async fn land(
    cx: &Services,
    run: &mut RunState,
    start: &Commit,
    at: usize,
    Finished { work, outcome, failed }: Finished,
) -> Flow<()> {
    let state = &run.graph.tasks[at];
    let path = StepPath::new("task").join(state.id()).join("land").join(state.tries);
    let completed = run.graph.completed_by(at).map(|whole| &run.graph.tasks[whole].task);
    let merge = async {
        let Some(mut files) = merge(cx, &run.work, start, &work.files).await? else {
            return Ok(Done::quiet(None));
        };
        if files != work.files {
            cx.repo.pin_step(&cx.job.run, &files).await?;
        }
        if let Some(ticked) = tick(cx, &files.tree, completed).await? {
            files.tree = ticked;
            cx.repo.pin_step(&cx.job.run, &files).await?;
        }
        Ok(Done::quiet(Some(files)))
    };
    let Some(files) =
        cx.steps.run(&cx.steps.id(path.clone(), &(&run.work.files, &work.files)), merge).await?
    else {
        return defer(cx, run, at, Vec::new(), "its changes conflict with another task's".into())
            .await;
    };
    let is_ticket = run.work.plan.is_none() && state.task.text == cx.job.as_task().text;
    let message = if is_ticket {
        CommitMessage::of_ticket(cx.job.kind.title(), &outcome.summary)
    } else {
        CommitMessage::of_task(&state.task, &outcome.summary)
    };
    run.work.files = files;
    run.work.reports.extend(work.reports);
    run.work.ignored.extend(work.ignored);
    for (ids, tree) in &failed {
        run.seen.add_tests(ids, tree, false);
    }
    run.account.add(outcome.examples.clone(), outcome.choices.clone());
    run.graph.land(at, outcome);
    commit(cx, run, &path, &message).await
}

impl TaskGraph {
    /// Notes that the task at `at` is on the branch, with what its worker reported.
    pub fn land(&mut self, at: usize, outcome: TaskOutcome) {
        let state = &mut self.tasks[at];
        state.status = Some(outcome.status);
        state.risks = outcome.risks.unwrap_or_default();
        if state.wrote.is_empty() {
            state.risks.push("The lead saw that it changed no file.".into());
        }
        self.helpers.extend(pointers(outcome.helpers));
        self.duplications.extend(pointers(outcome.duplications));
        self.finish(at);
    }
}

/// Sends a task whose work cannot land back to run by itself, after `owners`.
pub async fn defer(
    cx: &Services,
    run: &mut RunState,
    at: usize,
    owners: Vec<String>,
    why: String,
) -> Flow<()> {
    let state = &mut run.graph.tasks[at];
    state.wrote.clear();
    if is_last_try(state.tries, state.part_of.is_some()) {
        state.status = Some(spar_mailbox_schemas::Status::Conflict);
        run.graph.give_up(at, Gap { why: StopReason::Other(why), is_fault: false });
        return Ok(());
    }
    state.advice.push(format!(
        "An earlier try ran beside other tasks, and was put aside because {why}. You start from \
         their finished work."
    ));
    let path = StepPath::new("task").join(state.id()).join("defer").join(state.tries);
    let worker = Address::Worker(state.id().into());
    run.graph.defer(at, owners);
    cx.steps.announce(&path, &worker, format!("will run again by itself: {why}")).await
}

async fn merge(
    cx: &Services,
    onto: &Work,
    start: &Commit,
    theirs: &Snapshot,
) -> Flow<Option<Snapshot>> {
    if onto.files.head == *start {
        return Ok(Some(theirs.clone()));
    }
    let theirs = cx.repo.commit_scratch(theirs, "A task's work").await?;
    let ours = cx.repo.commit_scratch(&onto.files, "The work so far").await?;
    let merged = cx.repo.merge(start, [&ours, &theirs], ["the work", "the task"]).await?;
    Ok(merged.conflicts.is_empty().then(|| onto.files.with_tree(merged.tree)))
}

/// `tree` with `task` ticked, if it has a copy of the user's plan.
async fn tick(cx: &Services, tree: &TreeId, task: Option<&Task>) -> Flow<Option<TreeId>> {
    let Some((path, task)) = cx.job.plan_path().zip(task) else {
        return Ok(None);
    };
    // Text that was not UTF-8 would be damaged by writing it back.
    let text = cx
        .repo
        .raw_file(tree, path)
        .await?
        .filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    let Some(ticked) = text.and_then(|text| Plan::parse(&text).ok()?.tick(&text, task)) else {
        return Ok(None);
    };
    Ok(Some(cx.repo.edit_tree(tree, &[(path.clone(), Some(&ticked))]).await?))
}

/// What a worker reported, as short entries with paths inside the checkout.
fn pointers(reported: Option<Vec<Pointer>>) -> impl Iterator<Item = Pointer> {
    let tidy = |pointer: Pointer| Pointer {
        path: headline(pointer.path.trim_start_matches("./"), 300),
        note: headline(&pointer.note, 300),
    };
    let is_inside = |pointer: &Pointer| {
        !pointer.path.is_empty()
            && Path::new(&pointer.path)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
    };
    reported.into_iter().flatten().map(tidy).filter(is_inside).take(MAX_POINTERS)
}
