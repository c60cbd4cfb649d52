//! The pool: sets of worktrees that outlast their runs, so that what was installed and built there is used again.
//!
//! A run has one set. A worktree's name there is its role, so one that an agent wrote to never judges.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tokio::sync::MutexGuard;

use crate::{error::Result, files, repo::Repo};

const FILE: &str = "sets.json";

/// One team's worktrees.
#[derive(Clone, Serialize, Deserialize)]
pub struct Set {
    pub folder: PathBuf,
    /// See [`Repo::checkout_key`].
    pub key: String,
    /// The run that has it.
    pub run: Option<String>,
    /// Whether a run has ended in it.
    pub is_warm: bool,
}

/// No other lead reads the list in order to change it, until this is dropped.
pub struct Pool<'a> {
    /// The one that was used last comes last.
    pub sets: Vec<Set>,
    file: PathBuf,
    _lock: (fs::File, MutexGuard<'a, ()>),
}

impl<'a> Pool<'a> {
    pub async fn lock(repo: &'a Repo) -> Result<Self> {
        let _lock = repo.lock_pool().await?;
        let file = repo.state_folder().join(FILE);
        Ok(Self { sets: Self::read(&file), file, _lock })
    }

    pub fn set_of(&self, run: &str) -> Option<Set> {
        self.sets.iter().find(|set| set.run.as_deref() == Some(run)).cloned()
    }

    /// Adds `set`, or changes it, as the one that was used last.
    pub fn put(&mut self, set: Set) -> Result<()> {
        self.sets.retain(|other| other.folder != set.folder);
        self.sets.push(set);
        self.save()
    }

    /// The folder of the set that `run` has. It takes no lock.
    pub fn folder_of(repo: &Repo, run: &str) -> Option<PathBuf> {
        let sets = Self::read(&repo.state_folder().join(FILE));
        sets.into_iter().find(|set| set.run.as_deref() == Some(run)).map(|set| set.folder)
    }

    /// If the list is lost, its worktrees stay where they are and new ones are made.
    pub fn read(file: &Path) -> Vec<Set> {
        serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default()
    }

    pub fn forget(&mut self, folder: &Path) -> Result<()> {
        self.sets.retain(|set| set.folder != folder);
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::replace_with_json(&self.file, &self.sets)
    }
}
