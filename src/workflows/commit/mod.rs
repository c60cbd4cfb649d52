//! Committing the work. What a hook refuses goes back to the implementer, like a failing check.

pub mod message;
mod style;

use spar_mailbox_schemas::{Cause, Mode, ReviseRequest, roles::Implementer};

use self::message::CommitMessage;
use super::{ask::ask, services::Services};
use crate::{
    checks::hooks::{self, HOOKS},
    forge::inert::without_mentions,
    inputs::text::headline,
    journal::Done,
    model::{
        finding::lead_finding,
        git::{Commit, Snapshot},
        job::Job,
        mail::Notice,
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt},
        work::Work,
    },
    repo::Worktree,
    team::{TurnContext, WriteScope},
    worktrees::WorktreeId,
};

const REPAIRS: u32 = 2;
/// For edits that an earlier segment did not get to commit.
pub const UNFINISHED: &str = "Finish the work in progress";

pub async fn commit(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    message: &CommitMessage,
) -> Flow<()> {
    let mut message = message.clone();
    for repair in 1..=REPAIRS {
        // A refusal that was answered is journaled, so that the answer is not paid for in vain.
        let id = cx.steps.id(path.join("hook").join(repair).join("refused"), &run.work.files);
        let refusal: String = match cx.steps.recorded(&id)? {
            Some(refusal) => refusal,
            None => match try_commit(cx, path, &mut run.work, &message).await? {
                Ok(()) => return Ok(()),
                Err(refusal) => cx.steps.run(&id, async { Ok(Done::quiet(refusal)) }).await?,
            },
        };
        let suggestion = "The refused work is staged in your checkout. Fix what the hook \
                          complains of. If the fault is not in the files, change nothing. If it \
                          is in the commit's message, give a better one as your `summary`. Never \
                          alter or bypass a hook.";
        let request = ReviseRequest {
            mode: Mode::Diff,
            round: run.gate(Mode::Diff).rounds + 1,
            artifact_ref: run.artifact_ref(&cx.job, Mode::Diff),
            findings: vec![lead_finding("commit hook", &refusal, suggestion)],
            cause: Some(Cause::Fault),
        };
        let context = TurnContext::writer(&cx.job, run, WriteScope::Files);
        let (revision, work) =
            ask(cx, &path.join("hook").join(repair), &Implementer, context, request).await?;
        if work.files == std::mem::replace(&mut run.work, work.clone()).files {
            message = message.reworded(&revision.summary);
            break;
        }
    }
    try_commit(cx, path, &mut run.work, &message).await?.map_err(stuck)
}

pub fn stuck(refusal: String) -> Halt {
    Halt::stuck(format!(
        "{refusal}\nIf a hook refused it, change the hook or commit a fix yourself, then resume."
    ))
}

/// Commits whatever is uncommitted in `work` to the branch. The user's hooks apply, and the inner
/// error is their refusal.
pub async fn try_commit(
    cx: &Services,
    path: &StepPath,
    work: &mut Work,
    message: &CommitMessage,
) -> Flow<Result<(), String>> {
    if work.files.is_committed() {
        return Ok(Ok(()));
    }
    let id = cx.steps.id(path.join("commit"), &work.files);
    // A refusal halts the step, and so is not journaled: a person may mend the hook and resume.
    match cx.steps.run(&id, run_git_commit(cx, work, message)).await {
        Err(Halt::Stuck(refusal)) => Ok(Err(refusal.to_string())),
        commit => {
            work.files = commit?.into();
            Ok(Ok(()))
        }
    }
}

/// `message` in the repository's style.
pub fn worded(job: &Job, message: &CommitMessage) -> String {
    let text = message.in_style(&job.commit_style).replace('\0', "");
    if job.options.destination.is_some() { without_mentions(&text) } else { text }
}

async fn run_git_commit(cx: &Services, work: &Work, message: &CommitMessage) -> Flow<Done<Commit>> {
    let message = worded(&cx.job, message);
    let worktree = cx.worktrees.check_out(WorktreeId::Main, work).await?;
    // Setup may make the hooks, as Husky's does.
    cx.checker
        .installer
        .prepare(&worktree, WorktreeId::Main, &work.files, &cx.job.base.commit)
        .await?;
    let (files, message) = if worktree.may_have_hook(&HOOKS).await? {
        run_hooks(cx, &worktree, &work.files, &message).await?
    } else {
        (work.files.clone(), message)
    };
    let commit = cx.repo.commit_as_user(&files, &message).await?;
    let commit = commit.map_err(|refusal| Halt::stuck(format!("git cannot commit:\n{refusal}")))?;
    cx.repo.pin_step(&cx.job.run, &commit.clone().into()).await?;
    cx.worktrees.move_branch(&commit).await?;
    let notice = Notice::Commit {
        commit: commit.id.clone(),
        subject: headline(message.lines().next().unwrap_or_default(), 100),
    };
    Ok(Done::new(commit, notice))
}

/// The files and the message, as the hooks leave them.
async fn run_hooks(
    cx: &Services,
    worktree: &Worktree,
    files: &Snapshot,
    message: &str,
) -> Flow<(Snapshot, String)> {
    worktree.make_clone(files).await?;
    let mut ran = hooks::run(&cx.checker, worktree, message, files).await?;
    // Formatters fix the files and then refuse the commit, to have it made again.
    if !ran.passed()
        && let Some(fixed) = worktree.snapshot_if_changed(files).await?
    {
        worktree.make_clone(&fixed).await?;
        ran = hooks::run(&cx.checker, worktree, message, &fixed).await?;
    }
    let Some(commit) = worktree.head().await?.filter(|_| ran.passed()) else {
        return Err(Halt::stuck(format!("`git commit` {}:\n{}", ran.ending, ran.excerpt)));
    };
    // Unpinned, that commit would be taken by the next step for someone's stray work.
    cx.repo.pin_step(&cx.job.run, &commit.clone().into()).await?;
    Ok((files.with_tree(commit.tree.clone()), cx.repo.message(&commit).await?))
}
