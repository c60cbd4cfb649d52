//! Vitest, through the JSON report that the script for Jest asks it for too.

use super::jest;
use crate::{
    ecosystems::runner::{Context, Runner, totals},
    macros::regex,
    model::results::{Counts, TestOutcome, TestResults},
};

/// Reads the output, for a command that sets `NODE_OPTIONS` and so loses the script.
#[derive(Default)]
pub struct Vitest {
    ended: Option<TestResults>,
    current: TestResults,
    has_unhandled_errors: bool,
}

impl Runner for Vitest {
    fn name(&self) -> &'static str {
        "Vitest"
    }

    fn read(&mut self, _: &Context, line: &str) {
        if let Some(id) = line.strip_prefix(" FAIL  ") {
            let id = regex!(r" \[ .* \]$").replace(id, "");
            self.current.tests.insert(id.into(), TestOutcome::Failed);
        } else if line.starts_with("      Tests  ") {
            let counts = totals(line);
            let total = regex!(r"\((\d+)\)$").captures(line);
            let Counts { passed, failed, skipped } = counts;
            let total = total.and_then(|found| found[1].parse::<usize>().ok()).unwrap_or(0);
            self.current.is_partial = passed.saturating_add(failed).saturating_add(skipped) < total;
            self.current.fill_to(counts);
            self.ended.get_or_insert_default().merge("", std::mem::take(&mut self.current));
        } else if line.starts_with("     Errors  ") {
            self.has_unhandled_errors = true;
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        // An unhandled error fails the run and no test, so the tests do not tell all.
        let results = self.ended.take()?;
        Some(TestResults { is_partial: results.is_partial || self.has_unhandled_errors, ..results })
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        jest::read_reports(context, "vitest-")
    }
}

pub fn is_noise(line: &str) -> bool {
    line.starts_with("JSON report written to ")
}
