//! After a repository has been moved, its runs keep their worktrees. In a copy, they get new ones.

use super::job::new_id;
use crate::{
    error::Result,
    journal::{Entry, Journal},
    repo::Repo,
};

pub async fn relocate(repo: &Repo, journal: &Journal) -> Result<()> {
    if repo.broken_links().is_empty() {
        return Ok(());
    }
    let _lock = repo.lock().await?;
    let runs = journal.runs()?;
    for link in repo.broken_links() {
        // The user's own worktrees are theirs to repair.
        let Some(home) = link.worktree.parent() else { continue };
        let Some(row) = runs.iter().find(|row| home.to_string_lossy().ends_with(&row.id)) else {
            continue;
        };
        let mut job = journal.job(&row.id)?;
        let inside = link.inside.as_ref().and_then(|worktree| worktree.parent());
        if job.home == home && (link.is_taken || inside.is_some()) {
            let (mark, name) = (new_id(), repo.root().file_name().unwrap_or_default().display());
            if link.is_taken {
                repo.set_mark(&row.id, &mark)?;
            }
            job.home = inside.map_or_else(
                || home.with_file_name(format!("{name}-{mark}-{}", row.id)),
                Into::into,
            );
            job.warnings.extend(inside.is_none().then(|| format!(
                "This repository is a copy, so the run has new worktrees. Edits that were no part \
                 of a finished turn stay with the original, in {}.",
                home.display()
            )));
            journal.writer()?.write([Entry::job(&job)?]).await?;
        }
        repo.mend(link).await?;
    }
    Ok(())
}
