//! pytest, through the JUnit report that `PYTEST_ADDOPTS` asks for.
//!
//! A plugin would tell more, but pytest fails outright if a command sets `PYTHONPATH` and so loses one.

use std::{fs, io};

use junit_parser::TestCase;

use crate::{
    ecosystems::{
        Environment, junit,
        runner::{Context, Runner, merged, reports_in, totals},
    },
    macros::regex,
    model::results::{Counts, TestResults},
};

/// pytest expands this if it is itself started by a test, so such a run writes elsewhere.
const REPORT: &str = "current${PYTEST_CURRENT_TEST}.xml";
/// Holds a file for each call that has ended, and whose report is elsewhere if the file is empty.
const FINISHED: &str = "pytest-";
const SETTINGS: [&str; 6] =
    ["pyproject.toml", "pytest.toml", "pytest.ini", ".pytest.ini", "setup.cfg", "tox.ini"];

#[derive(Default)]
pub struct Pytest {
    totals: Option<Counts>,
    has_stopped: bool,
}

impl Runner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        let settings = SETTINGS.map(|name| crate::untrusted::read_text(&context.worktree, name));
        let mut settings =
            settings.into_iter().chain([environment.get("PYTEST_ADDOPTS")]).flatten();
        // The project may need the report that it asks for itself.
        if !settings.any(|text| text.contains("junitxml") || text.contains("junit-xml")) {
            let flag = format!("--junitxml={}", context.scratch.join(REPORT).display());
            environment
                .append("PYTEST_ADDOPTS", &shlex::try_quote(&flag).map_err(io::Error::other)?);
        }
        let lists = [context.only_names(&[".py"]), context.only_test_names()];
        let lists = lists.iter().filter(|names| !names.is_empty());
        if let wanted @ [_, ..] = &Vec::from_iter(lists.map(|names| names.join(" or ")))[..] {
            environment.append("PYTEST_ADDOPTS", &format!("-k '({})'", wanted.join(") and (")));
        }
        if context.fails_fast {
            environment.append("PYTEST_ADDOPTS", "--maxfail=1");
        }
        if context.keeps_going {
            environment.append("PYTEST_ADDOPTS", "--continue-on-collection-errors --maxfail=0");
        }
        Ok(())
    }

    fn read(&mut self, context: &Context, line: &str) {
        if line.starts_with("!!") {
            self.has_stopped |= regex!("^!+ .*(stopping after|Interrupt|Exit)").is_match(line);
        }
        let summary = regex!(r"^(=+ )?(\d+ [a-z ]+(, )?|no tests ran )+in [\d.]+s");
        if line.ends_with(['s', '=', ')']) && line.contains(" in ") && summary.is_match(line) {
            self.totals = Some(self.totals.unwrap_or_default().plus(totals(line)));
            // The command may call pytest again, which would write over this report.
            let number = calls(context);
            let kept = context.scratch.join(format!("{FINISHED}{number:04}"));
            if fs::rename(context.scratch.join(REPORT), &kept).is_err() {
                let _ = crate::untrusted::create(&kept);
            }
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        let unnamed = self.totals.or(self.has_stopped.then(Counts::default))?;
        Some(TestResults { unnamed, is_partial: self.has_stopped, ..TestResults::default() })
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        let finished = reports_in(&context.scratch, FINISHED);
        let own = finished.iter().cloned().chain([context.scratch.join(REPORT)]);
        merged(own.filter_map(|file| junit::read(context, &file, node_id))).or_else(|| {
            finished.first()?;
            junit::in_worktree(context, &[junit::ANY_XML.into()], node_id)
        })
    }
}

/// How often the command has run pytest to its end.
pub fn calls(context: &Context) -> usize {
    reports_in(&context.scratch, FINISHED).len()
}

/// The id that pytest prints. Its report has `tests.test_a.TestB` for `tests/test_a.py::TestB`.
fn node_id(case: &TestCase) -> String {
    let (dotted, name) = match case.classname.as_deref() {
        // A file that could not be collected.
        None | Some("") => (case.original_name.as_str(), None),
        Some(class) => (class, Some(case.original_name.as_str())),
    };
    let parts: Vec<_> = dotted.split('.').collect();
    let module = parts.iter().rposition(|part| !part.starts_with(char::is_uppercase));
    let (path, classes) = parts.split_at(module.unwrap_or_default() + 1);
    let file = format!("{}.py", path.join("/"));
    [file.as_str()]
        .into_iter()
        .chain(classes.iter().copied())
        .chain(name)
        .collect::<Vec<_>>()
        .join("::")
}
