//! What the readers of test results share.
//!
//! A runner may be behind `make test` or `npm test`, so no flag is added to the command. Runners
//! are asked through the environment for a report, outside the worktree, and their output is read.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use walkdir::{DirEntry, WalkDir};

use super::{Environment, layout::is_cache, source::test_name};
use crate::{
    inputs::globs,
    macros::regex,
    model::results::{Counts, TestResults},
    untrusted,
};

/// One run of a test command.
pub struct Context {
    pub command: String,
    pub worktree: PathBuf,
    /// An empty folder for reports and hooks.
    pub scratch: PathBuf,
    /// By the file system's clock, which lags behind the system's.
    pub started: SystemTime,
    /// The `report` setting.
    pub report: Option<String>,
    /// Whether runners should go on after a failure.
    pub keeps_going: bool,
    /// Whether they should stop at the first.
    pub fails_fast: bool,
    /// The only test files that they should run, if any. Their paths have no character to escape.
    pub only: Vec<String>,
    /// The ids of the only tests that they should run, if any. A runner that cannot be told so runs all.
    pub only_tests: Vec<String>,
    /// The source files whose coverage is wanted.
    pub measures: Vec<String>,
    /// The `coverage` setting.
    pub coverage: Option<String>,
    /// The names of the reports that were too large to read.
    pub too_large: RefCell<BTreeSet<String>>,
}

impl Context {
    /// A report that the command left in the worktree, or in the folder for reports.
    pub(super) fn read_report(&self, file: &Path) -> Option<Vec<u8>> {
        let root = if file.starts_with(&self.scratch) { &self.scratch } else { &self.worktree };
        let read = untrusted::read(root, file);
        if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::FileTooLarge) {
            let name = file.strip_prefix(root).unwrap_or(file);
            self.too_large.borrow_mut().insert(name.to_string_lossy().into());
        }
        read.ok()
    }

    /// The files at `patterns` that this run wrote. An older one may be a sample, or another tree's.
    pub(super) fn written(&self, patterns: &[String]) -> Vec<PathBuf> {
        let Some(wanted) = globs(patterns).ok().filter(|wanted| !wanted.is_empty()) else {
            return Vec::new();
        };
        let is_searched = |entry: &DirEntry| {
            // A report may be asked for inside a cache, as nextest's is.
            let is_named = |pattern: &String| self.worktree.join(pattern).starts_with(entry.path());
            !entry.file_type().is_dir() || patterns.iter().any(is_named) || !is_cache(entry.path())
        };
        let entries =
            WalkDir::new(&self.worktree).sort_by_file_name().into_iter().filter_entry(is_searched);
        let files =
            entries.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
        let is_wanted = |path: &PathBuf| {
            path.strip_prefix(&self.worktree).is_ok_and(|path| wanted.is_match(path))
                && path.metadata().and_then(|file| file.modified()).ok() >= Some(self.started)
        };
        files.filter(is_wanted).collect()
    }

    /// The names of the only test files that have one of these endings.
    pub(super) fn only_names(&self, endings: &[&str]) -> Vec<&str> {
        let names = self.only.iter().filter_map(|path| path.rsplit('/').next());
        names.filter(|name| endings.iter().any(|ending| name.ends_with(ending))).collect()
    }

    /// The names of the only tests, without their cases. Empty unless each is a plain word.
    pub(super) fn only_test_names(&self) -> Vec<&str> {
        let names: BTreeSet<_> = self.only_tests.iter().map(|id| test_name(id)).collect();
        let is_plain = names.iter().all(|name| regex!(r"^[A-Za-z_]\w*$").is_match(name));
        names.into_iter().filter(|_| is_plain).collect()
    }

    /// Whether the root, or a folder in it, has one of `names`. It saves searching the whole worktree.
    pub(super) fn has_in_root_or_below(&self, names: &[&str]) -> bool {
        let below = fs::read_dir(&self.worktree).into_iter().flatten().flatten();
        let mut folders =
            [self.worktree.clone()].into_iter().chain(below.map(|entry| entry.path()));
        folders.any(|folder| names.iter().any(|name| folder.join(name).exists()))
    }
}

pub trait Runner {
    fn name(&self) -> &'static str;

    /// Asks the runner for results, should the command call it.
    fn request(&self, _: &Context, _: &mut Environment) -> io::Result<()> {
        Ok(())
    }

    /// Takes a line of output, without colours.
    fn read(&mut self, context: &Context, line: &str);

    /// What its output said.
    fn printed(&mut self) -> Option<TestResults>;

    /// What its reports say, which counts in place of its output.
    fn reported(&self, _: &Context) -> Option<TestResults> {
        None
    }
}

/// The totals in a line such as `1 failed, 2 passed`.
pub fn totals(line: &str) -> Counts {
    let mut counts = Counts::default();
    for found in
        regex!(r"(\d+) (passed|failed|skipped|ignored|todo|expected fail)\b").captures_iter(line)
    {
        let count = match &found[2] {
            "passed" => &mut counts.passed,
            "failed" => &mut counts.failed,
            _ => &mut counts.skipped,
        };
        *count = count.saturating_add(found[1].parse().unwrap_or_default());
    }
    counts
}

/// The files in `folder` whose names begin with `prefix`, oldest name first.
pub fn reports_in(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
    };
    crate::files::list(folder).unwrap_or_default().into_iter().filter(is_wanted).collect()
}

/// Writes a hook into a folder of its own.
pub fn install(context: &Context, folder: &str, name: &str, text: &str) -> io::Result<PathBuf> {
    let folder = context.scratch.join(folder);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(name), text).map(|()| folder)
}

/// All of `parts` as one, if there are any.
pub fn merged(parts: impl IntoIterator<Item = TestResults>) -> Option<TestResults> {
    parts.into_iter().reduce(|mut all, part| {
        all.merge("", part);
        all
    })
}
