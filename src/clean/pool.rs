//! Cleaning the pool of worktrees, and the sandbox's package caches.

use std::path::PathBuf;

use serde::Serialize;

use super::Cleaner;
use crate::{error::Result, files, sandbox::CACHES, worktrees::Pool};

/// One team's worktrees in the pool, or the sandbox's package caches.
#[derive(Serialize)]
pub struct PoolEntry {
    pub folder: PathBuf,
    pub bytes: u64,
    /// The run that has them.
    pub run: Option<String>,
    /// Why they stay.
    pub kept: Option<&'static str>,
}

impl Cleaner<'_> {
    pub async fn survey_pool(&self) -> Result<Vec<PoolEntry>> {
        let pool = Pool::lock(&self.workspace.repo).await?;
        let mut all = Vec::new();
        for set in pool.sets.iter().rev() {
            let kept = self.workspace.is_in_use(set)?.then_some("its run has not ended");
            all.push(PoolEntry {
                folder: set.folder.clone(),
                bytes: 0,
                run: set.run.clone(),
                kept,
            });
        }
        drop(pool);
        let kept =
            (!self.workspace.journal.live_runs()?.is_empty()).then_some("a run may be using them");
        all.extend(self.caches().map(|folder| PoolEntry { folder, bytes: 0, run: None, kept }));
        for entry in &mut all {
            entry.bytes = files::size(entry.folder.clone()).await?;
        }
        Ok(all)
    }

    /// Removes what was `shown`, unless a run has taken it since. Says whether it is gone.
    pub async fn tidy_pool(&self, shown: &PoolEntry) -> Result<bool> {
        let mut pool = Pool::lock(&self.workspace.repo).await?;
        match pool.sets.iter().find(|set| set.folder == shown.folder).cloned() {
            Some(set) if self.workspace.is_in_use(&set)? => Ok(false),
            Some(set) => self.workspace.remove_set(&mut pool, &set).await.map(|()| true),
            None if self.caches().as_ref() != Some(&shown.folder) => Ok(true),
            None if !self.workspace.journal.live_runs()?.is_empty() => Ok(false),
            None => files::remove_all(vec![shown.folder.clone()]).await.map(|()| true),
        }
    }

    /// The sandbox's package caches, if there are any.
    fn caches(&self) -> Option<PathBuf> {
        self.workspace
            .repo
            .state_folder()
            .join(CACHES)
            .read_link()
            .ok()
            .filter(|folder| folder.is_dir())
    }
}
