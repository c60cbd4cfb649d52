//! Ending a run, and leaving the repository and the journal in order.

use spar_actors::secrets::redact;
use spar_mailbox_schemas::Mode;

use super::{
    Control, handover, history, pool, send, standing::compare_with_base, workspace::erase,
};
use crate::{
    error::{Error, Result},
    inputs::spec,
    journal::Entry,
    model::{
        gate::GateState,
        git::Commit,
        job::JobKind,
        mail::Notice,
        outcome::{Outcome, State},
        state::{RunState, Stop, Unfinished},
        step::StepKey,
        stop::{Flow, Halt, StopReason},
    },
    repo::Worktree,
    workflows::Services,
    worktrees,
    worktrees::WorktreeId,
};

pub async fn finish(
    cx: &Services,
    mut run: RunState,
    mut ended: Flow<()>,
    control: &Control,
) -> Result<Outcome> {
    let is_over = matches!(ended, Ok(()) | Err(Halt::Stuck(_) | Halt::Question { .. }));
    if is_over && cx.job.branch.is_some() {
        match Box::pin(history::cleaned(cx, &run)).await {
            Ok(head) => run.work.files.head = head,
            Err(halt) => ended = Err(halt),
        }
    }
    let ending = |result, reason| Outcome { result, reason, ..Outcome::default() };
    let mut end = match ended {
        Ok(()) => ending(State::Success, None),
        Err(Halt::Stuck(reason)) => ending(State::Stuck, Some(reason)),
        Err(Halt::Question { reason, question }) => Outcome {
            question: Some(question),
            ..ending(State::Stuck, Some(StopReason::Other(reason)))
        },
        Err(Halt::Interrupted(reason)) => ending(State::Interrupted, Some(reason)),
        Err(Halt::Error(error)) => Outcome::failed("", error),
        Err(Halt::Superseded) => {
            ending(State::Interrupted, Some(StopReason::Other("a remark interrupted it".into())))
        }
        Err(Halt::Refused(error)) if control.is_detached => {
            return keep_refusal(cx, run, error).await;
        }
        Err(Halt::Refused(error)) => return forget(cx, &run).await.and(Err(error)),
    };
    let unfinished = unfinished(cx, &run, end.result).await;
    let left = release_branch(cx, &run, &mut end, control.permit.is_some()).await;
    let stop = left.clone().map(|tip| Stop { run: run.clone(), tip, unfinished });
    match &stop {
        // Before any push, so that a lead that dies in one knows the tip for its own.
        Ok(stop) => {
            cx.recorder.record(Vec::new(), vec![Entry::segment_stop(&cx.job.run, stop)]).await?;
        }
        // With no stop on record, a resume treats this like a crash and loses nothing.
        Err(error) if end.result == State::Error => tracing::warn!(%error, "cannot tidy up"),
        Err(error) => {
            end = Outcome { question: end.question, ..Outcome::failed("", error.clone()) }
        }
    }
    let segment = run.segment;
    let mut outcome = outcome(cx, run, end)?;
    if let Ok(tip) = left {
        outcome = send::send(cx, segment, outcome, &tip).await?;
        if let Err(error) =
            compare_with_base(&cx.repo, &cx.journal, &cx.job, &tip, &mut outcome).await
        {
            tracing::warn!(%error, "cannot compare the branch with its base");
        }
    }
    if cx.job.options.is_hook {
        return erase(&cx.repo, &cx.journal, &cx.job.run).await.map(|()| outcome);
    }
    record(cx, outcome).await
}

async fn record(cx: &Services, outcome: Outcome) -> Result<Outcome> {
    let end = Notice::End { result: outcome.result, reason: outcome.reason.clone() };
    cx.recorder.record(vec![end.into()], vec![Entry::outcome(&outcome)]).await?;
    Ok(outcome)
}

/// For `spar open`. Without it, those edits are still kept under a ref.
async fn unfinished(cx: &Services, run: &RunState, result: State) -> Option<Unfinished> {
    cx.job.branch.as_ref().filter(|_| result != State::Success)?;
    let found = async { cx.turns.recover().await.and(cx.worktrees.unfinished(&run.work).await) };
    found.await.inspect_err(|error| tracing::warn!(%error, "cannot gather edits")).ok()?
}

/// Puts the branch at the team's work, whatever else has moved or deleted it.
/// A run that `is_in_batch` leaves no folder, since a batch would fill the disk otherwise.
async fn release_branch(
    cx: &Services,
    run: &RunState,
    end: &mut Outcome,
    is_in_batch: bool,
) -> Result<Commit> {
    let Services { job, repo, .. } = cx;
    cx.turns.recover().await?;
    let mut tip = run.work.files.head.clone();
    // An interrupted run will want its worktrees again, set up as they are.
    let is_over = end.result != State::Interrupted;
    let Some(branch) = &job.branch else {
        pool::release_all(cx, &run.work).await?;
        return Ok(tip);
    };
    let spares = async { if is_over { pool::release_spares(cx, &run.work).await } else { Ok(()) } };
    let (spares, main) = tokio::join!(spares, cx.worktrees.check_out(WorktreeId::Main, &run.work));
    spares.and(main)?;
    let why = end.reason.iter().map(StopReason::to_string).chain(end.question.clone());
    let why = why.reduce(|reason, question| format!("{reason}\n\n{question}")).filter(|_| is_over);
    if let Some(why) = &why {
        tip = handover::add(repo, job, run, why).await?;
    }
    tip = send::join_pushed(cx, tip).await?;
    if tip != run.work.files.head {
        repo.pin_step(&job.run, &tip.clone().into()).await?;
    }
    if repo.tip(branch).await?.as_ref() != Some(&tip) {
        worktrees::require_branch_free(repo, job).await?;
        repo.set_tip(branch, &tip).await?;
    }
    if end.result == State::Success {
        let lacks =
            |what| Err(Error::failure(format!("{branch} does not hold a tree that {what}")));
        if run.approved(Mode::Diff) != Some(&*tip.tree) {
            return lacks("the critic approved");
        } else if !run.has_passed(job) {
            return lacks("passed the checks");
        } else if !cx.journal.waiting_remarks(&job.run)?.is_empty()
            || run.gates.iter().any(|gate| gate.record.has_new_remark && gate.mode == Mode::Diff)
        {
            return lacks("was reviewed after the last remark");
        }
    }
    if is_in_batch && is_over {
        pool::remove_shown(cx, &run.work).await?;
    } else if !is_in_batch {
        pool::show(cx, &run.work, is_over).await?;
    }
    if is_over {
        pool::give_back(cx).await?;
    }
    end.handover = why.map(|_| handover::folder(job));
    Ok(tip)
}

async fn withdraw(cx: &Services, run: &RunState) -> Result<()> {
    pool::withdraw(cx, &run.work).await?;
    match &cx.job.branch {
        Some(branch) => cx.repo.delete_branch(branch, cx.job.start()).await,
        None => Ok(()),
    }
}

/// Leaves only the record of a run that no agent has worked on, for `spar wait` to show.
async fn keep_refusal(cx: &Services, run: RunState, error: Error) -> Result<Outcome> {
    withdraw(cx, &run).await?;
    let id = &cx.job.run;
    let stop = Stop { tip: cx.job.base.commit.clone(), run, unfinished: None };
    cx.recorder
        .record(Vec::new(), vec![Entry::forget_branch(id), Entry::segment_stop(id, &stop)])
        .await?;
    let outcome =
        Outcome { run: id.clone(), refused: true, ..Outcome::failed(cx.job.kind.id(), error) };
    record(cx, outcome).await
}

/// Removes every trace of such a run.
async fn forget(cx: &Services, run: &RunState) -> Result<()> {
    withdraw(cx, run).await?;
    erase(&cx.repo, &cx.journal, &cx.job.run).await
}

/// `end`, with all else that is known of the run.
fn outcome(cx: &Services, run: RunState, end: Outcome) -> Result<Outcome> {
    let job = &cx.job;
    let journal = &cx.journal;
    let evidence = run.evidence();
    let dry_run = matches!(job.kind, JobKind::DryRun(_));
    let replay = job.options.replay.as_ref();
    let main = Some(worktrees::shown(&cx.repo, job)).filter(Worktree::exists);
    let spec = redact(run.work.spec.as_deref().unwrap_or_default());
    Ok(Outcome {
        choices: run.account.choices.iter().map(redact).collect(),
        assumptions: spec::assumptions(&spec),
        out_of_scope: spec::out_of_scope(&spec),
        base: run.base(job).id.clone(),
        run: job.run.clone(),
        ticket: job.kind.id().into(),
        branch: job.branch.clone(),
        attempts: run.attempt,
        findings: run.findings(),
        tasks: run.graph.results(run.test_results()),
        review: job.kind.subject().and(run.panel.review),
        head: matches!(job.kind, JobKind::Verify(_)).then(|| run.work.files.head.id.clone()),
        gates: run.gates.iter().map(GateState::result).collect(),
        usage: journal.bill(&job.run)?,
        log_entries: run.log_entries,
        checks: if dry_run { Vec::new() } else { job.check_commands() },
        warnings: [journal.warnings(&job.run)?, evidence.warnings()].concat(),
        evidence,
        confident: job.options.confident,
        sandbox: cx.repo.sandbox_mode(),
        dry_run,
        worktree: main.map(|main| main.path().into()),
        tree: Some(run.work.files.tree),
        seconds: journal.seconds(&job.run)?,
        replay_of: replay.map(|replay| replay.of.clone()),
        live_from: replay.and_then(|replay| replay.live_from.as_ref()).map(StepKey::to_string),
        not_found: job.not_found(),
        remarks: journal.remarks(&job.run)?,
        ..end
    })
}
