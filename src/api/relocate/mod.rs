//! After a repository has been moved, its runs keep their worktrees. In a copy, they get new ones.

mod linked;

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Workspace, job::new_id};
use crate::{
    error::{Context, Result},
    journal::Entry,
    model::job::Job,
    repo::Repo,
    worktrees::{self, Pool, Set},
};

/// In the state folder: a link to where the git folder was when spar last ran.
const LOCATION: &str = "location";

impl Workspace {
    pub(super) async fn relocate(&self) -> Result<()> {
        let note = self.repo.state_folder().join(LOCATION);
        let here = self.repo.common_folder();
        let was = || fs::read_to_string(&note).ok().map(PathBuf::from);
        if was().as_deref() == Some(here) {
            return Ok(());
        }
        let mut pool = Pool::lock(&self.repo).await?;
        let is_done = match was() {
            Some(was) if was == here => true,
            Some(was) => self.follow_move(&mut pool, &was).await.map(|()| true)?,
            None => linked::unlink_worktrees(self).await?,
        };
        if is_done {
            fs::write(&note, here.as_os_str().as_encoded_bytes()).cannot_at("write", &note)?;
        }
        Ok(())
    }

    /// The git folder `was` elsewhere.
    async fn follow_move(&self, pool: &mut Pool<'_>, was: &Path) -> Result<()> {
        let is_copy = was.join("spar").join(LOCATION).exists();
        // Worktrees that lay inside the repository have come along.
        let inside = |folder: &Path| {
            let rest = folder.strip_prefix(was.parent()?).ok()?;
            Some(self.repo.common_folder().parent()?.join(rest))
        };
        for row in self.journal.runs()? {
            let mut job = self.journal.job(&row.id)?;
            let mark = if is_copy { Some(mark_as_copy(&self.repo, &job)?) } else { None };
            if let Some(home) = inside(&job.home) {
                job.home = home;
            } else if let Some(mark) = mark {
                let is_unfinished = pool.set_of(&job.run).is_some() || !row.state.is_final();
                if is_unfinished {
                    job.warnings.push(COPIED.into());
                }
                job.home = home_for_copy(&job, &mark);
            }
            self.journal.writer()?.write([Entry::job(&job)?]).await?;
            worktrees::shown(&self.repo, &job).borrow_from_here()?;
        }
        for set in pool.sets.clone() {
            let folder = inside(&set.folder).or((!is_copy).then(|| set.folder.clone()));
            pool.forget(&set.folder)?;
            if let Some(folder) = folder {
                pool.put(Set { folder, ..set })?;
            }
        }
        Ok(())
    }
}

const COPIED: &str = "This repository is a copy, so the run has new worktrees. Edits that were no part \
    of a finished turn stay with the original.";

/// Gives the run's processes a mark of their own, since the original may be running it too.
fn mark_as_copy(repo: &Repo, job: &Job) -> Result<String> {
    let mark = new_id();
    repo.set_mark(&job.run, &mark)?;
    Ok(mark)
}

fn home_for_copy(job: &Job, mark: &str) -> PathBuf {
    job.home.with_file_name(format!("copy-{mark}-{}", job.run))
}
