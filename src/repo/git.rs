//! The one way to run git: through its command line, so that users' configuration applies.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use spar_actors::process::Launcher;
use tokio::process::Command;

use super::Call;
use crate::model::git::TreeId;

/// The settings that spar does not leave to the user.
const FIXED: [&str; 11] = [
    // With their defaults, these settings start processes that would outlive the run.
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsmonitor=",
    // Other values hide edits, or show other content than would be pushed.
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.useReplaceRefs=false",
    // `safecrlf` can reject an agent's finished work.
    "core.safecrlf=false",
    // These change the text that spar reads and writes.
    "diff.suppressBlankEmpty=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
];

/// Fetches only what is named, and writes no ref but that.
pub const FETCH: [&str; 5] =
    ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];

pub const NO_HOOKS: &str = "core.hooksPath=/dev/null";

/// The arguments that every git command begins with.
pub fn fixed_args() -> impl Iterator<Item = &'static str> {
    FIXED.into_iter().flat_map(|setting| ["-c", setting])
}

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
        Call::new(self.command(args), fixed_args().count())
    }

    /// A call with more `settings`, each as `key=value`.
    pub fn call_with<'a>(
        &self,
        settings: impl IntoIterator<Item = &'a str>,
        args: &[&'a str],
    ) -> Call {
        self.call(
            settings.into_iter().flat_map(|setting| ["-c", setting]).chain(args.iter().copied()),
        )
    }

    pub fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        let mut command = self.launcher.command("git");
        // Without optional locks, looking at the user's checkout never rewrites its index.
        command
            .current_dir(&self.folder)
            .args(fixed_args())
            .args(args)
            .env("GIT_OPTIONAL_LOCKS", "0");
        command
    }

    /// What differs between two trees, with no submodule left out whatever the user's settings are.
    pub fn diff_tree(&self, flags: &[&str], from: &TreeId, to: &TreeId) -> Call {
        let start = ["-c", "core.quotePath=false", "diff-tree", "-r", "--ignore-submodules=none"];
        self.call([&start, flags, &["--end-of-options", from, to]].concat())
    }

    pub fn at(&self, folder: PathBuf) -> Self {
        Self { folder, launcher: self.launcher.clone() }
    }
}
