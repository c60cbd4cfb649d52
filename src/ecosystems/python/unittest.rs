//! Python's unittest, which has no report of its own. A `sitecustomize` module makes it write one.

use std::io;

use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, install, merged, reports_in},
    },
    macros::regex,
    model::results::{Counts, TestOutcome, TestResults},
};

/// `command`, with the module's folder added to any `PYTHONPATH` that it sets.
pub fn keeping_hook(command: &str) -> String {
    regex!(r"\bPYTHONPATH=(\S)").replace_all(command, r#"PYTHONPATH="$$SPAR_PYTHONPATH":$1"#).into()
}

/// Reads the output, for a script that sets `PYTHONPATH` and so loses the module.
#[derive(Default)]
pub struct Unittest {
    ended: Option<TestResults>,
    current: TestResults,
    /// From the line before the verdict.
    ran: Option<usize>,
}

impl Runner for Unittest {
    fn name(&self) -> &'static str {
        "unittest"
    }

    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        let hook =
            install(context, "python", "sitecustomize.py", include_str!("sitecustomize.py"))?;
        environment.prepend_path("PYTHONPATH", &hook);
        environment.set("SPAR_PYTHONPATH", hook.to_string_lossy());
        environment.set("SPAR_ONLY_PYTHON", context.only_names(&[".py"]).join(" "));
        environment.set("SPAR_ONLY_PYTHON_TESTS", context.only_test_names().join(" "));
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        if let Some(rest) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: ")) {
            if let Some(found) = regex!(r"^(\S+) \(([\w.]+)\)").captures(rest) {
                // Before Python 3.11, the part in brackets lacks the test's own name.
                let class = found[2].strip_suffix(&format!(".{}", &found[1])).unwrap_or(&found[2]);
                self.current.tests.insert(format!("{class}.{}", &found[1]), TestOutcome::Failed);
            }
        } else if line.starts_with("Ran ") {
            let found = regex!(r"^Ran (\d+) tests? in ").captures(line);
            self.ran = found.and_then(|found| found[1].parse().ok());
        } else if let Some(ran) = self.ran.take_if(|_| !line.is_empty()) {
            let skipped = regex!(r"skipped=(\d+)").captures(line);
            let skipped = skipped.and_then(|found| found[1].parse().ok()).unwrap_or(0);
            let failed = self.current.counts().failed.max(line.starts_with("FAILED").into());
            let passed = ran.saturating_sub(failed).saturating_sub(skipped);
            self.current.fill_to(Counts { passed, failed, skipped });
            self.ended.get_or_insert_default().merge("", std::mem::take(&mut self.current));
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.ended.take()
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        let reports = reports_in(&context.scratch, "unittest-");
        merged(
            reports
                .iter()
                .filter_map(|file| serde_json::from_slice(&context.read_report(file)?).ok()),
        )
    }
}
