//! Results per test, from whichever runners a command calls.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, io};

use spar_actors::secrets::redact;

use super::{
    Environment,
    cmake::ctest,
    coverage,
    go::go_test,
    junit,
    jvm::{gradle, maven},
    node::{ava, bun, jest, mocha, node_test, playwright, vitest},
    python::{pytest, unittest},
    ruby::rspec,
    runner::{Context, Runner},
    rust::{cargo, nextest},
    wrapper,
};
use crate::{
    inputs::text::headline,
    macros::regex,
    model::{
        coverage::Coverage,
        results::{Counts, TestResults},
    },
};

/// Past this many packages of a workspace, the output of the rest is not read.
const MAX_STREAMS: usize = 1000;
const MAX_ID: usize = 500;
const MAX_REASON: usize = 120;

fn all() -> Vec<Box<dyn Runner>> {
    vec![
        Box::<pytest::Pytest>::default(),
        Box::<unittest::Unittest>::default(),
        Box::<cargo::Cargo>::default(),
        Box::<nextest::Nextest>::default(),
        Box::<go_test::Go>::default(),
        Box::<node_test::Node>::default(),
        Box::<jest::Jest>::default(),
        Box::<vitest::Vitest>::default(),
        Box::<mocha::Mocha>::default(),
        Box::<ava::Ava>::default(),
        Box::<playwright::Playwright>::default(),
        Box::<bun::Bun>::default(),
        Box::<rspec::Rspec>::default(),
        Box::<ctest::Ctest>::default(),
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

#[derive(Default)]
pub struct Collected {
    /// `None` if no runner gave any.
    pub tests: Option<TestResults>,
    pub coverage: Coverage,
    /// The reports that were too large to read.
    pub too_large: Vec<String>,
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
        all().iter().try_for_each(|runner| runner.request(&self.context, environment))?;
        coverage::request(&self.context, environment)
    }

    /// The command to run. One that sets `PYTHONPATH` would otherwise lose spar's module.
    pub fn command(&self) -> String {
        unittest::keeping_hook(&self.context.command)
    }

    /// The arguments of a helper process whose output [`finish`](Self::finish) needs, if it needs any.
    pub fn helper(&self) -> Option<[String; 2]> {
        let folder = coverage::rust::profiles(&self.context)?;
        Some([coverage::rust::SUBCOMMAND.into(), folder.to_string_lossy().into()])
    }

    pub fn read(&mut self, line: &str) {
        self.stops_early = self.stops_early || wrapper::stops_early(&self.context, line);
        coverage::read(&self.context, line);
        let start = &line[..line.floor_char_boundary(200)];
        let label = (start.contains(':') && start.contains("test")).then(|| line.split_once(": "));
        let label = label.flatten().filter(|(label, _)| label.len() < 200 && is_label(label));
        let (label, line) = match label {
            Some((label, rest)) if self.streams.len() < MAX_STREAMS => (format!("{label}: "), rest),
            _ => (String::new(), line),
        };
        let runners = self.streams.entry(label).or_insert_with(all);
        for runner in runners.iter_mut() {
            runner.read(&self.context, line);
        }
    }

    /// `helper` is the output of the [helper](Self::helper) process, and `None` if that failed.
    pub fn finish(mut self, helper: Option<&str>) -> Collected {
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
        let mut tidy = TestResults::default();
        tidy.merge_renamed(found, |id| headline(&redact(id.replace(&root, "")), MAX_ID));
        let mut found = tidy;
        for reason in found.reasons.values_mut() {
            *reason = headline(&redact(&*reason), MAX_REASON);
        }
        let too_large = Vec::from_iter(self.context.too_large.take());
        found.is_partial |= !too_large.is_empty();
        let coverage = coverage::finish(&self.context, helper, &found);
        Collected { tests: (!found.runners.is_empty()).then_some(found), coverage, too_large }
    }
}

/// Whether a line is only there because spar asked for results, and would crowd out a failure.
pub fn is_noise(line: &str) -> bool {
    go_test::is_noise(line) || jest::is_noise(line) || vitest::is_noise(line)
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
