//! `go test`, from the verbose output that `GOFLAGS` asks for, or from its JSON.

use std::{fs, io, path::PathBuf};

use serde::Deserialize;

use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner},
    },
    inputs::user_config::user_folder,
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

#[derive(Default)]
pub struct Go {
    ended: Option<TestResults>,
    /// Of the package whose last line is yet to come.
    current: TestResults,
    /// The last thing that a test logged, which for a skipped one is the reason.
    logged: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    output: String,
}

impl Runner for Go {
    fn name(&self) -> &'static str {
        "go test"
    }

    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        if environment.get("GOFLAGS").is_none() {
            // The variable takes the place of what `go env -w` saved.
            environment.set("GOFLAGS", saved_flags().unwrap_or_default());
        }
        // Spelled so, only `go test` heeds them. The second keeps it from remembering a pass.
        environment.prepend("GOFLAGS", "-test.v=true -test.count=1");
        let files = context.only.iter().filter(|path| path.ends_with(".go"));
        let texts: Vec<_> =
            files.flat_map(|path| crate::untrusted::read_text(&context.worktree, path)).collect();
        if let names @ [_, ..] = &context.only_test_names()[..] {
            environment.append("GOFLAGS", &format!("-test.run=^({})$", names.join("|")));
        } else if !texts.is_empty() {
            let heads = texts.iter().flat_map(|text| {
                regex!(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(").captures_iter(text)
            });
            let names: Vec<_> = heads.map(|found| found[1].to_owned()).collect();
            environment.append("GOFLAGS", &format!("-test.run=^({})$", names.join("|")));
        }
        if context.fails_fast {
            environment.append("GOFLAGS", "-test.failfast=true");
        }
        Ok(())
    }

    fn read(&mut self, _: &Context, line: &str) {
        match line.starts_with("{\"Time\"").then(|| serde_json::from_str::<Event>(line)) {
            // With JSON, the packages' lines come mixed.
            Some(Ok(Event { package, output })) => {
                self.take(output.trim_end());
                let results = std::mem::take(&mut self.current);
                if !results.tests.is_empty() || results.is_partial {
                    self.ended.get_or_insert_default().merge(&format!("{package} "), results);
                }
            }
            _ => self.take(line),
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.ended.take()
    }
}

impl Go {
    fn take(&mut self, line: &str) {
        if line.trim_start().starts_with("--- ") {
            let Some(found) = regex!(r"^ *--- (PASS|FAIL|SKIP): (\S+) \(").captures(line) else {
                return;
            };
            let outcome = match &found[1] {
                "PASS" => TestOutcome::Passed,
                "FAIL" => TestOutcome::Failed,
                _ => TestOutcome::Skipped,
            };
            let logged = std::mem::take(&mut self.logged);
            if outcome == TestOutcome::Skipped {
                self.current.explain(&found[2], &logged);
            }
            // With -count, one failure is enough.
            if !self.current.is(&found[2], TestOutcome::Failed) {
                self.current.tests.insert(found[2].into(), outcome);
            }
        } else if let Some((_, words)) = line.split_once("_test.go:") {
            self.logged = words.split_once(": ").unwrap_or_default().1.into();
        } else if ["panic: ", "fatal error: ", "exit status "]
            .iter()
            .any(|sign| line.starts_with(sign))
        {
            self.current.is_partial |= line != "exit status 1";
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            let package = rest.split_whitespace().next().unwrap_or_default();
            let mut results = std::mem::take(&mut self.current);
            results.is_partial &= line.starts_with("FAIL");
            let ended = self.ended.get_or_insert_default();
            ended.merge(&format!("{package} "), results);
            let is_own = |id: &String| id.split(' ').next() == Some(package);
            // The package did not build, or failed outside any test.
            if line.starts_with("FAIL") && !ended.with(TestOutcome::Failed).any(is_own) {
                ended.add(package.into(), TestOutcome::Failed);
            }
        }
    }
}

pub fn is_noise(line: &str) -> bool {
    let starts = ["=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- PASS: ", "--- SKIP: "];
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

fn saved_flags() -> Option<String> {
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let file = std::env::var_os("GOENV").map(PathBuf::from);
    let file = file.or_else(|| Some(user_folder("XDG_CONFIG_HOME", usual)?.join("go/env")))?;
    fs::read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix("GOFLAGS="))
        .map(Into::into)
}
