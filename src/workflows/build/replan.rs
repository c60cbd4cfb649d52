//! What a build asks of the implementer: advice, missing details, a split, or a corrected plan.

use spar_mailbox_schemas::{Address, Cause, ContextRequest, Mode, roles::Implementer};

use crate::{
    inputs::{plan::Plan, text::headline},
    model::{
        finding::lead_finding,
        state::RunState,
        step::StepPath,
        stop::{Flow, StopReason},
        task::{Gap, Task, TaskGraph, TaskState},
    },
    team::{TurnContext, WriteScope},
    workflows::{ask::ask, gate::Gate, services::Services},
};

pub const PARTS: std::ops::RangeInclusive<usize> = 2..=5;
const FORM: &str =
    "### Task ID: Title\n**Files:** `path`, `path`\n**Depends on:** Task ID, or None";

/// The implementer's answer, or else what it says that the user must be asked.
pub async fn consult(
    cx: &Services,
    run: &RunState,
    path: &StepPath,
    task: &str,
    question: &str,
) -> Flow<Result<String, String>> {
    let context = TurnContext::writer(&cx.job, run, WriteScope::Nothing);
    let request = ContextRequest { task: task.into(), question: question.into() };
    let (outcome, _) = ask(cx, &path.join("context"), &Implementer, context, request).await?;
    Ok(if outcome.status.is_done() { Ok(outcome.summary) } else { Err(outcome.summary) })
}

pub fn tasks_in(answer: Result<String, String>) -> Vec<Task> {
    answer.ok().and_then(|text| Plan::parse(&text).ok()).unwrap_or_default().tasks
}

/// One turn for all the files and dependencies that the plan leaves out.
pub async fn fill_in(cx: &Services, run: &mut RunState) -> Flow<()> {
    let open = run.graph.tasks.iter().filter(|state| state.is_open());
    let list: String =
        open.map(|state| format!("- Task {}: {}\n", state.id(), state.task.title)).collect();
    let question = format!(
        "Which of these tasks can safely run at the same time?\n\n{list}\n\
         For each, list every file that it will create or change, tests too, and which other tasks of \
         this list must be finished first. Keep their ids, and use this form:\n\n{FORM}\n\n\
         Leave out the files of a task that you cannot foresee. It will then run alone, in its place."
    );
    let answer =
        consult(cx, run, &StepPath::new("plan").join("fill-in"), "plan", &question).await?;
    run.graph.fill_in(&tasks_in(answer));
    Ok(())
}

pub async fn split(cx: &Services, run: &mut RunState, at: usize, gap: Gap) -> Flow<()> {
    let state = &run.graph.tasks[at];
    let path = StepPath::new("task").join(state.id()).join("split");
    let worker = Address::Worker(state.id().into());
    let question = format!(
        "Three workers have failed at this task:\n\n{}\n\nThe last ended with:\n\n{}\n\n\
         Split it into {} to {} smaller tasks that together do all of it. They will run in order, and \
         each gets one try. Number them from 1, put each one's steps below its heading, and use this form:\n\n{FORM}",
        state.task.text,
        gap.why,
        PARTS.start(),
        PARTS.end(),
    );
    let parts = tasks_in(consult(cx, run, &path, state.id(), &question).await?);
    if !PARTS.contains(&parts.len()) {
        run.graph.give_up(at, gap);
        return Ok(());
    }
    let count = parts.len();
    run.graph.split(at, parts);
    cx.steps.announce(&path, &worker, format!("its task is split into {count} parts")).await
}

/// Drops the try at the ticket as one task, so that the run takes all three gates.
pub async fn ask_for_plan(cx: &Services, run: &mut RunState, issue: String) -> Flow<()> {
    let why = issue.trim_start_matches("plan_issue: ");
    run.plan_wanted = Some(why.into());
    run.graph = TaskGraph::default();
    let text = format!("the ticket gets a spec and a plan: {}", headline(why, 200));
    cx.steps.announce(&StepPath::new("direct"), &Address::Lead, text).await
}

/// Has the implementer correct one task of the plan, and the critic review that. An error that
/// reaches beyond the task is the user's to decide.
pub async fn correct(cx: &Services, run: &mut RunState, at: usize, issue: String) -> Flow<()> {
    let mut corrected = run.clone();
    let why = match try_to_correct(cx, &mut corrected, at, &issue).await? {
        Ok(task) => {
            let old = &corrected.graph.tasks[at];
            cx.recorder
                .warn(format!(
                    "Task {} of the plan was corrected, and the critic passed that: {issue}",
                    old.id()
                ))
                .await?;
            let task = Task {
                files: task.files.or(old.task.files.clone()),
                needs: task.needs.or(old.task.needs.clone()),
                ..task
            };
            corrected.graph.tasks[at] = TaskState { task, ..old.clone() };
            if corrected.graph.stages().concat().len() == run.graph.stages().concat().len() {
                *run = corrected;
                return Ok(());
            }
            "its correction makes a cycle".into()
        }
        Err(why) => why,
    };
    run.graph
        .give_up(at, Gap { why: StopReason::Other(format!("{issue}; {why}")), is_fault: false });
    Ok(())
}

async fn try_to_correct(
    cx: &Services,
    run: &mut RunState,
    at: usize,
    issue: &str,
) -> Flow<Result<Task, String>> {
    let state = run.graph.tasks[at].clone();
    let id = state.id();
    let Some(Ok(before)) = run.work.plan.as_deref().map(Plan::parse) else {
        return Ok(Err("the task is the ticket itself".into()));
    };
    let suggestion = format!(
        "If the error lies within task {id}, correct that task and no other text. If it reaches further, \
         or the worker is wrong, change nothing and say why in your summary: the user will decide."
    );
    let finding = lead_finding(
        &format!("task {id}"),
        &format!("The worker on task {id} reports {issue}"),
        &suggestion,
    );
    let round = run.gate(Mode::Plan).rounds + 1;
    let path = StepPath::new("task").join(id).join("correct").join(state.tries);
    let revision =
        Gate::new(cx, run, Mode::Plan).revise(&path, round, Cause::Fault, vec![finding]).await?;
    let after =
        run.work.plan.as_deref().and_then(|text| Plan::parse(text).ok()).unwrap_or_default();
    let rest = |plan: &Plan| {
        let others: Vec<_> =
            plan.tasks.iter().filter(|task| task.id != id).map(|task| task.text.clone()).collect();
        (plan.goal.clone(), plan.constraints.clone(), others)
    };
    let task = after
        .tasks
        .iter()
        .find(|task| task.id == id && task.text != state.task.text && task.mark == state.task.mark);
    let Some(task) = task.filter(|_| rest(&before) == rest(&after)) else {
        return Ok(Err(format!("no correction within the task was found: {}", revision.summary)));
    };
    let fact = format!("Task {id} has just been corrected, because its worker reported {issue}");
    Ok(match Gate::new(cx, run, Mode::Plan).review_once(vec![fact]).await?.first() {
        Some(objection) => Err(format!("the critic rejected a correction: {}", objection.issue)),
        None => Ok(task.clone()),
    })
}
