//! Leftovers: they go back before any check runs, and stay out of the branch's history too.

use std::time::Duration;

use spar_actors::secrets::redacted;

use super::{
    checks::{check_step, step},
    commit::{message::CommitMessage, worded},
    services::Services,
    upgrade,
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
    verifiers::leftovers,
};

/// Notes those of the work as it is.
pub async fn find(cx: &Services, run: &mut RunState, path: &StepPath) -> Flow<()> {
    let tree = &run.work.files.tree;
    let find = async {
        // An older workflow went on to its next turn, which is kept.
        if cx.steps.is_catching_up() {
            return Ok(upgrade::step(Vec::new()));
        }
        Ok(step(cx, Duration::ZERO, search(cx, run).await?))
    };
    let found = check_step(cx, path.join("leftovers"), tree, find).await?.value;
    run.searched = Some(tree.clone());
    let earlier = std::mem::replace(&mut run.leftovers, found);
    let is_removed =
        |old: &&Leftover| old.harms_history() && !run.leftovers.iter().any(|now| now.is_same(old));
    match earlier.iter().find(is_removed) {
        Some(removed) => squash(cx, run, path, &removed.path).await,
        None => Ok(()),
    }
}

async fn search(cx: &Services, run: &RunState) -> Flow<Vec<Leftover>> {
    let (base, tree) = (&run.base(&cx.job).tree, &run.work.files.tree);
    let mut found = leftovers::find(&cx.checker, base, tree, &cx.job.protection).await?;
    let mut shown: Vec<_> = run.leftovers.iter().filter(|one| one.is_secret()).collect();
    // Permission to edit a path does not cover a secret there, unless the user had been shown it.
    for one in found.iter_mut().filter(|one| one.is_secret() && cx.job.branch.is_some()) {
        one.allowed &= shown.iter().any(|old| old.allowed && old.is_same(one));
    }
    // A run may be resumed in a shell that lacks the variable.
    shown.retain(|old| !found.iter().any(|now| now.is_same(old)));
    if let Some(searched) = run.searched.as_ref().filter(|_| !shown.is_empty()) {
        let changed = cx.repo.changed(searched, tree).await?;
        let is_unchanged = |old: &&Leftover| !changed.iter().any(|path| redacted(path) == old.path);
        found.extend(shown.into_iter().filter(is_unchanged).cloned());
    }
    Ok(found)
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
