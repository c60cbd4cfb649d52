//! cargo-nextest, from its output. Its report needs a profile in the project.

use std::io;

use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, merged, totals},
    },
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

#[derive(Default)]
pub struct Nextest {
    ended: Option<TestResults>,
    current: Option<TestResults>,
}

impl Runner for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn request(&self, _: &Context, environment: &mut Environment) -> io::Result<()> {
        environment.set("NEXTEST_STATUS_LEVEL", "skip");
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        if line.starts_with("    Starting ") && line.contains(" across ") {
            self.current = Some(TestResults::default());
        }
        let Some(current) = &mut self.current else { return };
        if let Some(summary) = line.strip_prefix("     Summary [") {
            current.fill_to(totals(summary));
            current.is_partial = regex!(r"\d+/\d+ tests? run").is_match(summary);
            self.ended.get_or_insert_default().merge("", std::mem::take(current));
            self.current = None;
        } else if let Some(found) =
            regex!(r"^ *(?:TRY \d+ )?([A-Z][A-Z+ -]*) \[[ \d.s]+\] (?:\(.*?\) )?(\S+ .+)$")
                .captures(line)
        {
            let outcome = match &found[1] {
                "PASS" | "LEAK" | "TIMEOUT-PASS" => TestOutcome::Passed,
                "SKIP" => TestOutcome::Skipped,
                "START" | "SLOW" | "RETRY" | "DELAY" | "SETUP" | "SETUP PASS" => return,
                _ => TestOutcome::Failed,
            };
            // Of several tries, the last counts.
            current.tests.insert(found[2].into(), outcome);
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        let cut_off = self.current.take().map(|rest| TestResults { is_partial: true, ..rest });
        merged(self.ended.take().into_iter().chain(cut_off))
    }
}
