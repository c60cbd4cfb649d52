//! Catching up with a base that has moved, once, before a pull request is opened.

use spar_mailbox_schemas::Mode;

use super::{gate::Gate, log};
use crate::{
    lead::{
        Flow, Run,
        progress::{Progress, Work},
        run::{Done, WorktreeId},
    },
    model::{forge::Destination, git::Commit},
};

pub async fn catch_up(run: &Run, progress: &mut Progress, to: &Destination) -> Flow<()> {
    if progress.rebased_on.is_some() {
        return Ok(());
    }
    let id = run.step_id(Run::REBASE, &progress.work.files);
    let rebased =
        run.step(&id, async { rebase(run, &progress.work, to).await.map(Done::quiet) }).await?;
    let Some((base, head)) = rebased else { return Ok(()) };
    run.warn(format!(
        "{} had moved, so the work was rebased on {} and reviewed again.",
        to.base,
        base.short()
    ))
    .await?;
    progress.rebased_on = Some(base);
    progress.work.files = head.into();
    // The approval is void even if the tree is the same, and what the base gained is not for the critic to judge.
    let gate = progress.gate(Mode::Diff);
    (gate.result.approved, gate.cleared, gate.reviewed) = (None, false, None);
    let passed = Gate::new(run, progress, Mode::Diff).argue().await;
    log::gate(run, progress, Mode::Diff, passed).await
}

/// The new base and the work's new commit, if there is cause to rebase and that goes cleanly.
async fn rebase(run: &Run, work: &Work, to: &Destination) -> Flow<Option<(Commit, Commit)>> {
    // What has been pushed is never rewritten.
    if run.repo.pushed(&run.job.run).await?.is_some() {
        return Ok(None);
    }
    let (old, new) = (&run.job.base.commit, to.fetch_base(&run.repo).await?);
    if run.repo.is_ancestor(&new, &work.files.head).await? {
        return Ok(None);
    }
    let worktree = run.hold(WorktreeId::Main, work).await?;
    let head = worktree.rebase(old, &new).await?;
    match &head {
        Some(head) => {
            run.repo.pin_step(&run.job.run, &head.clone().into()).await?;
            // The new base may need its own setup, which runs once in each new worktree.
            run.remove_spare_worktrees(work).await?;
            worktree.remove().await?;
        }
        None => {
            run.warn(format!(
                "{} has moved, and the work does not rebase on it cleanly. It was reviewed on {}.",
                to.base,
                old.short()
            ))
            .await?
        }
    }
    Ok(head.map(|head| (new, head)))
}
