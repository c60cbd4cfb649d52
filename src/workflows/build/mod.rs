//! Carrying out a plan, stage by stage.
//!
//! The tasks of a stage run at the same time and share nothing: each gets a copy of its state, its
//! allowance and the work as the stage began. Their results then land in the plan's order, so nothing that
//! matters depends on which finished first.

mod assignment;
mod escalation;
mod graph;
mod land;
pub mod replan;
mod stages;
mod task;

use spar_mailbox_schemas::{Address, Mode};

use self::task::{Attempts, Next};
use super::{
    commit::{UNFINISHED, commit, message::CommitMessage},
    gate::Gate,
    panel,
    parallel::side_by_side,
    services::Services,
};
use crate::{
    error::Error,
    inputs::plan::Plan,
    model::{
        git::Commit,
        job::Job,
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt, StopReason},
        task::TaskState,
    },
    worktrees::WorktreeId,
};

pub async fn tasks(cx: &Services, run: &mut RunState) -> Flow<()> {
    let plan = read_plan(&cx.job, run)?;
    run.graph.follow(plan.tasks.clone());
    if !run.graph.is_filled_in
        && !run.graph.is_small()
        && run.graph.tasks.iter().any(|state| state.is_open() && state.is_vague())
    {
        replan::fill_in(cx, run).await?;
    }
    let mut checked = run.work.files.tree.clone();
    for number in 1.. {
        run.graph.hand_out_duplications();
        let Some(stage) = run.graph.stages().into_iter().next() else { break };
        let path = StepPath::new("stage").join(number);
        commit(cx, run, &path, &CommitMessage::own(UNFINISHED)).await?;
        // The last stage's checks are the diff gate's. On a red base, only those can be expected to pass.
        if run.work.files.tree != checked && !cx.job.options.allow_failing_base {
            Gate::new(cx, run, Mode::Diff).repair(&path.join("repair")).await?;
            checked = run.work.files.tree.clone();
        }
        let stage: Vec<_> = stage.into_iter().map(|(at, _)| at).collect();
        let start = run.work.files.head.clone();
        carry_out(cx, run, &plan, &path, &stage).await?;
        if run.graph.tasks.is_empty() {
            break;
        }
        if cx.job.review.per_stage && run.work.files.tree != start.tree {
            panel::after_stage(cx, run, &path, &start).await?;
        }
    }
    report_gaps(run)
}

pub fn read_plan(job: &Job, run: &RunState) -> Flow<Plan> {
    let Some(text) = &run.work.plan else {
        return Ok(Plan { tasks: vec![job.as_task()], ..Plan::default() });
    };
    let plan = Plan::with_tasks(text);
    plan.map_err(|why| Halt::stuck(format!("the plan does not parse: {why}")))
}

async fn carry_out(
    cx: &Services,
    run: &mut RunState,
    plan: &Plan,
    path: &StepPath,
    stage: &[usize],
) -> Flow<()> {
    let ids: Vec<_> = stage.iter().map(|&at| run.graph.tasks[at].id()).collect();
    if stage.len() > 1 {
        cx.steps
            .announce(path, &Address::Lead, format!("tasks {} run side by side", ids.join(", ")))
            .await?;
    }
    let is_sequence = stage.len() == 1 || cx.job.limits.workers.get() == 1;
    let work_on = async |&at: &usize, number| {
        let worktree = if is_sequence { WorktreeId::Main } else { WorktreeId::Slot(number) };
        let own = cx.clone();
        (Attempts::work(&own, run, plan, stage, at, worktree).await, at, own.allowance)
    };
    let mut results = side_by_side(&cx.job, stage, work_on).await;
    results.sort_by_key(|(_, at, _)| *at);
    for (.., allowance) in &results {
        cx.allowance.join(allowance);
    }

    let start = run.work.files.head.clone();
    let mut halt = Ok(());
    let mut to_replan = Vec::new();
    for (attempts, at, _) in results {
        match attempts {
            Ok(attempts) => to_replan
                .extend(note_attempts(cx, run, &start, at, attempts).await?.map(|next| (at, next))),
            Err(this) => halt = halt.and(Err(this)),
        }
    }
    halt?;
    // From the last, because a split moves the tasks after it.
    for (at, next) in to_replan.into_iter().rev() {
        match next {
            Next::Split(gap) => replan::split(cx, run, at, gap).await?,
            Next::PlanIssue(issue) if run.is_direct(&cx.job) => {
                replan::ask_for_plan(cx, run, issue).await?;
            }
            Next::PlanIssue(issue) => replan::correct(cx, run, at, issue).await?,
            Next::Done(_) | Next::Redo { .. } | Next::GiveUp(_) => {}
        }
    }
    Ok(())
}

/// Puts a task's attempts on the task graph. Returns what comes next, if that needs the implementer.
async fn note_attempts(
    cx: &Services,
    run: &mut RunState,
    start: &Commit,
    at: usize,
    attempts: Attempts,
) -> Flow<Option<Next>> {
    let Attempts { state, next } = attempts;
    let standing = run.graph.tasks[at].standing.clone();
    run.graph.tasks[at] = TaskState { standing, ..state };
    match next {
        Next::Done(finished) => land::land(cx, run, start, at, *finished).await?,
        Next::Redo { after, why } => land::defer(cx, run, at, after, why).await?,
        Next::GiveUp(gap) => run.graph.give_up(at, gap),
        other => return Ok(Some(other)),
    }
    Ok(None)
}

fn report_gaps(run: &RunState) -> Flow<()> {
    let mut red = Vec::new();
    let mut others = Vec::new();
    for (id, gap) in run.graph.gaps() {
        match &gap.why {
            StopReason::ChecksFailed(check) => {
                red.push(StopReason::ChecksFailed(format!("task {id}'s {check}")));
            }
            why => others.push(StopReason::Other(format!("task {id} is not done: {why}"))),
        }
    }
    let Some(reason) =
        red.into_iter().chain(others).reduce(|all, one| all.map(|text| format!("{text}\n{one}")))
    else {
        return Ok(());
    };
    Err(if run.graph.gaps().all(|(_, gap)| gap.is_fault) {
        Error::failure(reason).hint("resuming gives each of those tasks fresh tries").into()
    } else {
        Halt::Stuck(reason)
    })
}
