//! What a project's own files say about its checks and conventions.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{config::Checks, regex};

pub const CONVENTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md"];
const BUILD_FILES: [&str; 4] = ["package.json", "Cargo.toml", "pyproject.toml", "Makefile"];

/// The folders whose files are listed too.
pub const FOLDERS: [&str; 2] = [".github/workflows", "openspec/changes"];

/// The paths at a commit's root and in [`FOLDERS`], with the text of those that [`Project::reads`].
pub struct Project(pub BTreeMap<String, String>);

impl Project {
    pub fn reads(path: &str) -> bool {
        CONVENTIONS.contains(&path) || BUILD_FILES.contains(&path) || is_ci(path)
    }

    /// The Markdown files of each OpenSpec change that is not archived.
    pub fn openspec_changes(&self) -> BTreeMap<String, Vec<String>> {
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in self.0.keys().filter(|path| path.ends_with(".md")) {
            let name = path.strip_prefix("openspec/changes/").and_then(|rest| rest.split_once('/'));
            if let Some((name, _)) = name.filter(|(name, _)| *name != "archive") {
                changes.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
        changes
    }

    /// What the project tells agents to run; else what its build files imply; else what its CI runs.
    pub fn checks(&self) -> Checks {
        let told = |kind| {
            ["AGENTS.md", "CLAUDE.md"].iter().find_map(|name| told(self.0.get(*name)?, kind))
        };
        let told = Checks { test_file: None, setup: None, test: told("test"), lint: told("lint") };
        let in_ci = |tool: &regex_lite::Regex| {
            let steps =
                self.0.iter().filter(|(path, _)| is_ci(path)).flat_map(|(_, text)| text.lines());
            let mut commands =
                steps.map(|line| line.trim().trim_start_matches("- ").trim_start_matches("run: "));
            commands.find(|command| tool.is_match(command) && is_runnable(command)).map(Into::into)
        };
        let in_ci = Checks {
            test_file: None,
            setup: None,
            test: in_ci(regex!(
                r"^(\S*(pytest|rspec|phpunit|ctest|tox|tests?\.sh)|(sh|bash) \S*tests?\.sh|bundle exec rspec|(dotnet|mix|swift|deno|dart|flutter|just|zig build) test)\b"
            )),
            lint: in_ci(regex!(
                r"^(ruff check|flake8|shellcheck|golangci-lint run|(bundle exec )?rubocop|(just|deno) lint)\b"
            )),
        };
        told.or(self.built()).or(in_ci)
    }

    /// The name and text of each file of conventions.
    pub fn conventions(&self) -> Vec<(String, String)> {
        CONVENTIONS
            .iter()
            .filter_map(|&name| Some((name.into(), self.0.get(name)?.clone())))
            .collect()
    }

    /// A Makefile's targets if it has them; otherwise the commands of every build system found.
    fn built(&self) -> Checks {
        let found = [self.node(), self.cargo(), self.go(), self.python(), self.jvm()];
        let all = |part: fn(&Checks) -> &Option<String>| {
            let commands: Vec<_> =
                found.iter().flatten().filter_map(|one| part(one).as_deref()).collect();
            (!commands.is_empty()).then(|| commands.join(" && "))
        };
        Checks {
            test_file: None,
            setup: all(|checks| &checks.setup),
            test: self
                .make("test")
                .or_else(|| all(|checks| &checks.test))
                .or_else(|| self.make("check")),
            lint: self.make("lint").or_else(|| all(|checks| &checks.lint)),
        }
    }

    fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|&name| self.0.contains_key(name))
    }

    fn says(&self, name: &str, words: &str) -> bool {
        self.0.get(name).is_some_and(|text| text.contains(words))
    }

    fn make(&self, target: &str) -> Option<String> {
        let mut rules =
            regex!(r"(?m)^([\w-]+)\s*:(?:[^=]|$)").captures_iter(self.0.get("Makefile")?);
        rules.any(|rule| &rule[1] == target).then(|| format!("make {target}"))
    }

    fn node(&self) -> Option<Checks> {
        let package: Value = serde_json::from_str(self.0.get("package.json")?).ok()?;
        let needs_install =
            ["dependencies", "devDependencies"].iter().any(|key| package.get(key).is_some());
        let (tool, setup) = match () {
            () if self.has(&["pnpm-lock.yaml"]) => ("pnpm", Some("pnpm install --frozen-lockfile")),
            () if self.has(&["yarn.lock"]) => ("yarn", Some("yarn install --frozen-lockfile")),
            () if self.has(&["bun.lock", "bun.lockb"]) => {
                ("bun", Some("bun install --frozen-lockfile"))
            }
            () if self.has(&["package-lock.json"]) => ("npm", Some("npm ci")),
            () => ("npm", needs_install.then_some("npm install --no-package-lock")),
        };
        let script = |name: &str| {
            let script = package["scripts"][name].as_str()?;
            // `npm init` writes a test script that only fails.
            (!script.contains("no test specified")).then(|| format!("{tool} run {name}"))
        };
        Some(Checks {
            test_file: None,
            setup: setup.map(Into::into),
            test: script("test"),
            lint: script("lint"),
        })
    }

    fn cargo(&self) -> Option<Checks> {
        let clippy =
            self.has(&["clippy.toml", ".clippy.toml"]) || self.says("Cargo.toml", "lints.clippy");
        self.has(&["Cargo.toml"]).then(|| Checks {
            test_file: None,
            setup: None,
            test: Some("cargo test --workspace".into()),
            lint: clippy.then(|| "cargo clippy --workspace --all-targets".into()),
        })
    }

    fn go(&self) -> Option<Checks> {
        let (test, lint) = (Some("go test ./...".into()), Some("go vet ./...".into()));
        self.has(&["go.mod"]).then_some(Checks { test_file: None, setup: None, test, lint })
    }

    fn python(&self) -> Option<Checks> {
        let (setup, runner) = match () {
            () if self.has(&["uv.lock"]) => (Some("uv sync --frozen"), "uv run "),
            () if self.has(&["poetry.lock"]) => (Some("poetry install"), "poetry run "),
            () => (None, ""),
        };
        let packaged = self.has(&["pyproject.toml", "setup.py", "requirements.txt"]);
        let pytest = self.has(&["pytest.ini", "conftest.py"])
            || self.says("pyproject.toml", "pytest")
            || (packaged && self.has(&["tests", "test"]));
        let ruff =
            self.has(&["ruff.toml", ".ruff.toml"]) || self.says("pyproject.toml", "[tool.ruff");
        (packaged || pytest).then(|| Checks {
            test_file: None,
            setup: setup.map(Into::into),
            test: pytest.then(|| format!("{runner}python3 -m pytest")),
            lint: ruff.then(|| format!("{runner}ruff check .")),
        })
    }

    fn jvm(&self) -> Option<Checks> {
        let test = match () {
            () if self.has(&["gradlew"]) => "./gradlew test",
            () if self.has(&["build.gradle", "build.gradle.kts"]) => "gradle test",
            () if self.has(&["mvnw"]) => "./mvnw -B test",
            () if self.has(&["pom.xml"]) => "mvn -B test",
            () => return None,
        };
        Some(Checks { test: Some(test.into()), ..Checks::default() })
    }
}

fn is_ci(path: &str) -> bool {
    path == ".gitlab-ci.yml" || path.starts_with(".github/workflows/")
}

/// The command that prose plainly gives for `kind`: "Test: `x`", "Run the tests with `x`" or "x # test".
fn told(text: &str, kind: &str) -> Option<String> {
    let label = regex!(
        r"(?i)^(?:to )?(?:run )?(?:all |the )*(test|lint)(?:s|ing|er)?(?: command| suite| with)?$"
    );
    text.lines().find_map(|line| {
        let before = regex!(r"^([^`]+)`([^`]+)`\.?\s*\|?$")
            .captures(line)
            .map(|found| (found.get(1), found.get(2)));
        let after = regex!(r"^(?:[-*] `([^`]+)`\s*[-–—:]|([a-z.][^#`]*)\s#)(.*)$").captures(line);
        let (words, command) =
            before.or(after.map(|found| (found.get(3), found.get(1).or(found.get(2)))))?;
        let words = words?.as_str().trim_matches(|c: char| !c.is_alphanumeric());
        let command = command?.as_str().trim();
        // With no space it may be a framework's name or a folder.
        let is_command = command.contains(' ') && is_runnable(command);
        (label.captures(words)?[1].eq_ignore_ascii_case(kind) && is_command).then(|| command.into())
    })
}

/// Whether a command works as it stands, ends by itself, and changes nothing.
fn is_runnable(command: &str) -> bool {
    !regex!(r"[<$\\]|\.\.\.\s|watch|--fix").is_match(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checks(files: &[(&str, &str)]) -> String {
        let project =
            Project(files.iter().map(|&(name, text)| (name.into(), text.into())).collect());
        let Checks { setup, test, lint, .. } = project.checks();
        [setup, test, lint].map(Option::unwrap_or_default).join(" | ")
    }

    #[test]
    fn checks_follow_the_lock_and_build_files() {
        let scripts = ("package.json", r#"{"scripts": {"test": "jest", "lint": "eslint ."}}"#);
        let blank =
            ("package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#);
        for (files, expected) in [
            (&[("README.md", "")][..], " |  | "),
            (&[blank], " |  | "),
            (&[scripts, ("package-lock.json", "")], "npm ci | npm run test | npm run lint"),
            (
                &[("Cargo.toml", ""), ("go.mod", "")],
                " | cargo test --workspace && go test ./... | go vet ./...",
            ),
            (
                &[("go.mod", ""), ("Makefile", "lint := x\ntest: all\n")],
                " | make test | go vet ./...",
            ),
            (
                &[("pyproject.toml", "[tool.ruff]"), ("uv.lock", ""), ("tests", "")],
                "uv sync --frozen | uv run python3 -m pytest | uv run ruff check .",
            ),
            (&[("pom.xml", "")], " | mvn -B test | "),
            (
                &[("go.mod", ""), ("AGENTS.md", "- **Tests:** `just test`\n- Lint: `x --fix`")],
                " | just test | go vet ./...",
            ),
            (
                &[(
                    "CLAUDE.md",
                    "Tests: `tests/`\nbin/t one # test one\nbin/t all  # Run all tests\n- `bin/l .` - lint",
                )],
                " | bin/t all | bin/l .",
            ),
            (
                &[(
                    ".github/workflows/ci.yml",
                    "  - run: pytest ${{ x }}\n  - run: mix test\n    flake8 src",
                )],
                " | mix test | flake8 src",
            ),
        ] {
            assert_eq!(checks(files), expected);
        }
    }
}
