//! What a workflow is handed.

use std::rc::Rc;

use crate::{
    checks::Checker,
    engine::{Allowance, Steps},
    journal::{Journal, Recorder},
    model::job::Job,
    repo::Repo,
    team::Turns,
    worktrees::Worktrees,
};

/// Each has one job, and knows nothing of workflows. This only carries them, and has no methods.
#[derive(Clone)]
pub struct Services {
    pub job: Rc<Job>,
    pub steps: Rc<Steps>,
    pub allowance: Allowance,
    pub turns: Rc<Turns>,
    pub checker: Rc<Checker>,
    pub worktrees: Rc<Worktrees>,
    pub repo: Repo,
    pub journal: Rc<Journal>,
    pub recorder: Recorder,
    /// Held while the base is checked, which parallel tasks may all ask for.
    pub base_lock: Rc<tokio::sync::Mutex<()>>,
}
