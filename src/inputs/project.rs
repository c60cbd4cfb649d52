//! What a project's own files say about its checks and conventions.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{config::Checks, regex};

pub const CONVENTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md"];
const BUILD_FILES: [&str; 4] = ["package.json", "Cargo.toml", "pyproject.toml", "Makefile"];

/// The names at a commit's root, with the text of those that [`Project::reads`].
pub struct Project(pub BTreeMap<String, String>);

impl Project {
    pub fn reads(name: &str) -> bool {
        CONVENTIONS.contains(&name) || BUILD_FILES.contains(&name)
    }

    /// The name and text of each file of conventions.
    pub fn conventions(&self) -> Vec<(String, String)> {
        CONVENTIONS
            .iter()
            .filter_map(|&name| Some((name.into(), self.0.get(name)?.clone())))
            .collect()
    }

    /// A Makefile's targets if it has them; otherwise the commands of every build system found.
    pub fn checks(&self) -> Checks {
        let found = [self.node(), self.cargo(), self.go(), self.python(), self.jvm()];
        let all = |part: fn(&Checks) -> &Option<String>| {
            let commands: Vec<_> =
                found.iter().flatten().filter_map(|one| part(one).as_deref()).collect();
            (!commands.is_empty()).then(|| commands.join(" && "))
        };
        Checks {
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
        Some(Checks { setup: setup.map(Into::into), test: script("test"), lint: script("lint") })
    }

    fn cargo(&self) -> Option<Checks> {
        let clippy =
            self.has(&["clippy.toml", ".clippy.toml"]) || self.says("Cargo.toml", "lints.clippy");
        self.has(&["Cargo.toml"]).then(|| Checks {
            setup: None,
            test: Some("cargo test --workspace".into()),
            lint: clippy.then(|| "cargo clippy --workspace --all-targets".into()),
        })
    }

    fn go(&self) -> Option<Checks> {
        let (test, lint) = (Some("go test ./...".into()), Some("go vet ./...".into()));
        self.has(&["go.mod"]).then_some(Checks { setup: None, test, lint })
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

#[cfg(test)]
mod tests {
    use super::*;

    fn checks(files: &[(&str, &str)]) -> String {
        let project =
            Project(files.iter().map(|&(name, text)| (name.into(), text.into())).collect());
        let Checks { setup, test, lint } = project.checks();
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
        ] {
            assert_eq!(checks(files), expected);
        }
    }
}
