//! The review panel: by itself for `spar review`, or before the diff gate, where workers fix what it finds.

pub mod consolidate;
pub mod location;
mod round;
pub mod route;

use std::collections::BTreeMap;

use spar_mailbox_schemas::{Cause, Mode, ReviseRequest, roles::Worker};

use self::round::ReviewRound;
use super::{
    ask::try_ask,
    commit::{commit, message::CommitMessage},
    gate::Gate,
    inspect::{self, require_change},
    proof,
    question::{is_in, question},
    services::Services,
};
use crate::{
    error::Error,
    inputs::text::counted,
    model::{
        git::Commit,
        review::{PanelTier, Reported, Verdict},
        settings::When,
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt},
        task::Standing,
    },
    team::{TurnContext, WriteScope},
};

const FIX_CYCLES: u32 = 2;
/// A build with this many tasks, or this many source files, gets a panel however few its lines.
const WIDE_TASKS: usize = 3;
const WIDE_FILES: usize = 5;

pub async fn alone(cx: &Services, run: &mut RunState) -> Flow<()> {
    let review = ReviewRound::new(cx, run, &cx.job.base.commit, false)
        .await?
        .review(&StepPath::new("panel"), 1, None)
        .await?;
    let verdict = review.verdict;
    let missing = counted(review.gaps.len(), "reviewer");
    run.panel.review = Some(review);
    match verdict {
        Verdict::Approved => Ok(()),
        Verdict::Incomplete => {
            Err(Error::failure(format!("the review is incomplete: {missing} failed")).into())
        }
        Verdict::NeedsChanges | Verdict::CriticalIssues => {
            Err(Halt::stuck(format!("the verdict is {verdict}")))
        }
    }
}

pub async fn before_gate(cx: &Services, run: &mut RunState) -> Flow<()> {
    let when = cx.job.review.panel;
    let base = &cx.job.base.commit;
    // A question in the last stage leaves findings that no later stage will take up.
    let has_waiting = !run.panel.waiting.is_empty();
    if run.panel.is_done || (when == When::Never && !has_waiting) {
        return Ok(());
    }
    // Choosing the panel takes the whole diff.
    if inspect::size(cx, run).await?.is_some() {
        Gate::new(cx, run, Mode::Diff).repair(&StepPath::new("panel").join("size")).await?;
    }
    require_change(cx, run, Mode::Diff).await?;
    let tasks = run.graph.tasks.iter().filter(|state| state.standing == Standing::Done).count();
    let route = ReviewRound::new(cx, run, base, false).await?.route;
    let is_wide = tasks >= WIDE_TASKS || route.files >= WIDE_FILES;
    if when == When::Always || has_waiting || is_wide || route.tier >= PanelTier::Standard {
        review_and_fix(cx, run, &StepPath::new("panel"), base, is_wide && tasks > 1).await?;
    }
    run.panel.is_done = true;
    Ok(())
}

pub async fn after_stage(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    start: &Commit,
) -> Flow<()> {
    review_and_fix(cx, run, &path.join("panel"), start, false).await
}

async fn review_and_fix(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    base: &Commit,
    has_seams: bool,
) -> Flow<()> {
    let mut answered = std::mem::take(&mut run.panel.waiting);
    let before = run.work.files.clone();
    fix(cx, run, &path.join("answered"), 1, &answered).await?;
    answered.retain(|one| run.work.files == before || run.graph.owner(&one.path).is_none());
    keep(run, answered);
    let mut only = None;
    for round in 1.. {
        let path = path.join("round").join(round);
        Gate::new(cx, run, Mode::Diff).repair(&path.join("repair")).await?;
        if run.graph.stages().is_empty() && *base == cx.job.base.commit {
            run.come_to_review();
        }
        let review = ReviewRound::new(cx, run, base, has_seams)
            .await?
            .review(&path, round, only.as_deref())
            .await?;
        for gap in &review.gaps {
            let fact =
                format!("The panel's {} reviewer gave no review: {}", gap.reviewer, gap.reason);
            cx.recorder.warn(&fact).await?;
            run.panel.facts.push(fact);
        }
        let (high, rest): (Vec<_>, Vec<_>) =
            review.findings.into_iter().partition(|one| one.finding.is_high());
        keep(run, rest);
        for one in &high {
            proof::remember(run, &one.finding, one.proof_result.as_ref());
        }
        ask_about_plan(run, &high)?;
        let is_fixable =
            |one: &Reported| round <= FIX_CYCLES && run.graph.owner(&one.path).is_some();
        let (fixable, unfixed): (Vec<_>, Vec<_>) = high.into_iter().partition(is_fixable);
        keep(run, unfixed);
        let before = run.work.files.clone();
        fix(cx, run, &path, round, &fixable).await?;
        if run.work.files == before {
            keep(run, fixable);
            break;
        }
        // Only those who found something need to look again.
        only = Some(fixable.into_iter().flat_map(|one| one.reviewers).collect::<Vec<_>>());
    }
    Ok(())
}

fn keep(run: &mut RunState, findings: Vec<Reported>) {
    let remaining = &mut run.panel.remaining;
    for one in findings {
        // A later round may find it again on another line.
        remaining.retain(|old| (&old.path, &old.finding.issue) != (&one.path, &one.finding.issue));
        remaining.push(one);
    }
}

/// A worker cannot fix a fault that the plan demands, so each such goes to the user, once.
fn ask_about_plan(run: &mut RunState, high: &[Reported]) -> Flow<()> {
    let plan = run.work.plan.as_deref().unwrap_or_default();
    let asked = &run.panel.asked_about;
    let is_new = |quote: &String| !asked.iter().any(|old| is_in(old, quote) || is_in(quote, old));
    let is_mandated = |one: &&Reported| {
        one.finding.plan_quote.as_ref().is_some_and(|quote| is_in(plan, quote) && is_new(quote))
    };
    let mandated: Vec<_> = high.iter().filter(is_mandated).map(|one| one.finding.clone()).collect();
    if mandated.is_empty() {
        return Ok(());
    }
    run.panel.asked_about.extend(mandated.iter().filter_map(|finding| finding.plan_quote.clone()));
    run.panel.waiting = high.into();
    let reason = format!("the plan itself demands {}", counted(mandated.len(), "defect"));
    Err(Halt::Question { reason, question: question(plan, &mandated) })
}

/// Sends each finding to a worker for the task that owns its file, and to no other.
async fn fix(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    round: u32,
    findings: &[Reported],
) -> Flow<()> {
    let mut by_task: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for one in findings {
        if let Some(owner) = run.graph.owner(&one.path) {
            by_task
                .entry((owner.id().to_owned(), owner.task.text.clone()))
                .or_default()
                .push(one.finding.clone());
        }
    }
    for ((task, text), findings) in by_task {
        let path = path.join("fix").join(&task);
        let mut context = TurnContext::writer(&cx.job, run, WriteScope::Files);
        context.briefing.facts.push(format!("The task that this code came from:\n{text}"));
        context.briefing.facts.extend(proof::facts(run, &findings));
        let artifact_ref = run.artifact_ref(&cx.job, Mode::Diff);
        let request = ReviseRequest {
            mode: Mode::Diff,
            round,
            artifact_ref,
            findings: findings.clone(),
            cause: Some(Cause::Review),
        };
        // If the worker fails, its findings remain for the critic.
        let Ok((revision, work)) =
            try_ask(cx, &path, &Worker(task.clone()), context, request).await?
        else {
            continue;
        };
        let message = CommitMessage::of_revision(Cause::Review, &findings, &revision.summary);
        // A worker knows only its own task, so it replaces nothing.
        run.account.add(revision.examples, revision.choices);
        for rebuttal in revision.rebuttals {
            let issue =
                findings.get(rebuttal.finding_index as usize).map_or("", |finding| &finding.issue);
            run.panel.facts.push(format!(
                "The panel found: {issue}\nA worker objects: {}",
                rebuttal.reasoning
            ));
        }
        run.work = work;
        commit(cx, run, &path, &message).await?;
    }
    Ok(())
}
