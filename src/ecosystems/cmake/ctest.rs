//! CTest, from its output.

use std::collections::BTreeSet;

use crate::{
    ecosystems::runner::{Context, Runner},
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

#[derive(Default)]
pub struct Ctest {
    ended: Option<TestResults>,
    current: TestResults,
    /// The numbers of the tests that have ended, and how many there are to be.
    numbers: BTreeSet<String>,
    total: usize,
}

impl Runner for Ctest {
    fn name(&self) -> &'static str {
        "CTest"
    }

    fn read(&mut self, _: &Context, line: &str) {
        if line.starts_with("Test project ") {
            self.end();
        }
        let result =
            regex!(r"^ *(?:\d+/(\d+))? +Test +#(\d+): (.*?) \.+(?:\*\*\*| +)(\w.*?) +[\d.]+ sec$");
        let Some(found) = line.ends_with(" sec").then(|| result.captures(line)).flatten() else {
            return;
        };
        let outcome = match &found[4] {
            "Passed" => TestOutcome::Passed,
            "Skipped" | "Not Run (Disabled)" => TestOutcome::Skipped,
            _ => TestOutcome::Failed,
        };
        self.total =
            found.get(1).and_then(|total| total.as_str().parse().ok()).unwrap_or(self.total);
        if self.numbers.insert(found[2].into()) {
            self.current.add(found[3].into(), outcome);
        } else {
            // With --repeat, the last try counts.
            self.current.tests.insert(found[3].into(), outcome);
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.end();
        self.ended.take()
    }
}

impl Ctest {
    fn end(&mut self) {
        let Self { ended, current, numbers, total } = std::mem::take(self);
        self.ended = ended;
        if !numbers.is_empty() {
            let is_partial = numbers.len() < total;
            self.ended.get_or_insert_default().merge("", TestResults { is_partial, ..current });
        }
    }
}
