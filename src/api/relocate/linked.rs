//! Journal format 4 had linked worktrees. This makes clones of them, once.

use std::path::{Path, PathBuf};

use super::{home_for_copy, mark_as_copy};
use crate::{
    api::Workspace,
    error::Result,
    files,
    journal::Entry,
    repo::{Repo, git_folder_of},
    worktrees::{self, Pool, WorktreeId},
};

/// The list of a pool of linked worktrees, as journal format 4 has it.
const LINKED_POOL: &str = "pool.json";

/// Makes each run's linked worktrees clones in its own folder. Says whether none is left.
pub(super) async fn unlink_worktrees(workspace: &Workspace) -> Result<bool> {
    let Workspace { repo, journal, .. } = workspace;
    let file = repo.state_folder().join(LINKED_POOL);
    let sets = Pool::read(&file);
    let mut is_done = true;
    for row in journal.runs()? {
        if workspace.lead_of(&row.id)?.is_some() {
            is_done = false;
            continue;
        }
        let mut job = journal.job(&row.id)?;
        let set = sets.iter().find(|set| set.run.as_ref() == Some(&row.id));
        let folder = set.map_or(&job.home, |set| &set.folder).clone();
        if belongs_to_original(repo, &folder) {
            job.home = home_for_copy(&job, &mark_as_copy(repo, &job)?);
            journal.writer()?.write([Entry::job(&job)?]).await?;
            continue;
        }
        // Its dead lead's agent may still be writing there.
        if row.state.is_live() {
            repo.for_run(&row.id).launcher().sweep().await;
        }
        if set.is_some() {
            job.uses_pool = false;
            journal.writer()?.write([Entry::job(&job)?]).await?;
            let ids = WorktreeId::all_in(&folder).into_iter();
            files::move_all(ids.map(|id| (id.path_in(&folder), id.path_in(&job.home))).collect())
                .await?;
        }
        for id in WorktreeId::all_in(&job.home) {
            let worktree = worktrees::worktree(repo, &job.home, job.branch.as_deref(), id);
            if let Some(entry) = entry_of(repo, worktree.path()) {
                worktree.unlink(&entry).await?;
                files::remove_all(vec![entry]).await?;
            }
        }
    }
    if is_done {
        for set in sets {
            let worktrees = WorktreeId::all_in(&set.folder).into_iter();
            let entries = worktrees.filter_map(|id| entry_of(repo, &id.path_in(&set.folder)));
            files::remove_all(entries.collect()).await?;
            if !belongs_to_original(repo, &set.folder) {
                worktrees::remove(repo, &set.folder).await?;
            }
        }
        files::remove_all(vec![file]).await?;
    }
    Ok(is_done)
}

/// This repository's folder about the linked worktree at `path`.
fn entry_of(repo: &Repo, path: &Path) -> Option<PathBuf> {
    let entries = repo.common_folder().join("worktrees");
    Some(entries.join(git_folder_of(path)?.file_name()?)).filter(|entry| entry.is_dir())
}

/// Whether the worktrees in `folder` are linked to the original, of which this repository is a copy.
fn belongs_to_original(repo: &Repo, folder: &Path) -> bool {
    let linked = git_folder_of(&WorktreeId::Main.path_in(folder));
    let linked = linked.and_then(|linked| linked.canonicalize().ok());
    linked.is_some_and(|linked| !linked.starts_with(repo.common_folder()))
}
