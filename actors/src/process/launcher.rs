//! The one place where processes start, so that each carries its run's mark.

use std::{ffi::OsStr, io, path::PathBuf};

use serde::{Serialize, de::DeserializeOwned};
use tokio::process::{Child, Command};
use uuid::Uuid;

use super::sweep;
use crate::link::Link;

/// Names the variable that holds the innermost mark. A mark is a variable of its own, so that a
/// spar that runs inside another's check keeps both.
const MARK_NAME: &str = "SPAR_MARK";
/// A git hook that runs spar has these set, and they would point our git at the user's index.
pub const GIT_LOCATIONS: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// Starts processes that can later be found by their mark, whatever became of their parents.
#[derive(Clone, Debug)]
pub struct Launcher {
    spar: PathBuf,
    variable: String,
    /// Like a path: a mark covers every mark that begins with it.
    mark: String,
}

impl Launcher {
    /// The launcher for all of a run. `spar` is the program that has the hidden subcommands.
    pub fn for_run(spar: PathBuf, run: &str) -> Self {
        Self { spar, variable: format!("{MARK_NAME}_{run}"), mark: "/".into() }
    }

    /// The launcher that started this process.
    pub(crate) fn inherited() -> io::Result<Self> {
        let variable = std::env::var(MARK_NAME).map_err(io::Error::other)?;
        let mark = std::env::var(&variable).map_err(io::Error::other)?;
        Ok(Self { spar: std::env::current_exe()?, variable, mark })
    }

    /// Whether a launcher started this process, or one of its ancestors.
    pub fn is_inside_a_run() -> bool {
        std::env::var_os(MARK_NAME).is_some()
    }

    /// A launcher whose sweep reaches only what it started.
    pub(crate) fn branch(&self) -> Self {
        Self { mark: format!("{}{}/", self.mark, Uuid::new_v4().simple()), ..self.clone() }
    }

    /// The program that has the hidden subcommands.
    pub fn program(&self) -> &std::path::Path {
        &self.spar
    }

    /// A command that carries the mark.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env(MARK_NAME, &self.variable).env(&self.variable, &self.mark);
        for name in GIT_LOCATIONS {
            command.env_remove(name);
        }
        command
    }

    /// Starts one of spar's hidden subcommands, with a link as its stdin.
    pub(crate) fn start_self<Out: Serialize, In: DeserializeOwned>(
        &self,
        subcommand: &str,
        adjust: impl FnOnce(&mut Command),
    ) -> io::Result<(Child, Link<Out, In>)> {
        let (link, far) = Link::pair()?;
        let mut command = self.command(&self.spar);
        adjust(command.arg(subcommand).stdin(far));
        Ok((command.spawn()?, link))
    }

    /// Ends every process that carries the mark, and their descendants. Returns how many there were.
    pub async fn sweep(&self) -> usize {
        sweep::sweep(&self.entry()).await
    }

    /// How the mark begins in a process's environment.
    pub(super) fn entry(&self) -> String {
        format!("{}={}", self.variable, self.mark)
    }
}
