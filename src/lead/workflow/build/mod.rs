//! Carrying out a plan, stage by stage.
//!
//! The tasks of a stage run at the same time and share nothing: each gets a copy of its state and
//! the work as the stage began. Their results then land in the plan's order, so nothing that
//! matters depends on which finished first.

mod assignment;
mod land;
mod replan;
mod task;

use spar_mailbox_schemas::{Address, Mode};

use self::task::{Attempts, Next};
use super::{commit::commit, gate::Gate, panel};
use crate::{
    error::Error,
    inputs::plan::Plan,
    lead::{Flow, Halt, Run, progress::Progress, run::WorktreeId},
    model::{
        git::Commit,
        outcome::RED,
        task::{Gap, TaskState},
    },
};

pub async fn tasks(run: &Run, progress: &mut Progress) -> Flow<()> {
    let plan = read_plan(run, progress)?;
    progress.graph.follow(plan.tasks.clone());
    if !progress.graph.is_filled_in
        && !progress.graph.is_small()
        && progress.graph.tasks.iter().any(|state| state.is_open() && state.is_vague())
    {
        replan::fill_in(run, progress).await?;
    }
    let mut checked = progress.work.files.tree.clone();
    for number in 1.. {
        progress.graph.hand_out_duplications();
        let Some(stage) = progress.graph.stages().into_iter().next() else { break };
        let key = format!("stage/{number}");
        commit(run, progress, &key, "Finish the work in progress").await?;
        // The last stage's checks are the diff gate's. On a red base, only those can be expected to pass.
        if progress.work.files.tree != checked && !run.job.options.allow_failing_base {
            Gate::new(run, progress, Mode::Diff).repair(&format!("{key}/repair")).await?;
            checked = progress.work.files.tree.clone();
        }
        let stage: Vec<_> = stage.into_iter().map(|(at, _)| at).collect();
        let start = progress.work.files.head.clone();
        carry_out(run, progress, &plan, &key, &stage).await?;
        if run.job.review.per_stage && progress.work.files.tree != start.tree {
            panel::after_stage(run, progress, &key, &start).await?;
        }
    }
    report_gaps(progress)
}

fn read_plan(run: &Run, progress: &Progress) -> Flow<Plan> {
    match &progress.work.plan {
        Some(text) => Plan::parse(text)
            .map_err(|flaw| Halt::Stuck(format!("the plan does not parse: {flaw}"))),
        None => Ok(Plan { tasks: vec![run.job.as_task()], ..Plan::default() }),
    }
}

async fn carry_out(
    run: &Run,
    progress: &mut Progress,
    plan: &Plan,
    key: &str,
    stage: &[usize],
) -> Flow<()> {
    let ids: Vec<_> = stage.iter().map(|&at| progress.graph.tasks[at].id()).collect();
    if stage.len() > 1 {
        run.announce(key, &Address::Lead, format!("tasks {} run side by side", ids.join(", ")))
            .await?;
    }
    let is_sequence = stage.len() == 1 || run.job.limits.workers.get() == 1;
    let work_on = async |&at: &usize, number| {
        let seat = if is_sequence { WorktreeId::Main } else { WorktreeId::Slot(number) };
        (at, Attempts::work(run, progress, plan, stage, at, seat).await)
    };
    let mut results = run.side_by_side(stage, work_on).await;
    results.sort_by_key(|(at, _)| *at);

    let start = progress.work.files.head.clone();
    let (mut halt, mut unsettled) = (Ok(()), Vec::new());
    for (at, attempts) in results {
        match attempts {
            Ok(attempts) => unsettled
                .extend(settle(run, progress, &start, at, attempts).await?.map(|next| (at, next))),
            Err(this) => halt = halt.and(Err(this)),
        }
    }
    halt?;
    // From the last, because a split moves the cards after it.
    for (at, next) in unsettled.into_iter().rev() {
        match next {
            Next::Split(gap) => replan::split(run, progress, at, gap).await?,
            Next::PlanIssue(issue) => replan::correct(run, progress, at, issue).await?,
            Next::Done(_) | Next::Redo { .. } | Next::GiveUp(_) => {}
        }
    }
    Ok(())
}

/// Puts a shift's result on the task graph. Returns what comes next, if that needs the implementer.
async fn settle(
    run: &Run,
    progress: &mut Progress,
    start: &Commit,
    at: usize,
    attempts: Attempts,
) -> Flow<Option<Next>> {
    let Attempts { state, next } = attempts;
    let standing = progress.graph.tasks[at].standing.clone();
    progress.graph.tasks[at] = TaskState { standing, ..state };
    match next {
        Next::Done(finished) => land::land(run, progress, start, at, *finished).await?,
        Next::Redo { after, why } => land::defer(run, progress, at, after, why).await?,
        Next::GiveUp(gap) => progress.graph.give_up(at, gap),
        other => return Ok(Some(other)),
    }
    Ok(None)
}

fn report_gaps(progress: &Progress) -> Flow<()> {
    let describe = |(id, gap): (&str, &Gap)| match gap.why.strip_prefix(RED) {
        Some(check) => format!("{RED}task {id}'s {check}"),
        None => format!("task {id} is not done: {}", gap.why),
    };
    let mut gaps: Vec<_> = progress.graph.gaps().map(describe).collect();
    gaps.sort_by_key(|gap| !gap.starts_with(RED));
    match gaps.is_empty() {
        true => Ok(()),
        false if progress.graph.gaps().all(|(_, gap)| gap.is_fault) => {
            Err(Error::failure(gaps.join("\n"))
                .hint("resuming gives each of those tasks fresh tries")
                .into())
        }
        false => Err(Halt::Stuck(gaps.join("\n"))),
    }
}
