//! Running the project's own commands on a tree, with their setup, and reading their results.
//!
//! An agent's worktree proves nothing, since it holds whatever the agent left there. The checks that
//! decide run in a worktree that no agent writes to. Nothing here knows of steps or of a workflow.

mod attempt;
mod baseline;
mod command;
mod commit;
mod confined;
mod environment;
pub mod excerpt;
pub mod failures;
mod ignored;
mod judge;
mod lock;
pub mod obstacle;
mod prepare_agent;
mod prepare_clean;
mod programs;
mod python;
mod record;
pub mod refusal;
mod rerun;
mod script;
mod setup;
mod tools;
mod trial;
mod untracked;
mod venv;
mod verdict;

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
};

pub use commit::HOOKS;
pub use judge::Terms;
pub use record::own_files;
pub use rerun::Confirmed;
use script::Script;
use spar_actors::process::Timeouts;
use spar_mailbox_schemas::Role;
use tokio_util::sync::CancellationToken;
pub use tools::missing as missing_tool;
pub use trial::Trial;

use crate::{
    error::{Error, Result},
    journal::Recorder,
    model::{
        check::{Baseline, CheckRun},
        git::TreeId,
        job::Job,
        mail::Mail,
        settings::Checks,
        stop::Halt,
    },
    repo::{Repo, Worktree},
};

/// What to run, and within which limits.
#[derive(Clone)]
pub struct Settings {
    pub checks: Checks,
    /// Whether `setup` is spar's own choice, which is then made again for each tree.
    pub finds_setup: bool,
    /// Ignored files that each worktree gets a copy of.
    pub copies: Vec<PathBuf>,
    /// Whether what fails on the base may go on failing.
    pub no_new_failures: bool,
    pub timeouts: Timeouts,
}

type TestFiles = (TreeId, Vec<String>);

pub struct Checker {
    pub repo: Repo,
    pub settings: Settings,
    /// The worktree that no agent writes to.
    clean: Worktree,
    /// For logs.
    folder: PathBuf,
    recorder: Option<Recorder>,
    cancel: CancellationToken,
    /// The last run of the tests that nothing was wrong with, and its tree. Proofs compare with it.
    pub suite: RefCell<Option<(TreeId, CheckRun)>>,
    has_baseline: Cell<bool>,
    /// The last test files that were run by themselves on a tree, and whether they passed.
    alone: RefCell<Option<(TestFiles, bool)>>,
    /// The last tree that all the checks passed at once, and their runs.
    green: RefCell<Option<(TreeId, Baseline)>>,
}

/// Why the checks gave no result.
#[derive(Debug)]
pub enum Aborted {
    Cancelled,
    Error(Error),
}

pub type Checked<T> = Result<T, Aborted>;

impl From<Error> for Aborted {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Aborted> for Halt {
    fn from(aborted: Aborted) -> Self {
        match aborted {
            Aborted::Cancelled => Self::stopped(),
            Aborted::Error(error) => Self::Error(error),
        }
    }
}

impl Settings {
    pub fn of(job: &Job) -> Self {
        Self {
            checks: job.checks.clone(),
            finds_setup: job.finds_setup,
            copies: job.copies.clone(),
            no_new_failures: job.no_new_failures(),
            timeouts: job.timeouts(Role::Lead, None),
        }
    }
}

impl Checker {
    pub fn new(
        repo: Repo,
        settings: Settings,
        clean: Worktree,
        folder: PathBuf,
        recorder: Option<Recorder>,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            repo,
            settings,
            clean,
            folder,
            recorder,
            cancel,
            suite: RefCell::default(),
            alone: RefCell::default(),
            green: RefCell::default(),
            has_baseline: Cell::new(false),
        }
    }

    async fn post(&self, mail: impl Into<Mail>) -> Result<()> {
        match &self.recorder {
            Some(recorder) => recorder.post(mail).await,
            None => Ok(()),
        }
    }
}
