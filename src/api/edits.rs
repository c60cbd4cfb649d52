//! Finding a person's edits to a run that has stopped: on its branch, and in its folder.

use spar_actors::secrets::redact;

use super::handover;
use crate::{
    error::{Error, Result},
    model::{
        evidence::listed,
        git::{Snapshot, TreeId},
        input::Input,
        job::Job,
        state::Stop,
        work::{DOCUMENTS, Work, file_name},
    },
    repo::{Repo, Sighting},
    worktrees::{self, shown::Given},
};

/// What a person has done since `stop`. Their edits to the files in its folder count only `with_folder`.
pub async fn edits(
    repo: &Repo,
    job: &Job,
    stop: &Stop,
    with_folder: bool,
) -> Result<Option<Input>> {
    let before = &stop.run.work;
    let mut work = committed(repo, job, stop).await?;
    if with_folder && let Some(files) = in_folder(repo, job, stop, &work.files).await? {
        require_no_secret(repo, &work.files.tree, &files.tree).await?;
        work.files = files;
    }
    if work == *before {
        return Ok(None);
    }
    repo.pin_step(&job.run, &work.files).await?;
    // An agent's unfinished change to a protected path gains no permission by passing through a person's hands.
    let mut paths = repo.changed(&before.files.tree, &work.files.tree).await?;
    if let Some(unfinished) = &stop.unfinished {
        let own = repo.changed(&unfinished.tree, &work.files.tree).await?;
        paths.retain(|path| own.contains(path));
    }
    Ok(Some(Input::Edits { work, paths }))
}

/// The work with a person's commits to its branch, and their edits to the documents.
pub async fn committed(repo: &Repo, job: &Job, stop: &Stop) -> Result<Work> {
    let before = &stop.run.work;
    let mut work = stop.run.work.clone();
    let Some(branch) = &job.branch else { return Ok(work) };
    let worktree = worktrees::shown(repo, job);
    let tip = repo.tip(branch).await?.filter(|tip| *tip != stop.tip);
    for document in DOCUMENTS {
        let name = file_name(document);
        let committed = match &tip {
            Some(tip) => repo.file(&tip.tree, &format!("{}/{name}", handover::folder(job))).await?,
            None => None,
        };
        let mut copies = [committed, worktree.attachment(&name)?].into_iter().flatten().map(redact);
        if let Some(edited) = copies.find(|text| Some(text.as_str()) != before.document(document)) {
            work = work.with_document(document, edited);
        }
    }
    if let Some(tip) = tip {
        work.files = handover::remove(repo, job, tip).await?.into();
    }
    Ok(work)
}

/// `files` with the edits and commits in the run's folder, if there are any.
async fn in_folder(
    repo: &Repo,
    job: &Job,
    stop: &Stop,
    files: &Snapshot,
) -> Result<Option<Snapshot>> {
    let shown = worktrees::shown(repo, job);
    let Some(given) = Given::read(&shown) else { return Ok(None) };
    let Some(found) = given.edited(&shown).await? else { return Ok(None) };
    // The person has only looked, and those turns would be paid for again.
    if stop.unfinished.as_ref().is_some_and(|it| it.has_finished_turn && it.tree == found.tree) {
        return Ok(None);
    }
    let fork = repo.commit_scratch(&given.files, "What was shown").await?;
    let ours = repo.commit_scratch(files, "The branch").await?;
    let theirs = repo.commit_scratch(&found, "A person's edits").await?;
    let merged = repo.merge(&fork, [&ours, &theirs], ["the branch", "the folder"]).await?;
    if !merged.conflicts.is_empty() {
        let paths = listed(&merged.conflicts);
        let folder = shown.path().display();
        return Err(Error::usage(format!(
            "{paths}: changed both on the run's branch and in {folder}"
        ))
        .hint("nothing was changed. Undo one of the two, and try again"));
    }
    // Their own commits stay, unless they replace the history or need files that only that clone has.
    let keeps_commits =
        !shown.has_lfs_objects() && repo.is_ancestor(&files.head, &found.head).await?;
    repo.pin_step(&job.run, &found).await?;
    let head = if keeps_commits { found.head } else { files.head.clone() };
    Ok(Some(Snapshot { head, tree: merged.tree }))
}

/// An agent would be shown the secret, and be paid to take it out.
pub async fn require_no_secret(repo: &Repo, base: &TreeId, tree: &TreeId) -> Result<()> {
    let Some(Sighting { file, name }) = repo.secrets_in_change(base, tree).await?.pop() else {
        return Ok(());
    };
    let (path, line) = file.unwrap_or_default();
    Err(Error::usage(redact(format!("{path}:{line} has the value of {name}")))
        .hint("nothing was changed. Take it out, or have git ignore that file"))
}
