//! Finding a person's edits to a run that has stopped.

use spar_actors::secrets::redact;

use super::handover;
use crate::{
    error::Result,
    model::{
        input::Input,
        job::Job,
        state::Stop,
        work::{DOCUMENTS, file_name},
    },
    repo::Repo,
    worktrees,
};

/// What a person has done since `stop`: their commits, and their edits to the documents.
pub async fn edits(repo: &Repo, job: &Job, stop: &Stop) -> Result<Option<Input>> {
    let Some(branch) = &job.branch else { return Ok(None) };
    let before = &stop.run.work;
    let (mut work, mut paths) = (before.clone(), Vec::new());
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
        paths = repo.changed(&stop.tip.tree, &tip.tree).await?;
        work.files = handover::remove(repo, job, tip).await?.into();
        repo.pin_step(&job.run, &work.files).await?;
    }
    Ok((work != *before).then_some(Input::Edits { work, paths }))
}
