//! RSpec, through the JSON report that `SPEC_OPTS` asks for.

use std::{fs, io};

use serde::Deserialize;

use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, merged, reports_in},
    },
    macros::regex,
    model::results::{Counts, TestOutcome, TestResults},
};

const REPORT: &str = "current-rspec.json";
/// The reports of the calls that have ended.
const FINISHED: &str = "rspec-";

#[derive(Default)]
pub struct Rspec {
    printed: Option<TestResults>,
}

#[derive(Deserialize)]
struct Report {
    examples: Vec<Example>,
}

#[derive(Deserialize)]
struct Example {
    file_path: String,
    description: String,
    full_description: String,
    status: String,
    pending_message: Option<String>,
}

impl Runner for Rspec {
    fn name(&self) -> &'static str {
        "RSpec"
    }

    /// These formats replace the project's own, one of which may write its `report`.
    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        if context.report.is_none() {
            let report = context.scratch.join(REPORT);
            let report = report.to_string_lossy();
            let report = shlex::try_quote(&report).map_err(io::Error::other)?;
            environment
                .append("SPEC_OPTS", &format!("--format progress --format json --out {report}"));
        }
        Ok(())
    }

    fn read(&mut self, context: &Context, line: &str) {
        let totals = regex!(
            r"^(\d+) examples?, (\d+) failures?(?:, (\d+) pending)?(, \d+ errors? occurred)?"
        );
        let Some(found) = line.contains(" example").then(|| totals.captures(line)).flatten() else {
            return;
        };
        let [all, failed, skipped] = [1, 2, 3].map(|at| {
            found.get(at).and_then(|count| count.as_str().parse().ok()).unwrap_or(0_usize)
        });
        let unnamed =
            Counts { passed: all.saturating_sub(failed).saturating_sub(skipped), failed, skipped };
        let results =
            TestResults { unnamed, is_partial: found.get(4).is_some(), ..TestResults::default() };
        self.printed.get_or_insert_default().merge("", results);
        // The command may call RSpec again, which would write over this report.
        let number = reports_in(&context.scratch, FINISHED).len();
        let _ = fs::rename(
            context.scratch.join(REPORT),
            context.scratch.join(format!("{FINISHED}{number:04}")),
        );
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.printed.take()
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        let read = |file| serde_json::from_slice::<Report>(&context.read_report(file)?).ok();
        let files = reports_in(&context.scratch, FINISHED);
        merged(files.iter().map(AsRef::as_ref).filter_map(read).map(Report::results))
    }
}

impl Report {
    fn results(self) -> TestResults {
        let mut results = TestResults::default();
        for Example { file_path, description, full_description, status, pending_message } in
            self.examples
        {
            let group = full_description.strip_suffix(&description).unwrap_or_default().trim_end();
            let parts = [file_path.trim_start_matches("./"), group, &description];
            let id =
                parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" > ");
            match &*status {
                "passed" => results.add(id, TestOutcome::Passed),
                "failed" => results.add(id, TestOutcome::Failed),
                _ => results.skip(id, &pending_message.unwrap_or_default()),
            }
        }
        results
    }
}
