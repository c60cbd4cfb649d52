//! `cargo test`, from its output. Stable Rust has no other form.

use std::{collections::BTreeMap, fs, io, os::unix::fs::PermissionsExt};

use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, install, totals},
    },
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

#[derive(Default)]
pub struct Cargo {
    ended: Option<TestResults>,
    /// The name of the test program that is next, or running.
    program: String,
    current: Option<Program>,
    /// Whether a program has failed, and Cargo has not said that it ran all the others.
    has_stopped: bool,
}

#[derive(Default)]
struct Program {
    tests: Vec<(String, TestOutcome)>,
    /// Why each ignored test is.
    reasons: BTreeMap<String, String>,
    /// The lines since the last `failures:`, which lists their names after their output.
    failures: Option<Vec<String>>,
}

impl Runner for Cargo {
    fn name(&self) -> &'static str {
        "cargo test"
    }

    /// No variable keeps Cargo going after a failure, or picks a test, so a script of that name adds the flags.
    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        let program = regex!(r"(?:^|/)tests/([\w-]+)\.rs$");
        let flag = |path| program.captures(path).map(|found| format!("--test={}", &found[1]));
        let own = context.only.iter().filter(|path| path.ends_with(".rs"));
        let only = own.map(|path| flag(path)).collect::<Option<Vec<_>>>().unwrap_or_default();
        environment.set("SPAR_ONLY_CARGO", only.join(" "));
        let tests = context.only_test_names();
        environment.set("SPAR_ONLY_CARGO_TESTS", tests.join(" "));
        if (context.keeps_going || !only.is_empty() || !tests.is_empty())
            && environment.which("cargo", &context.worktree).is_some()
        {
            let folder = install(context, "bin", "cargo", include_str!("cargo.sh"))?;
            fs::set_permissions(folder.join("cargo"), fs::Permissions::from_mode(0o755))?;
            environment.prepend_path("PATH", &folder);
        }
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        if line.starts_with("     Running ") || line.starts_with("   Doc-tests ") {
            self.abandon();
            let name = regex!(r"([\w-]+)-[0-9a-f]{16}\)?$|Doc-tests (\S+)").captures(line);
            let name = name.and_then(|found| found.get(1).or(found.get(2)));
            self.program = name.map(|name| format!("{}::", name.as_str())).unwrap_or_default();
        } else if line.starts_with("error: ") {
            let is_total = regex!(r"^error: \d+ targets? failed").is_match(line);
            self.has_stopped =
                !is_total && (self.has_stopped || line.contains("error: test failed"));
        } else if let Some(program) = &mut self.current {
            if line.starts_with("test result: ") {
                let mut results = std::mem::take(program).results();
                results.fill_to(totals(line));
                self.ended.get_or_insert_default().merge(&self.program, results);
                self.current = None;
            } else {
                program.read(line);
            }
        } else if line.starts_with("running ") && regex!(r"^running \d+ tests?$").is_match(line) {
            self.current = Some(Program::default());
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.abandon();
        let results = self.ended.take()?;
        Some(TestResults { is_partial: results.is_partial || self.has_stopped, ..results })
    }
}

impl Cargo {
    /// Keeps what a program said before it crashed.
    fn abandon(&mut self) {
        if let Some(program) = self.current.take() {
            let results = TestResults { is_partial: true, ..program.results() };
            self.ended.get_or_insert_default().merge(&self.program, results);
        }
    }
}

impl Program {
    fn read(&mut self, line: &str) {
        if line == "failures:" {
            self.failures = Some(Vec::new());
        } else if let Some(failures) = &mut self.failures {
            failures.extend(line.strip_prefix("    ").map(Into::into));
        } else if let Some((name, word)) =
            line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "))
        {
            let outcome = match word.split(',').next() {
                Some("ok") => TestOutcome::Passed,
                Some("FAILED") => TestOutcome::Failed,
                Some("ignored") => TestOutcome::Skipped,
                _ => return,
            };
            let name = regex!(" - (should panic|compile fail|compile)$").replace(name, "");
            self.reasons
                .extend(word.strip_prefix("ignored, ").map(|why| (name.to_string(), why.into())));
            self.tests.push((name.into(), outcome));
        }
    }

    fn results(mut self) -> TestResults {
        self.tests
            .extend(self.failures.into_iter().flatten().map(|name| (name, TestOutcome::Failed)));
        // A doc test is named by its line, which moves with any edit above it. Its order does not.
        let place = |name: &str| match regex!(r"^(.*?) ?\(line (\d+)\)$").captures(name) {
            Some(found) => (found[1].to_owned(), found[2].parse().unwrap_or(0)),
            None => (name.to_owned(), 0_u64),
        };
        let sorted: BTreeMap<_, _> =
            self.tests.into_iter().map(|(name, outcome)| (place(&name), outcome)).collect();
        let mut results = TestResults { reasons: self.reasons, ..TestResults::default() };
        for ((name, _), outcome) in sorted {
            results.add(name, outcome);
        }
        results
    }
}
