//! After a repository has been moved, its runs keep their worktrees. In a copy, they get new ones.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Workspace, job::new_id};
use crate::{
    error::{Context, Result},
    files,
    journal::Entry,
    repo::git_folder_of,
    worktrees::{self, Pool, Set, WorktreeId},
};

/// In the state folder: a link to where the git folder was when spar last ran.
const LOCATION: &str = "location";
/// The list of a pool of linked worktrees, as journal format 4 has it.
const LINKED_POOL: &str = "pool.json";

impl Workspace {
    pub(super) async fn relocate(&self) -> Result<()> {
        let (note, here) = (self.repo.state_folder().join(LOCATION), self.repo.common_folder());
        let was = || fs::read_to_string(&note).ok().map(PathBuf::from);
        if was().as_deref() == Some(here) {
            return Ok(());
        }
        let mut pool = Pool::lock(&self.repo).await?;
        let is_done = match was() {
            Some(was) if was == here => true,
            Some(was) => self.follow_move(&mut pool, &was).await.map(|()| true)?,
            None => self.unlink_worktrees().await?,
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
            let mark = new_id();
            if is_copy {
                self.repo.set_mark(&job.run, &mark)?;
            }
            if let Some(home) = inside(&job.home) {
                job.home = home;
            } else if is_copy {
                let is_unfinished = pool.set_of(&job.run).is_some() || !row.state.is_final();
                job.warnings.extend(is_unfinished.then(|| COPIED.into()));
                job.home = job.home.with_file_name(format!("copy-{mark}-{}", job.run));
            }
            self.journal.writer()?.write([Entry::job(&job)?]).await?;
            worktrees::shown(&self.repo, &job).borrow_from_here()?;
        }
        for set in pool.sets.clone() {
            let folder = inside(&set.folder).or((!is_copy).then(|| set.folder.clone()));
            pool.forget(&set.folder)?;
            folder.map_or(Ok(()), |folder| pool.put(Set { folder, ..set }))?;
        }
        Ok(())
    }

    /// Makes each run's linked worktrees clones in its own folder. Says whether none is left.
    async fn unlink_worktrees(&self) -> Result<bool> {
        let file = self.repo.state_folder().join(LINKED_POOL);
        let (sets, mut is_done) = (Pool::read(&file), true);
        for row in self.journal.runs()? {
            if self.lead_of(&row.id)?.is_some() {
                is_done = false;
                continue;
            }
            let mut job = self.journal.job(&row.id)?;
            let set = sets.iter().find(|set| set.run.as_ref() == Some(&row.id));
            let folder = set.map_or(&job.home, |set| &set.folder).clone();
            if self.is_another_s(&folder) {
                let mark = new_id();
                self.repo.set_mark(&job.run, &mark)?;
                job.home = job.home.with_file_name(format!("copy-{mark}-{}", job.run));
                self.journal.writer()?.write([Entry::job(&job)?]).await?;
                continue;
            }
            // Its dead lead's agent may still be writing there.
            if row.state.is_live() {
                self.repo.for_run(&row.id).launcher().sweep().await;
            }
            if set.is_some() {
                job.uses_pool = false;
                self.journal.writer()?.write([Entry::job(&job)?]).await?;
                let ids = WorktreeId::all_in(&folder).into_iter();
                files::move_all(
                    ids.map(|id| (id.path_in(&folder), id.path_in(&job.home))).collect(),
                )
                .await?;
            }
            for id in WorktreeId::all_in(&job.home) {
                let worktree =
                    worktrees::worktree(&self.repo, &job.home, job.branch.as_deref(), id);
                if let Some(entry) = self.entry_of(worktree.path()) {
                    worktree.unlink(&entry).await?;
                    files::remove_all(vec![entry]).await?;
                }
            }
        }
        if is_done {
            for set in sets {
                let worktrees = WorktreeId::all_in(&set.folder).into_iter();
                let entries = worktrees.filter_map(|id| self.entry_of(&id.path_in(&set.folder)));
                files::remove_all(entries.collect()).await?;
                if !self.is_another_s(&set.folder) {
                    worktrees::remove(&self.repo, &set.folder).await?;
                }
            }
            files::remove_all(vec![file]).await?;
        }
        Ok(is_done)
    }

    /// This repository's folder about the linked worktree at `path`.
    fn entry_of(&self, path: &Path) -> Option<PathBuf> {
        let entries = self.repo.common_folder().join("worktrees");
        Some(entries.join(git_folder_of(path)?.file_name()?)).filter(|entry| entry.is_dir())
    }

    /// Whether the worktrees in `folder` are linked to the original, of which this repository is a copy.
    fn is_another_s(&self, folder: &Path) -> bool {
        let linked = git_folder_of(&WorktreeId::Main.path_in(folder));
        let linked = linked.and_then(|linked| linked.canonicalize().ok());
        linked.is_some_and(|linked| !linked.starts_with(self.repo.common_folder()))
    }
}

const COPIED: &str = "This repository is a copy, so the run has new worktrees. Edits that were no part \
    of a finished turn stay with the original.";
