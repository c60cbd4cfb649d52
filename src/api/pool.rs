//! Lending the pool's worktrees to runs. No person is shown one, so nothing there is theirs.
//!
//! A set stays with a run that has a branch until that has ended, and through an interruption.

use std::path::PathBuf;

use super::{Workspace, job::new_id};
use crate::{
    checks::own_files,
    error::Result,
    files,
    model::{
        job::Job,
        work::{ATTACHMENTS, Work},
    },
    workflows::Services,
    worktrees::{self, Pool, Set, WorktreeId, shown},
};

impl Workspace {
    /// The folder for `job`'s worktrees. This process must be its lead.
    pub(super) async fn lease_worktrees(&self, job: &Job) -> Result<PathBuf> {
        shown::reopen(&worktrees::shown(&self.repo, job)).await?;
        if !job.uses_pool {
            return Ok(job.home.clone());
        }
        let mut pool = Pool::lock(&self.repo).await?;
        let mut key = self.repo.checkout_key().await?;
        // A change that the user distrusts enough for a strict sandbox stays apart from their tickets.
        if job.kind.subject().is_some() && job.sandbox.mode().is_strict() {
            key += " reviews";
        }
        let fits = |set: &&Set| {
            set.key == key
                && set.folder.parent() == job.home.parent()
                && (set.run.is_none() || matches!(self.is_in_use(set), Ok(false)))
        };
        // The one that was used last is the warmest.
        let set = pool.set_of(&job.run).or_else(|| pool.sets.iter().rfind(fits).cloned());
        let set = set.unwrap_or_else(|| {
            let name = self.repo.root().file_name().unwrap_or_default().display();
            let folder = job.home.with_file_name(format!("{name}-pool-{}", new_id()));
            Set { folder, key: key.clone(), run: None, is_warm: false }
        });
        files::private_folder(&set.folder)?;
        pool.put(Set { run: Some(job.run.clone()), ..set.clone() })?;
        Ok(set.folder)
    }

    /// Whether a run has `set`. One with no branch has no work there, and so needs it only while it has a lead.
    pub(crate) fn is_in_use(&self, set: &Set) -> Result<bool> {
        let Some(run) = &set.run else { return Ok(false) };
        Ok(self.journal.run(run)?.is_some_and(|row| row.branch.is_some())
            || self.lead_of(run)?.is_some())
    }

    /// Removes the sets that were used longest ago, until at most `limit` are idle.
    pub(super) async fn trim_pool(&self, limit: usize) -> Result<()> {
        let mut pool = Pool::lock(&self.repo).await?;
        let mut idle = Vec::new();
        for set in pool.sets.iter().rev() {
            if !self.is_in_use(set)? {
                idle.push(set.clone());
            }
        }
        for set in idle.iter().skip(limit) {
            self.remove_set(&mut pool, set).await?;
        }
        Ok(())
    }

    pub(crate) async fn remove_set(&self, pool: &mut Pool<'_>, set: &Set) -> Result<()> {
        worktrees::remove(&self.repo, &set.folder).await?;
        pool.forget(&set.folder)
    }
}

/// Readies all but the branch's worktree for the next run, or removes them if there is no pool.
pub async fn release_spares(cx: &Services, work: &Work) -> Result<()> {
    for (id, worktree) in cx.worktrees.spares(work).await? {
        match id {
            _ if !cx.job.uses_pool || !worktree.exists() => worktree.remove().await?,
            WorktreeId::Review(_) | WorktreeId::Critic | WorktreeId::Base => {
                worktree.remove_untracked().await?;
            }
            WorktreeId::Slot(_) => {
                files::remove_all(own_files(&worktree).await?).await?;
                cx.worktrees.free(id)?;
            }
            // The checker clears its own before each use.
            _ => {}
        }
    }
    Ok(())
}

/// Makes the folder that the outcome names. If the run `is_over`, the ignored files that its agents made move there.
pub async fn show(cx: &Services, work: &Work, is_over: bool) -> Result<()> {
    let main = cx.worktrees.get(WorktreeId::Main);
    let shown = cx.worktrees.show(work).await?;
    let is_missing = |path: &PathBuf| shown.path().join(path).symlink_metadata().is_err();
    let mut copies = cx.job.copies.clone();
    copies.retain(|path| is_missing(path) && cx.repo.root().join(path).exists());
    shown.copy_in(&copies).await?;
    if is_over && cx.job.uses_pool {
        let own = own_files(&main).await?;
        let own = own.iter().filter_map(|path| path.strip_prefix(main.path()).ok());
        let own = own.filter(|path| !path.starts_with(ATTACHMENTS) && is_missing(&path.into()));
        let moves = own.map(|path| (main.path().join(path), shown.path().join(path)));
        let stays_inside =
            |(_, to): &(PathBuf, PathBuf)| crate::untrusted::obstacle(shown.path(), to).is_none();
        files::move_all(moves.filter(stays_inside).collect()).await?;
    }
    shown::close(&shown).await
}

/// Gives the run's set back to the pool. Its branch's worktree shows work that is safe elsewhere.
pub async fn give_back(cx: &Services) -> Result<()> {
    let mut pool = Pool::lock(&cx.repo).await?;
    let main = cx.worktrees.get(WorktreeId::Main);
    let Some(set) = pool.set_of(&cx.job.run) else { return Ok(()) };
    if main.exists() {
        files::remove_all([own_files(&main).await?, vec![main.aside()]].concat()).await?;
        cx.worktrees.free(WorktreeId::Main)?;
    }
    pool.put(Set { run: None, is_warm: true, ..set })
}

/// Removes the run's own folder, unless a person has put something there since it left `work`.
pub async fn remove_shown(cx: &Services, work: &Work) -> Result<()> {
    let shown = worktrees::shown(&cx.repo, &cx.job);
    if shown.path().exists() {
        cx.worktrees.show(work).await?;
        shown::close(&shown).await?;
    }
    if shown::is_edited(&shown, work).await? {
        return Ok(());
    }
    worktrees::remove(&cx.repo, &cx.job.home).await
}

/// For a run with no branch, however it has ended.
pub async fn release_all(cx: &Services, work: &Work) -> Result<()> {
    release_spares(cx, work).await?;
    give_back(cx).await?;
    worktrees::remove(&cx.repo, &cx.job.home).await
}

/// Leaves nothing of a run that was refused, but for a set that was warm before it.
pub async fn withdraw(cx: &Services, work: &Work) -> Result<()> {
    let mut pool = Pool::lock(&cx.repo).await?;
    match pool.set_of(&cx.job.run) {
        Some(set) if !set.is_warm => {
            worktrees::remove(&cx.repo, &set.folder).await?;
            pool.forget(&set.folder)?;
        }
        Some(_) => release_spares(cx, work).await?,
        None => {}
    }
    drop(pool);
    give_back(cx).await?;
    worktrees::remove(&cx.repo, &cx.job.home).await
}
