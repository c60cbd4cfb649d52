//! `bun test`, from its output. No variable asks it for a report.

use std::io;

use super::jest::expected_to_fail;
use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner},
    },
    macros::regex,
    model::results::{Counts, TestOutcome, TestResults},
    untrusted,
};

#[derive(Default)]
pub struct Bun {
    ended: Option<TestResults>,
    current: Option<Run>,
}

#[derive(Default)]
struct Run {
    results: TestResults,
    totals: Counts,
    /// The file whose tests are being listed. `None` in the lists at the end, which repeat some.
    file: Option<String>,
    /// The titles of that file's tests that are marked as failing.
    inverted: Vec<String>,
}

impl Runner for Bun {
    fn name(&self) -> &'static str {
        "bun test"
    }

    fn request(&self, _: &Context, environment: &mut Environment) -> io::Result<()> {
        // Inside a coding agent's shell, it would name only the tests that fail.
        if ["CLAUDECODE", "REPL_ID", "AGENT"].iter().any(|name| environment.get(name).is_some()) {
            environment.set("AGENT", "0");
        }
        Ok(())
    }

    fn read(&mut self, context: &Context, line: &str) {
        if line.starts_with("bun test v") {
            self.end(true);
            self.current = Some(Run::default());
        } else if self.current.is_some() && regex!(r"^Ran \d+ tests? across ").is_match(line) {
            self.end(false);
        } else if let Some(run) = &mut self.current {
            run.read(context, line);
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.end(true);
        self.ended.take()
    }
}

impl Bun {
    fn end(&mut self, is_cut_off: bool) {
        let Some(Run { mut results, totals, .. }) = self.current.take() else { return };
        // Its totals count an expected failure as a pass.
        let passed = totals.passed.saturating_sub(results.reasons.len());
        results.fill_to(Counts { passed, ..totals });
        results.is_partial |= is_cut_off;
        self.ended.get_or_insert_default().merge("", results);
    }
}

impl Run {
    fn read(&mut self, context: &Context, line: &str) {
        let test =
            regex!(r"^(\(pass\)|✓|\(fail\)|✗|\(skip\)|»|\(todo\)|✎) (.*?)( \[[\d.]+m?s\])?$");
        if let Some(found) =
            regex!(r"^(?:::group::)?(\S.*[._](?:test|spec)\.[cm]?[jt]sx?):$").captures(line)
        {
            let source = untrusted::read_text(&context.worktree, &found[1]).unwrap_or_default();
            self.inverted = expected_to_fail(&source).into_iter().map(Into::into).collect();
            self.file = Some(found[1].into());
        } else if regex!(r"^\d+ tests? (skipped|todo|failed):$").is_match(line) {
            self.file = None;
        } else if let Some(found) = regex!(r"^ +(\d+) (pass|fail|skip)$").captures(line) {
            *match &found[2] {
                "pass" => &mut self.totals.passed,
                "fail" => &mut self.totals.failed,
                _ => &mut self.totals.skipped,
            } = found[1].parse().unwrap_or_default();
        } else if line.starts_with("Bailed out after ") {
            self.results.is_partial = true;
        } else if let Some(file) =
            self.file.as_ref().filter(|_| line.starts_with("# Unhandled error"))
        {
            self.results.add(file.clone(), TestOutcome::Failed);
        } else if let Some((file, found)) = self.file.as_ref().zip(test.captures(line)) {
            let id = format!("{file} > {}", &found[2]);
            let title = found[2].rsplit(" > ").next();
            match &found[1] {
                "(fail)" | "✗" => self.results.add(id, TestOutcome::Failed),
                "(pass)" | "✓" if self.inverted.iter().any(|own| Some(&**own) == title) => {
                    self.results.skip(id, "expected to fail");
                }
                "(pass)" | "✓" => self.results.add(id, TestOutcome::Passed),
                _ => self.results.add(id, TestOutcome::Skipped),
            }
        }
    }
}
