//! What one attempt at the checks is to run.

use std::{path::Path, time::Duration};

use super::RunningServices;
use crate::{
    model::{check::Check, git::Snapshot},
    repo::Worktree,
};

/// What to run, on which files.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub files: &'a Snapshot,
    pub checks: &'a [Check],
    /// In place of the clean worktree. It shows the files already.
    pub agents_worktree: Option<&'a Worktree>,
    /// The name of a trial that only asks whether anything fails, on files that spar has altered.
    pub probe: Option<&'a str>,
    /// Whether the tests run although the build fails, and go on after a failure.
    pub keeps_going: bool,
    /// Whether runners are to stop at the first test that fails.
    pub fails_fast: bool,
    /// The only test files to run, with a runner that can be told so.
    pub only: &'a [String],
    /// The ids of the only tests to run, likewise.
    pub only_tests: &'a [String],
    /// The source files whose coverage the tests are to measure.
    pub measures: &'a [String],
    /// Whether it has just failed.
    pub is_rerun: bool,
    /// Whether the files are those that the run started from.
    pub is_base: bool,
    /// The services of the attempt that is under way.
    pub services: Option<&'a RunningServices>,
    /// The folder in which an example may write pictures.
    pub output: Option<&'a Path>,
    /// For all of its checks together.
    pub budget: Duration,
}

impl<'a> Trial<'a> {
    pub fn new(files: &'a Snapshot, checks: &'a [Check]) -> Self {
        Self {
            files,
            checks,
            agents_worktree: None,
            probe: None,
            keeps_going: false,
            fails_fast: false,
            only: &[],
            only_tests: &[],
            measures: &[],
            is_rerun: false,
            is_base: false,
            services: None,
            output: None,
            budget: Duration::MAX,
        }
    }
}
