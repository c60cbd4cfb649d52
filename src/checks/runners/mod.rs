//! Results per test, with one file for each runner.
//!
//! A runner may be behind `make test` or `npm test`, so the command is never rewritten. Runners
//! are asked through the environment for a report, outside the worktree, and their output is read.

mod cargo;
mod go;
mod gradle;
mod jest;
mod junit;
mod maven;
mod nextest;
mod node;
mod pytest;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;
pub mod wrapper;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use spar_actors::secrets::redact;

use super::environment::Environment;
use crate::{
    inputs::text::headline,
    macros::regex,
    model::results::{Counts, TestResults},
};

/// Past this many packages of a workspace, the output of the rest is not read.
const MAX_STREAMS: usize = 1000;
const MAX_ID: usize = 500;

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
}

impl Context {
    /// The names of those that have one of these endings.
    fn only_names(&self, endings: &[&str]) -> Vec<&str> {
        let names = self.only.iter().filter_map(|path| path.rsplit('/').next());
        names.filter(|name| endings.iter().any(|ending| name.ends_with(ending))).collect()
    }

    /// Whether the root, or a folder in it, has one of `names`. It saves searching the whole worktree.
    fn has_in_root_or_below(&self, names: &[&str]) -> bool {
        let below = fs::read_dir(&self.worktree).into_iter().flatten().flatten();
        let mut folders =
            [self.worktree.clone()].into_iter().chain(below.map(|entry| entry.path()));
        folders.any(|folder| names.iter().any(|name| folder.join(name).exists()))
    }
}

trait Runner {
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

fn all() -> Vec<Box<dyn Runner>> {
    vec![
        Box::<pytest::Pytest>::default(),
        Box::<unittest::Unittest>::default(),
        Box::<cargo::Cargo>::default(),
        Box::<nextest::Nextest>::default(),
        Box::<go::Go>::default(),
        Box::<node::Node>::default(),
        Box::<jest::Jest>::default(),
        Box::<vitest::Vitest>::default(),
        Box::<maven::Maven>::default(),
        Box::<gradle::Gradle>::default(),
    ]
}

/// Collects the results of whichever runners a command calls.
pub struct Collector {
    context: Context,
    /// By the label that pnpm or Turborepo puts on a package's lines, since packages run at once.
    streams: BTreeMap<String, Vec<Box<dyn Runner>>>,
    /// Whether a failure would keep the rest of the command from running.
    stops_early: bool,
}

impl Collector {
    pub fn new(context: Context) -> Self {
        let stops_early = wrapper::goes_on_after_tests(&context.command);
        Self { context, streams: [(String::new(), all())].into(), stops_early }
    }

    pub fn request(&self, environment: &mut Environment) -> io::Result<()> {
        wrapper::request(&self.context, environment);
        // For the scripts that some runners are given.
        environment.set("SPAR_FAIL_FAST", if self.context.fails_fast { "1" } else { "" });
        all().iter().try_for_each(|runner| runner.request(&self.context, environment))
    }

    pub fn read(&mut self, line: &str) {
        self.stops_early = self.stops_early || wrapper::stops_early(&self.context, line);
        let start = &line[..line.floor_char_boundary(200)];
        let label = (start.contains(':') && start.contains("test")).then(|| line.split_once(": "));
        let label = label.flatten().filter(|(label, _)| label.len() < 200 && is_label(label));
        let (label, line) = match label {
            Some((label, rest)) if self.streams.len() < MAX_STREAMS => (format!("{label}: "), rest),
            _ => (String::new(), line),
        };
        let runners = self.streams.entry(label).or_insert_with(all);
        runners.iter_mut().for_each(|runner| runner.read(&self.context, line));
    }

    /// `None` if no runner gave any.
    pub fn finish(mut self) -> Option<TestResults> {
        let mut found = TestResults::default();
        let mut take = |name: &str, results| {
            found.merge("", TestResults { runners: vec![name.into()], ..results });
        };
        let configured = self.context.report.iter().cloned().collect::<Vec<_>>();
        match junit::in_worktree(&self.context, &configured, junit::id) {
            Some(results) => take("JUnit", results),
            None => {
                for (at, runner) in all().iter().enumerate() {
                    let mut printed: Option<TestResults> = None;
                    for (label, runners) in &mut self.streams {
                        if let Some(results) = runners[at].printed() {
                            printed.get_or_insert_default().merge(label, results);
                        }
                    }
                    if let Some(results) = combine(runner.reported(&self.context), printed) {
                        take(runner.name(), results);
                    }
                }
            }
        }
        found.is_partial |= self.stops_early && found.counts().failed > 0;
        // An id must be the same in every worktree.
        let root = format!("{}/", self.context.worktree.display());
        for (id, outcome) in std::mem::take(&mut found.tests) {
            found.add(headline(&redact(id.replace(&root, "")), MAX_ID), outcome);
        }
        (!found.runners.is_empty()).then_some(found)
    }
}

/// Whether a line is only there because spar asked for results, and would crowd out a failure.
pub fn is_noise(line: &str) -> bool {
    go::is_noise(line) || jest::is_noise(line) || vitest::is_noise(line)
}

fn is_label(text: &str) -> bool {
    regex!(r"^[\w@./-]+[ :]test[\w:-]*$").is_match(text)
}

fn combine(reported: Option<TestResults>, printed: Option<TestResults>) -> Option<TestResults> {
    let Some(mut reported) = reported else { return printed };
    if let Some(printed) = printed {
        reported.is_partial |= printed.is_partial;
        // One of several calls may have left no report, and its failures must still count.
        reported.fill_to(Counts { failed: printed.counts().failed, ..Counts::default() });
    }
    Some(reported)
}

/// The totals in a line such as `1 failed, 2 passed`.
fn totals(line: &str) -> Counts {
    let mut counts = Counts::default();
    for found in regex!(r"(\d+) (passed|failed|skipped|ignored|todo)\b").captures_iter(line) {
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
fn reports_in(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
    };
    crate::files::list(folder).unwrap_or_default().into_iter().filter(is_wanted).collect()
}

/// Writes a hook into a folder of its own.
fn install(context: &Context, folder: &str, name: &str, text: &str) -> io::Result<PathBuf> {
    let folder = context.scratch.join(folder);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(name), text).map(|()| folder)
}

/// All of `parts` as one, if there are any.
fn merged(parts: impl IntoIterator<Item = TestResults>) -> Option<TestResults> {
    parts.into_iter().reduce(|mut all, part| {
        all.merge("", part);
        all
    })
}
