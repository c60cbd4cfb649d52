//! Catching up with a base that has moved, once, before a pull request is opened.

use spar_mailbox_schemas::Mode;

use super::{gate::Gate, log, services::Services};
use crate::{
    journal::Done,
    model::{
        forge::Destination, gate::GateStatus, git::Commit, state::RunState, step::Step, stop::Flow,
        work::Work,
    },
    worktrees::WorktreeId,
};

pub async fn catch_up(cx: &Services, run: &mut RunState, to: &Destination) -> Flow<()> {
    // The work of several tickets is on no one branch, so a rebase would leave some of it behind.
    if run.rebased_on.is_some() || cx.job.options.dependencies.len() > 1 {
        return Ok(());
    }
    let id = cx.steps.id(Step::Rebase, &run.work.files);
    let rebased =
        cx.steps.run(&id, async { rebase(cx, &run.work, to).await.map(Done::quiet) }).await?;
    let Some((base, head)) = rebased else { return Ok(()) };
    cx.recorder
        .warn(format!(
            "{} had moved, so the work was rebased on {} and reviewed again.",
            to.base,
            base.short()
        ))
        .await?;
    run.move_to(base, head.into());
    // The approval is void even if the tree is the same, and what the base gained is not for the critic to judge.
    let gate = run.gate(Mode::Diff);
    gate.status = GateStatus::Pending;
    gate.reviewed = None;
    let passed = Gate::new(cx, run, Mode::Diff).argue().await;
    log::gate(cx, run, Mode::Diff, passed).await
}

/// The new base and the work's new commit, if there is cause to rebase and that goes cleanly.
async fn rebase(cx: &Services, work: &Work, to: &Destination) -> Flow<Option<(Commit, Commit)>> {
    // What has been pushed is never rewritten.
    if cx.repo.pushed(&cx.job.run).await?.is_some() {
        return Ok(None);
    }
    let old = &cx.job.base.commit;
    let new = to.fetch_base(&cx.repo).await?;
    if cx.repo.is_ancestor(&new, &work.files.head).await? {
        return Ok(None);
    }
    let worktree = cx.worktrees.check_out(WorktreeId::Main, work).await?;
    let head = worktree.rebase(&work.files, old, &new).await?;
    match &head {
        Some(head) => {
            cx.repo.pin_step(&cx.job.run, &head.clone().into()).await?;
            for (_, spare) in
                cx.worktrees.spares(work).await?.iter().filter(|(id, _)| id.holds_work())
            {
                cx.checker.installer.expire_setup(spare)?;
            }
            cx.checker.installer.expire_setup(&worktree)?;
        }
        None => cx
            .recorder
            .warn(format!(
                "{} has moved, and the work does not rebase on it cleanly. It was reviewed on {}.",
                to.base,
                old.short()
            ))
            .await?,
    }
    Ok(head.map(|head| (new, head)))
}
