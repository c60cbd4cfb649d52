//! A note on the remote that only one clone can write at a time.
//!
//! Each version is a commit on the last. The remote takes only a fast-forward, so of two writers one is refused.

use super::{Body, push_no_code};
use crate::{
    error::{Error, Result},
    model::git::Commit,
    repo::Repo,
};

/// The latest version of the note `name`, and its text.
pub async fn read(repo: &Repo, remote: &str, name: u64) -> Result<Option<(Commit, String)>> {
    let Some(id) = repo.remote_id(remote, &place(name)).await? else { return Ok(None) };
    let commit = match repo.commit(&id).await? {
        Some(commit) => commit,
        None => repo.fetch_commit(remote, &place(name)).await?,
    };
    let text = repo.message(&commit).await?;
    Ok(Some((commit, text)))
}

/// Writes the version after `last`. Says whether it was the first to.
pub async fn write(
    repo: &Repo,
    remote: &str,
    name: u64,
    last: Option<&Commit>,
    note: &Body,
) -> Result<bool> {
    let id = repo.commit_note(note.as_str(), last).await?;
    match push_no_code(repo, remote, &format!("{id}:{}", place(name))).await {
        Ok(()) => Ok(true),
        Err(error) => match read(repo, remote, name).await?.map(|(now, _)| now) {
            Some(now) if *now.id == *id => Ok(true),
            now if now.as_ref() != last => Ok(false),
            _ => Err(Error::failure(format!("cannot claim the issue: {}", error.message))),
        },
    }
}

pub async fn delete(repo: &Repo, remote: &str, name: u64) -> Result<()> {
    push_no_code(repo, remote, &format!(":{}", place(name))).await
}

fn place(name: u64) -> String {
    format!("refs/spar/claims/{name}")
}
