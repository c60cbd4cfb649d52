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
        if link.is_taken && job.home == home {
            let (mark, name) = (new_id(), repo.root().file_name().unwrap_or_default().display());
            repo.set_mark(&row.id, &mark)?;
            job.home.set_file_name(format!("{name}-{mark}-{}", row.id));
            job.warnings.push(format!(
                "This repository is a copy, so the run has new worktrees. Edits that were no part \
                 of a finished turn stay with the original, in {}.",
                home.display()
            ));
            journal.writer()?.write([Entry::job(&job)?]).await?;
        }
        repo.mend(link).await?;
    }
    Ok(())
}
