//! Pushing a run's commits, once every one of them has been read.

use std::{collections::BTreeSet, fmt};

use spar_actors::secrets::redacted;

use crate::{
    error::{Error, Result},
    model::{evidence::listed, git::Commit, job::Job},
    repo::{Repo, Sighting},
};

/// What must not leave in a commit, even if a later one corrects it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Secret {
        name: String,
        /// `None` for a commit's message or a file's name.
        path: Option<String>,
    },
    /// On a forge, a workflow runs with the repository's secrets.
    Unpermitted(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret { name, path: Some(path) } => write!(f, "{path} has the value of {name}"),
            Self::Secret { name, path: None } => {
                write!(f, "a commit's message or a file's name has the value of {name}")
            }
            Self::Unpermitted(path) => write!(f, "{path} is protected, and was changed"),
        }
    }
}

/// The faults in the commits that lead to `tip` and to none of `published`. The work of `job` lies on `base`.
pub async fn faults(
    repo: &Repo,
    job: &Job,
    base: &Commit,
    tip: &Commit,
    published: &[Commit],
) -> Result<BTreeSet<Fault>> {
    let secrets = repo.secrets_in_commits(tip, published).await?.into_iter();
    let secret = |Sighting { file, name }| Fault::Secret { name, path: file.map(|(path, _)| path) };
    let not_own = [published, &[base.clone(), job.base.commit.clone()]].concat();
    let mut paths = repo.changed(&base.tree, &tip.tree).await?;
    paths.extend(repo.paths_in_commits(tip, &not_own).await?);
    let unpermitted = job.protection.touched(&paths).forbidden.into_iter().map(Fault::Unpermitted);
    Ok(secrets.map(secret).chain(unpermitted).collect())
}

/// Creates or advances `branch` on `remote`. `on_remote` are commits that it is known to have.
pub async fn push(
    repo: &Repo,
    job: &Job,
    base: &Commit,
    tip: &Commit,
    mut on_remote: Vec<Commit>,
    remote: &str,
    branch: &str,
) -> Result<()> {
    let refusal = |error: Error| error.at("nothing was pushed");
    repo.learn_secrets(&job.copies).map_err(refusal)?;
    if redacted(branch) != branch {
        return Err(refusal(Error::failure("the branch's name has a secret")));
    }
    on_remote.extend(repo.pushed(&job.run).await?);
    let faults = faults(repo, job, base, tip, &on_remote).await.map_err(refusal)?;
    if let Some(first) = faults.first() {
        let all: Vec<_> = faults.iter().map(Fault::to_string).collect();
        let hint = match first {
            Fault::Secret { .. } => {
                "have it taken out, with `spar say -m TEXT`. No flag publishes a secret"
            }
            Fault::Unpermitted(_) => "to accept that change, resume with --allow PATH",
        };
        return Err(refusal(Error::failure(listed(&all)).hint(hint)));
    }
    require_none_removed(repo, &job.run, tip, remote, branch).await.map_err(refusal)?;
    repo.mark_pushed(&job.run, tip).await?;
    repo.git_push(&[], remote, &format!("{}:refs/heads/{branch}", tip.id)).await.map_err(
        |error| {
            error.hint(format!(
                "if someone has pushed to {branch}, merge that into your own {branch}; spar never \
             forces a push"
            ))
        },
    )?;
    repo.mark_on_remote(&job.run, tip).await
}

/// A person may have deleted the remote's `branch`, or removed a commit by force. git would let `tip` put that back.
async fn require_none_removed(
    repo: &Repo,
    run: &str,
    tip: &Commit,
    remote: &str,
    branch: &str,
) -> Result<()> {
    let Some(seen) = repo.on_remote(run).await? else { return Ok(()) };
    let name = format!("refs/heads/{branch}");
    let Some(id) = repo.remote_id(remote, &name).await? else {
        let message =
            format!("{branch} has been deleted on {remote}, and a push would put its commits back");
        let hint = format!(
            "if you want that, run `git push {remote} {}:{name}`, and resume",
            seen.short()
        );
        return Err(Error::failure(message).hint(hint));
    };
    if id == *seen.id {
        return Ok(());
    }
    let theirs = repo.fetch_commit(remote, &name).await?;
    match repo.merge_base(&seen, tip).await? {
        Some(kept) if !repo.is_ancestor(&kept, &theirs).await? => Err(Error::failure(format!(
            "{} has been removed from {branch} on {remote}, and a push would put it back",
            kept.short()
        ))
        .hint(format!(
            "move your newer commits with `git rebase --onto {} {} {branch}`, and resume",
            theirs.short(),
            kept.short()
        ))),
        _ => Ok(()),
    }
}
