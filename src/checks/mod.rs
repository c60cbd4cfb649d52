//! Running the project's own commands on a tree, with their setup, and reading their results.
//!
//! An agent's worktree proves nothing, since it holds whatever the agent left there. The checks that
//! decide run in a worktree that no agent writes to. Nothing here knows of steps or of a workflow.

mod attempt;
mod baseline;
mod command;
mod confined;
mod environment;
mod examples;
pub mod excerpt;
mod executor;
pub mod failures;
pub mod hooks;
mod judge;
mod lock;
pub mod obstacle;
mod output;
mod programs;
pub mod refusal;
mod rerun;
mod script;
mod services;
mod setup;
mod throwaway;
mod tools;
mod trial;
mod venv;
mod verdict;

use std::{cell::RefCell, collections::HashMap, path::PathBuf, rc::Rc};

use executor::Executor;
pub use executor::Progress;
pub use judge::Terms;
pub use rerun::Confirmed;
pub use services::Running as RunningServices;
pub use setup::{Installer, own_files, walk_from};
use spar_actors::process::Timeouts;
use spar_mailbox_schemas::Role;
use tokio_util::sync::CancellationToken;
pub use tools::missing as missing_tool;
pub use trial::Trial;

use crate::{
    error::{Error, Result},
    model::{job::Job, service::ServiceTable, settings::Checks, stop::Halt},
    repo::{Repo, Worktree},
};

/// What to run, and within which limits.
#[derive(Clone)]
pub struct Settings {
    pub checks: Checks,
    pub services: ServiceTable,
    /// Whether `setup` is spar's own choice, which is then made again for each tree.
    pub finds_setup: bool,
    /// Ignored files that each worktree gets a copy of.
    pub copies: Vec<PathBuf>,
    /// Whether what fails on the base may go on failing.
    pub no_new_failures: bool,
    pub timeouts: Timeouts,
}

/// Runs checks on a tree, and says which failures count. Its `installer` sets up the worktree, and
/// its `executor` runs each command.
pub struct Checker {
    pub repo: Repo,
    pub settings: Rc<Settings>,
    pub installer: Installer,
    executor: Executor,
    /// A cache of [`pass_alone`](Self::pass_alone), by the tree and the tests.
    passes_alone: RefCell<HashMap<(String, Vec<String>), bool>>,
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
            services: job.services.clone(),
            finds_setup: job.finds_setup,
            copies: job.copies.clone(),
            no_new_failures: job.no_new_failures(),
            timeouts: job.timeouts(Role::Lead, None),
        }
    }
}

impl Checker {
    /// No agent writes to the `clean` worktree. Logs go to `folder`.
    pub fn new(
        repo: Repo,
        settings: Settings,
        clean: Worktree,
        folder: PathBuf,
        progress: Progress,
        cancel: CancellationToken,
    ) -> Self {
        let settings = Rc::new(settings);
        let executor =
            Executor { repo: repo.clone(), settings: settings.clone(), folder, progress, cancel };
        let installer = Installer::new(executor.clone(), clean);
        Self { repo, settings, installer, executor, passes_alone: RefCell::default() }
    }

    /// One for other checks of the same run.
    pub fn with_settings(&self, settings: Settings, clean: Worktree) -> Self {
        let Executor { repo, folder, progress, cancel, .. } = self.executor.clone();
        Self::new(repo, settings, clean, folder, progress, cancel)
    }
}
