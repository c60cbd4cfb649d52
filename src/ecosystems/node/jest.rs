//! Jest, through its JSON report. A script in `NODE_OPTIONS` adds the flags that ask for one.

use std::{io, path::Path};

use serde::Deserialize;

use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, install, merged, reports_in, totals},
        source::test_name,
    },
    macros::regex,
    model::results::{TestOutcome, TestResults},
    untrusted,
};

const ENDINGS: [&str; 4] = ["js", "ts", "jsx", "tsx"];
const EXPECTED_TO_FAIL: &str = "expected to fail";

/// Reads the output, for a command that sets `NODE_OPTIONS` and so loses the script.
#[derive(Default)]
pub struct Jest {
    ended: Option<TestResults>,
    current: TestResults,
    /// The last file that failed.
    file: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
    /// The two ways in which a report says that some tests were left out.
    #[serde(default)]
    num_total_test_suites: usize,
    #[serde(default)]
    partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    #[serde(default)]
    status: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
}

impl Runner for Jest {
    fn name(&self) -> &'static str {
        "Jest"
    }

    /// For Vitest and Mocha too. The flags would displace a reporter that writes the `report` files.
    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        if context.report.is_none() {
            let folder = install(context, "node", "report.cjs", include_str!("report.cjs"))?;
            let script = serde_json::to_string(&folder.join("report.cjs"))?;
            environment.append("NODE_OPTIONS", &format!("--require {script}"));
            environment.set("SPAR_ONLY_NODE", context.only_names(&ENDINGS).join(" "));
            environment.set("SPAR_ONLY_TITLES", "");
            if let Some((files, titles)) = files_and_titles(&context.only_tests) {
                environment.set("SPAR_ONLY_NODE", files.join(" "));
                environment.set("SPAR_ONLY_TITLES", serde_json::to_string(&titles)?);
            }
        }
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        if let Some(file) = line.trim_start().strip_prefix("FAIL ") {
            self.file = file.trim().split(" (").next().map(Into::into);
        } else if let Some((file, name)) = self.file.as_ref().zip(line.strip_prefix("  ● ")) {
            let id = match name {
                "Console" => return,
                "Test suite failed to run" => file.clone(),
                name => format!("{file} > {}", name.replace(" › ", " > ")),
            };
            // Failures are printed again at the end.
            self.current.tests.insert(id, TestOutcome::Failed);
        } else if let Some(rest) = line.strip_prefix("Test Suites: ") {
            self.current.is_partial = rest.contains(" of ") && !rest.contains("skipped");
        } else if line.starts_with("Tests:  ") && line.ends_with(" total") {
            self.current.fill_to(totals(line));
            self.ended.get_or_insert_default().merge("", std::mem::take(&mut self.current));
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.ended.take()
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        merged(reports_in(&context.scratch, "jest-").iter().filter_map(|file| {
            let report = parse(context, file)?;
            let is_partial = report.test_results.len() < report.num_total_test_suites;
            Some(TestResults { is_partial, ..report.results(context) })
        }))
    }
}

/// The names of the files that hold the tests with these `ids`, and their titles, if each id has both.
fn files_and_titles(ids: &[String]) -> Option<(Vec<&str>, Vec<&str>)> {
    let name = regex!(r"^[^>]*?([\w.-]+\.[cm]?[jt]sx?) > ");
    let parts = ids.iter().map(|id| Some((name.captures(id)?.get(1)?.as_str(), test_name(id))));
    parts.collect::<Option<_>>().filter(|_| !ids.is_empty())
}

/// The reports in Jest's format whose names begin with `prefix`. Other runners write them too.
pub fn read_reports(context: &Context, prefix: &str) -> Option<TestResults> {
    let files = reports_in(&context.scratch, prefix);
    merged(
        files.iter().filter_map(|file| parse(context, file)).map(|report| report.results(context)),
    )
}

fn parse(context: &Context, file: &Path) -> Option<Report> {
    serde_json::from_slice(&context.read_report(file)?).ok()
}

impl Report {
    fn results(self, context: &Context) -> TestResults {
        let mut results = TestResults { is_partial: self.partial, ..TestResults::default() };
        for File { name, status, assertion_results: tests } in self.test_results {
            // The file did not load, or failed outside any test.
            if status == "failed" && tests.iter().all(|test| test.status != "failed") {
                results.add(name.clone(), TestOutcome::Failed);
            }
            let source = untrusted::read_text(&context.worktree, &name).unwrap_or_default();
            let inverted = expected_to_fail(&source);
            for Test { ancestor_titles, title, status } in tests {
                let is_inverted = status == EXPECTED_TO_FAIL
                    || (status == "passed" && inverted.contains(&&*title));
                let outcome = match status.as_str() {
                    "passed" => TestOutcome::Passed,
                    "failed" => TestOutcome::Failed,
                    _ => TestOutcome::Skipped,
                };
                let names = [name.clone()].into_iter().chain(ancestor_titles).chain([title]);
                let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
                if is_inverted {
                    results.skip(names.join(" > "), EXPECTED_TO_FAIL);
                } else {
                    results.add(names.join(" > "), outcome);
                }
            }
        }
        results
    }
}

/// The titles of the tests in `source` that are marked so. A report calls such a failure a pass.
pub fn expected_to_fail(source: &str) -> Vec<&str> {
    let marked =
        regex!(r#"(?m)^\s*(it|test)[.\w]*\.(fails|failing)\(\s*("(.*?)"|'(.*?)'|`(.*?)`)"#);
    // Most files have none, and this is much quicker.
    let source = if source.contains(".fail") { source } else { "" };
    marked
        .captures_iter(source)
        .filter_map(|found| Some(found.iter().flatten().last()?.as_str()))
        .collect()
}

pub fn is_noise(line: &str) -> bool {
    line.starts_with("Test results written to: ")
}
