//! After a repository has been moved, its runs keep their worktrees. In a copy, they get new ones.

use std::{collections::HashSet, path::Path};

use super::job::new_id;
use crate::{
    error::Result,
    journal::{Entry, Journal},
    model::job::Job,
    repo::Repo,
    worktrees::{Pool, Set},
};

pub async fn relocate(repo: &Repo, journal: &Journal) -> Result<()> {
    if repo.broken_links().is_empty() {
        return Ok(());
    }
    let mut pool = Pool::lock(repo).await?;
    let _lock = repo.lock().await?;
    let (runs, sets) = (journal.runs()?, pool.sets.clone());
    let mut moved = HashSet::new();
    for link in repo.broken_links() {
        let Some(folder) = link.worktree.parent() else { continue };
        let set = sets.iter().find(|set| set.folder.file_name() == folder.file_name());
        let owner = runs.iter().find(|row| match set {
            Some(set) => set.run.as_ref() == Some(&row.id),
            None => folder.to_string_lossy().ends_with(&row.id),
        });
        // The user's own worktrees are theirs to repair.
        if set.is_none() && owner.is_none() {
            continue;
        }
        let inside = link.inside.as_ref().and_then(|worktree| worktree.parent());
        if link.is_taken || inside.is_some() {
            let is_listed = pool.sets.iter().any(|set| set.folder == folder);
            // A run that has left the pool has a folder of its own, and no link to tell of it.
            for row in
                runs.iter().filter(|row| is_listed || owner.is_some_and(|owner| owner.id == row.id))
            {
                let mut job = journal.job(&row.id)?;
                let is_here = job.home == folder
                    || (is_listed && job.uses_pool && job.home.parent() == folder.parent());
                if is_here && moved.insert(&row.id) {
                    let has_worktrees =
                        !job.uses_pool || sets.iter().any(|set| set.run.as_ref() == Some(&row.id));
                    rehome(repo, &mut job, inside, link.is_taken && has_worktrees)?;
                    journal.writer()?.write([Entry::job(&job)?]).await?;
                }
            }
            if let Some((set, inside)) = set.zip(inside) {
                pool.put(Set { folder: inside.into(), ..set.clone() })?;
            }
            pool.forget(folder)?;
        }
        repo.relink(link).await?;
    }
    Ok(())
}

/// `inside` is a folder of worktrees that has come along with the repository. If the run's own
/// `are_taken`, the original may be running it too.
fn rehome(repo: &Repo, job: &mut Job, inside: Option<&Path>, are_taken: bool) -> Result<()> {
    let (mark, name) = (new_id(), repo.root().file_name().unwrap_or_default().display());
    if are_taken {
        repo.set_mark(&job.run, &mark)?;
    }
    if are_taken && inside.is_none() {
        job.warnings.push(format!(
            "This repository is a copy, so the run has new worktrees. Edits that were no part of a \
             finished turn stay with the original, in {}.",
            job.home.display()
        ));
    }
    job.home = match inside {
        Some(inside) => inside.with_file_name(job.home.file_name().unwrap_or_default()),
        None => job.home.with_file_name(format!("{name}-{mark}-{}", job.run)),
    };
    Ok(())
}
