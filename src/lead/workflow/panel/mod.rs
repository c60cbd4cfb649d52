//! The review panel: by itself for `spar review`, or before the diff gate, where workers fix what it finds.

mod round;

use std::collections::BTreeMap;

use spar_mailbox_schemas::{Address, Mode, ReviseRequest};

use self::round::ReviewRound;
use super::{
    commit::commit,
    gate::{Gate, artifact_ref},
    inspect::require_change,
    preflight, proof,
};
use crate::{
    error::Error,
    inputs::text::counted,
    lead::{
        Flow, Halt, Run,
        progress::{PanelState, Progress},
        run::{Ask, WriteScope},
    },
    model::{
        git::Commit,
        review::{PanelTier, Reported, Verdict},
        settings::When,
        task::Standing,
    },
};

const FIX_CYCLES: u32 = 2;
/// A build with this many tasks, or this many files, has seams to review.
const SEAM_TASKS: usize = 3;
const SEAM_FILES: usize = 5;

pub async fn alone(run: &Run, progress: &mut Progress) -> Flow<()> {
    let review = ReviewRound::new(run, progress, &run.job.base.commit, false)
        .await?
        .review("panel", 1, None)
        .await?;
    let (verdict, missing) = (review.verdict, counted(review.gaps.len(), "reviewer"));
    progress.panel.review = Some(review);
    match verdict {
        Verdict::Approved => Ok(()),
        Verdict::Incomplete => {
            Err(Error::failure(format!("the review is incomplete: {missing} failed")).into())
        }
        Verdict::NeedsChanges | Verdict::CriticalIssues => {
            Err(Halt::Stuck(format!("the verdict is {verdict}")))
        }
    }
}

pub async fn before_gate(run: &Run, progress: &mut Progress) -> Flow<()> {
    let (when, base) = (run.job.review.panel, &run.job.base.commit);
    // A question in the last stage leaves findings that no later stage will take up.
    let has_waiting = !progress.panel.waiting.is_empty();
    if progress.panel.is_done || (when == When::Never && !has_waiting) {
        return Ok(());
    }
    require_change(run, progress, Mode::Diff).await?;
    let tasks =
        progress.graph.tasks.iter().filter(|state| state.standing == Standing::Done).count();
    let has_seams = tasks >= SEAM_TASKS
        || run.repo.changed(&base.tree, &progress.work.files.tree).await?.len() >= SEAM_FILES;
    if when == When::Always
        || has_waiting
        || has_seams
        || ReviewRound::new(run, progress, base, false).await?.route.tier >= PanelTier::Standard
    {
        review_and_fix(run, progress, "panel", base, has_seams).await?;
    }
    progress.panel.is_done = true;
    Ok(())
}

pub async fn after_stage(
    run: &Run,
    progress: &mut Progress,
    key: &str,
    start: &Commit,
) -> Flow<()> {
    review_and_fix(run, progress, &format!("{key}/panel"), start, false).await
}

async fn review_and_fix(
    run: &Run,
    progress: &mut Progress,
    key: &str,
    base: &Commit,
    has_seams: bool,
) -> Flow<()> {
    let (mut answered, before) =
        (std::mem::take(&mut progress.panel.waiting), progress.work.files.clone());
    fix(run, progress, &format!("{key}/answered"), 1, &answered).await?;
    answered
        .retain(|one| progress.work.files == before || progress.graph.owner(&one.path).is_none());
    keep(progress, answered);
    let mut recalled = None;
    for round in 1.. {
        let key = format!("{key}/round/{round}");
        Gate::new(run, progress, Mode::Diff).repair(&format!("{key}/repair")).await?;
        if progress.graph.stages().is_empty() && *base == run.job.base.commit {
            progress.come_to_review();
        }
        let review = ReviewRound::new(run, progress, base, has_seams)
            .await?
            .review(&key, round, recalled.as_deref())
            .await?;
        for gap in &review.gaps {
            let fact =
                format!("The panel's {} reviewer gave no review: {}", gap.reviewer, gap.reason);
            run.warn(&fact).await?;
            progress.panel.facts.push(fact);
        }
        let (high, rest): (Vec<_>, Vec<_>) =
            review.findings.into_iter().partition(|one| one.finding.is_high());
        keep(progress, rest);
        ask_about_plan(progress, &high)?;
        high.iter()
            .for_each(|one| proof::remember(progress, &one.finding, one.proof_result.as_ref()));
        let is_fixable =
            |one: &Reported| round <= FIX_CYCLES && progress.graph.owner(&one.path).is_some();
        let (fixable, unfixed): (Vec<_>, Vec<_>) = high.into_iter().partition(is_fixable);
        keep(progress, unfixed);
        let before = progress.work.files.clone();
        fix(run, progress, &key, round, &fixable).await?;
        if progress.work.files == before {
            keep(progress, fixable);
            break;
        }
        // Only those who found something need to look again.
        recalled = Some(fixable.into_iter().flat_map(|one| one.reviewers).collect::<Vec<_>>());
    }
    Ok(())
}

fn keep(progress: &mut Progress, findings: Vec<Reported>) {
    let remaining = &mut progress.panel.remaining;
    for one in findings {
        remaining.retain(|old| (&old.path, &old.finding.issue) != (&one.path, &one.finding.issue));
        remaining.push(one);
    }
}

/// A worker cannot fix a fault that the plan demands, so each such goes to the user, once.
fn ask_about_plan(progress: &mut Progress, high: &[Reported]) -> Flow<()> {
    let plan = progress.work.plan.as_deref().unwrap_or_default();
    let asked = &progress.panel.asked_about;
    let is_new = |quote: &String| {
        !asked.iter().any(|old| preflight::is_in(old, quote) || preflight::is_in(quote, old))
    };
    let is_mandated = |one: &&Reported| {
        one.finding
            .plan_quote
            .as_ref()
            .is_some_and(|quote| preflight::is_in(plan, quote) && is_new(quote))
    };
    let mandated: Vec<_> = high.iter().filter(is_mandated).map(|one| one.finding.clone()).collect();
    if mandated.is_empty() {
        return Ok(());
    }
    progress
        .panel
        .asked_about
        .extend(mandated.iter().filter_map(|finding| finding.plan_quote.clone()));
    progress.panel.waiting = high.into();
    let reason = format!("the plan itself demands {}", counted(mandated.len(), "defect"));
    Err(Halt::Question { reason, question: preflight::question(plan, &mandated) })
}

/// Sends each finding to a worker for the task that owns its file, and to no other.
async fn fix(
    run: &Run,
    progress: &mut Progress,
    key: &str,
    round: u32,
    findings: &[Reported],
) -> Flow<()> {
    let mut shards: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for one in findings {
        if let Some(owner) = progress.graph.owner(&one.path) {
            shards
                .entry((owner.id().to_owned(), owner.task.text.clone()))
                .or_default()
                .push(one.finding.clone());
        }
    }
    for ((task, text), findings) in shards {
        let key = format!("{key}/fix/{task}");
        let mut ask = Ask::new(run, progress, Address::Worker(task.clone()), WriteScope::Files);
        ask.briefing.facts.push(format!("The task that this code came from:\n{text}"));
        ask.briefing.facts.extend(proof::facts(progress, &findings));
        let artifact_ref = artifact_ref(run, progress, Mode::Diff);
        let request =
            ReviseRequest { mode: Mode::Diff, round, artifact_ref, findings: findings.clone() };
        // If the worker fails, its findings remain for the critic.
        let Ok((revision, work)) = run.ask_alone(&key, ask, request).await? else { continue };
        for rebuttal in revision.rebuttals {
            let issue =
                findings.get(rebuttal.finding_index as usize).map_or("", |finding| &finding.issue);
            progress.panel.facts.push(format!(
                "The panel found: {issue}\nA worker objects: {}",
                rebuttal.reasoning
            ));
        }
        progress.work = work;
        commit(run, progress, &key, &format!("Fix what the panel found in task {task}")).await?;
    }
    Ok(())
}

/// What the critic should know of the panel's work.
pub fn facts(panel: &PanelState) -> Vec<String> {
    let left = panel.remaining.iter().map(|Reported { finding, reviewers, .. }| {
        format!(
            "A panel ({}) left this {} finding at {}: {}",
            reviewers.join(", "),
            finding.severity,
            finding.location,
            finding.issue
        )
    });
    left.chain(panel.facts.iter().cloned()).collect()
}
