//! The one way to run git: through its command line, so that users' configuration applies.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use spar_actors::process::Launcher;

use super::Call;

/// Housekeeping that git starts in the background would outlive the run.
pub const NO_HOUSEKEEPING: [&str; 4] = ["-c", "gc.auto=0", "-c", "maintenance.auto=false"];

/// Git, in one folder.
#[derive(Clone)]
pub struct Git {
    pub folder: PathBuf,
    pub launcher: Launcher,
}

impl Git {
    /// For calls that belong to no run.
    pub fn outside_runs(folder: &Path) -> Self {
        Self { folder: folder.into(), launcher: Launcher::for_run(PathBuf::new(), "none") }
    }

    /// Another program, in the same folder.
    pub fn tool(&self, program: &str, args: &[&str]) -> Call {
        let mut command = self.launcher.command(program);
        command.current_dir(&self.folder).args(args);
        Call::new(command, 0)
    }
    pub fn call<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Call {
        let mut command = self.launcher.command("git");
        command.current_dir(&self.folder).args(NO_HOUSEKEEPING).args(args);
        // Without optional locks, looking at the user's checkout never rewrites its index.
        Call::new(command, NO_HOUSEKEEPING.len()).env("GIT_OPTIONAL_LOCKS", "0")
    }

    pub fn at(&self, folder: PathBuf) -> Self {
        Self { folder, launcher: self.launcher.clone() }
    }
}
