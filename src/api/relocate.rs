//! After a repository has been moved, its runs keep their worktrees. In a copy, they get new ones.

use std::path::Path;

use super::job::new_id;
use crate::{
    error::Result,
    journal::{Entry, Journal},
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
    for link in repo.broken_links() {
        let Some(folder) = link.worktree.parent() else { continue };
        let set = sets.iter().find(|set| set.folder.file_name() == folder.file_name());
        let row = runs.iter().find(|row| match set {
            Some(set) => set.run.as_ref() == Some(&row.id),
            None => folder.to_string_lossy().ends_with(&row.id),
        });
        // The user's own worktrees are theirs to repair.
        if set.is_none() && row.is_none() {
            continue;
        }
        let inside = link.inside.as_ref().and_then(|worktree| worktree.parent());
        if link.is_taken || inside.is_some() {
            let is_listed = pool.sets.iter().any(|set| set.folder == folder);
            if let Some(mut job) = row.map(|row| journal.job(&row.id)).transpose()?
                && (is_listed || job.home == folder)
            {
                let (mark, name) =
                    (new_id(), repo.root().file_name().unwrap_or_default().display());
                if link.is_taken {
                    repo.set_mark(&job.run, &mark)?;
                }
                job.warnings.extend(inside.is_none().then(|| format!(
                    "This repository is a copy, so the run has new worktrees. Edits that were no part \
                     of a finished turn stay with the original, in {}.",
                    job.home.display()
                )));
                let beside =
                    |inside: &Path| inside.with_file_name(job.home.file_name().unwrap_or_default());
                job.home = inside.map_or_else(
                    || job.home.with_file_name(format!("{name}-{mark}-{}", job.run)),
                    beside,
                );
                journal.writer()?.write([Entry::job(&job)?]).await?;
            }
            if let Some((set, inside)) = set.zip(inside) {
                pool.put(Set { folder: inside.into(), ..set.clone() })?;
            }
            pool.forget(folder)?;
        }
        repo.mend(link).await?;
    }
    Ok(())
}
