//! Keeping a leftover that was taken out of the files out of the branch's history too.

use super::{
    commit::{message::CommitMessage, worded},
    services::Services,
};
use crate::{
    journal::Done,
    model::{
        git::{Commit, Snapshot},
        leftover::Leftover,
        mail::Notice,
        state::RunState,
        step::StepPath,
        stop::Flow,
    },
};

/// `earlier` are the leftovers that the work had before its last change.
pub async fn clean_history(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    earlier: &[Leftover],
) -> Flow<()> {
    let is_there = |old: &Leftover| run.evidence.leftovers.iter().any(|now| now.is_same(old));
    match earlier.iter().find(|old| old.harms_history() && !is_there(old)) {
        Some(removed) => squash(cx, run, path, &removed.path).await,
        None => Ok(()),
    }
}

/// Makes the work one commit, because an earlier one still holds what was in `file`.
async fn squash(cx: &Services, run: &mut RunState, path: &StepPath, file: &str) -> Flow<()> {
    let files = Snapshot { head: run.base(&cx.job).clone(), tree: run.work.files.tree.clone() };
    let commit = async {
        let message = CommitMessage::of_ticket(cx.job.kind.title(), "");
        let commit = cx.repo.commit_files(&files, &worded(&cx.job, &message)).await?;
        cx.repo.pin_step(&cx.job.run, &commit.clone().into()).await?;
        let text = format!(
            "The commits so far were squashed, so that none holds what was taken out of {file}."
        );
        Ok(Done::new(commit, Notice::Warning { text }))
    };
    let commit: Commit =
        cx.steps.run(&cx.steps.id(path.join("squash"), &run.work.files), commit).await?;
    run.work.files = commit.into();
    Ok(())
}
