//! What a project's own files say about its checks and conventions.

pub mod makefile;
mod node;
mod python;

use std::{collections::BTreeMap, fs, path::Path};

use super::text;
use crate::{macros::regex, model::settings::Checks};

pub use python::PythonManager;

pub const CONVENTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md"];
const BUILD_FILES: [&str; 4] = ["package.json", "pnpm-workspace.yaml", "Cargo.toml", "Makefile"];

/// The folders whose files are listed too, and one such file.
pub const FOLDERS: [&str; 4] =
    [".github/workflows", "openspec/changes", "requirements/", "tests/requirements.txt"];

pub struct Project {
    /// The paths at a commit's root and in [`FOLDERS`], with the text of those that [`Project::reads`].
    files: BTreeMap<String, String>,
    /// Whether a test loads what the `build` script makes.
    pub tests_need_build: bool,
}

impl Project {
    pub fn new(files: BTreeMap<String, String>) -> Self {
        Self { files, tests_need_build: false }
    }

    pub fn reads(path: &str) -> bool {
        CONVENTIONS.contains(&path)
            || BUILD_FILES.contains(&path)
            || is_ci(path)
            || python::reads(path)
    }

    /// As much as says what to install, from a checkout. It never decides what is checked.
    pub fn in_folder(folder: &Path) -> Self {
        let names = |inside: &'static str| {
            let entries = fs::read_dir(folder.join(inside)).into_iter().flatten().flatten();
            entries.map(move |entry| format!("{inside}{}", entry.file_name().to_string_lossy()))
        };
        let in_tests = names("tests/").filter(|name| FOLDERS.contains(&name.as_str()));
        let read = |name: String| {
            let file = Some(folder.join(&name)).filter(|file| Self::reads(&name) && file.is_file());
            let text = file.and_then(|file| text::read_file("the file", &file).ok());
            (name, text.unwrap_or_default())
        };
        Self::new(names("").chain(names("requirements/")).chain(in_tests).map(read).collect())
    }

    /// The Markdown files of each OpenSpec change that is not archived.
    pub fn openspec_changes(&self) -> BTreeMap<String, Vec<String>> {
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in self.files.keys().filter(|path| path.ends_with(".md")) {
            let name = path.strip_prefix("openspec/changes/").and_then(|rest| rest.split_once('/'));
            if let Some((name, _)) = name.filter(|(name, _)| *name != "archive") {
                changes.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
        changes
    }

    /// The `configured` commands, and for the rest those that the project's files imply.
    pub fn checks(&self, configured: &Checks) -> Checks {
        let checks = configured.clone().or(self.found());
        Checks { setup: checks.setup.clone().or(self.setup(&checks)), ..checks }.without_blanks()
    }

    /// The command that installs what the project and its `checks` need.
    pub fn setup(&self, checks: &Checks) -> Option<String> {
        chain([self.node_setup(), self.python_setup(checks)])
    }

    /// The files that say what [`setup`](Self::setup) installs.
    pub fn install_inputs(&self) -> Vec<String> {
        let node = self.node_setup().map(|_| &node::INPUTS[..]);
        let python = self.python_manager().map(|_| &python::INPUTS[..]);
        node.into_iter().chain(python).flatten().map(|&glob| glob.into()).collect()
    }

    /// Whether that is all that it does, with no script or compiler that could read the source.
    pub fn only_installs(&self) -> bool {
        !self.has_install_script() && !self.compiles_python()
    }

    /// A command that fetches what the project's tools would otherwise fetch as they build or test.
    pub fn download(&self) -> Option<String> {
        let wrapper = |script, tool| {
            if self.has(&[script]) { format!("./{script}") } else { String::from(tool) }
        };
        let all = [
            (&["Cargo.toml"][..], "cargo fetch".into()),
            (&["go.mod"], "go mod download".into()),
            // `uv run` would do this by itself, once the work has changed the dependencies.
            (&["uv.lock"], "uv sync --inexact".into()),
            (
                &["pom.xml"],
                wrapper("mvnw", "mvn") + " --batch-mode --quiet --fail-never dependency:resolve",
            ),
            (
                &["build.gradle", "build.gradle.kts"],
                wrapper("gradlew", "gradle") + " --quiet testClasses",
            ),
            (
                &[".pre-commit-config.yaml"],
                "{ ! command -v pre-commit || pre-commit install-hooks; }".into(),
            ),
        ];
        let wanted =
            all.into_iter().filter(|(files, _)| self.has(files)).map(|(_, command)| command);
        wanted.reduce(|all, next| format!("{all} && {next}"))
    }

    /// What the project tells agents to run; else what its build files imply; else what its CI runs.
    fn found(&self) -> Checks {
        let told = |kind| {
            ["AGENTS.md", "CLAUDE.md"].iter().find_map(|name| told(self.files.get(*name)?, kind))
        };
        let told = Checks { test: told("test"), lint: told("lint"), ..Checks::default() };
        let in_ci = |tool: &regex_lite::Regex| {
            let steps = self
                .files
                .iter()
                .filter(|(path, _)| is_ci(path))
                .flat_map(|(_, text)| text.lines());
            let mut commands =
                steps.map(|line| line.trim().trim_start_matches("- ").trim_start_matches("run: "));
            commands.find(|command| tool.is_match(command) && is_runnable(command)).map(Into::into)
        };
        let in_ci = Checks {
            test: in_ci(regex!(
                r"^(\S*(pytest|rspec|phpunit|ctest|tox|tests?\.sh)|(sh|bash) \S*tests?\.sh|bundle exec rspec|(dotnet|mix|swift|deno|dart|flutter|just|zig build) test)\b"
            )),
            lint: in_ci(regex!(
                r"^(ruff check|flake8|shellcheck|golangci-lint run|(bundle exec )?rubocop|(just|deno) lint)\b"
            )),
            ..Checks::default()
        };
        told.or(self.built()).or(in_ci)
    }

    /// The name and text of each file of conventions.
    pub fn conventions(&self) -> Vec<(String, String)> {
        CONVENTIONS
            .iter()
            .filter_map(|&name| Some((name.into(), self.files.get(name)?.clone())))
            .collect()
    }

    /// The files that configure linters, formatters and CI.
    pub fn lint_files(&self) -> Vec<String> {
        const MAX_FILES: usize = 20;
        let own = regex!(
            r"^\.?(editorconfig$|eslint|prettier|biome\.|oxlint|ruff\.|flake8|pylintrc|mypy\.|pre-commit-config|clippy\.|rustfmt\.|golangci\.|rubocop|clang-(format|tidy)|shellcheckrc|swiftlint|stylelint)"
        );
        let section = regex!(
            r#"(?m)^\[(tool\.(ruff|black|mypy|pylint|isort|pyright)|flake8|(workspace\.)?lints)|"(eslintConfig|prettier|xo|standard)": *\{"#
        );
        let (ci, rest): (Vec<_>, Vec<_>) = self.files.iter().partition(|(path, _)| is_ci(path));
        let is_lint = |(path, text): &(&String, &String)| {
            own.is_match(path) || (!path.ends_with(".md") && section.is_match(text))
        };
        let all = rest.into_iter().filter(is_lint).chain(ci);
        all.map(|(path, _)| path.clone()).take(MAX_FILES).collect()
    }

    /// A Makefile's targets if it has them; otherwise the commands of every build system found.
    fn built(&self) -> Checks {
        let found = [self.node(), self.cargo(), self.go(), self.python(), self.jvm()];
        let all = |part: fn(&Checks) -> &Option<String>| {
            chain(found.iter().flatten().map(|one| part(one).clone()))
        };
        Checks {
            build: all(|checks| &checks.build),
            test: self
                .make("test")
                .or_else(|| all(|checks| &checks.test))
                .or_else(|| self.make("check")),
            lint: self.make("lint").or_else(|| all(|checks| &checks.lint)),
            ..Checks::default()
        }
    }

    fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|&name| self.files.contains_key(name))
    }

    fn says(&self, name: &str, words: &str) -> bool {
        self.files.get(name).is_some_and(|text| text.contains(words))
    }

    fn make(&self, target: &str) -> Option<String> {
        let mut rules =
            regex!(r"(?m)^([\w-]+)\s*:(?:[^=]|$)").captures_iter(self.files.get("Makefile")?);
        rules.any(|rule| &rule[1] == target).then(|| format!("make {target}"))
    }

    /// The commands of a Makefile's `target`, if nothing else in the file bears on what they find.
    pub fn plain_recipe(&self, target: &str) -> Option<String> {
        let text = self.files.get("Makefile")?;
        let has_prerequisites = |line: &str| {
            let rest =
                line.strip_prefix(target).and_then(|rest| rest.trim_start().strip_prefix(':'));
            rest.is_some_and(|rest| !rest.split('#').next().unwrap_or_default().trim().is_empty())
        };
        let is_plain = !regex!(r"PATH|SHELL|(?m:^-?include)").is_match(text)
            && !text.lines().any(has_prerequisites);
        is_plain.then(|| makefile::recipe(text, target).join("\n"))
    }

    fn cargo(&self) -> Option<Checks> {
        let clippy =
            self.has(&["clippy.toml", ".clippy.toml"]) || self.says("Cargo.toml", "lints.clippy");
        self.has(&["Cargo.toml"]).then(|| Checks {
            test: Some("cargo test --workspace".into()),
            lint: clippy.then(|| "cargo clippy --workspace --all-targets".into()),
            ..Checks::default()
        })
    }

    fn go(&self) -> Option<Checks> {
        let (test, lint) = (Some("go test ./...".into()), Some("go vet ./...".into()));
        self.has(&["go.mod"]).then_some(Checks { test, lint, ..Checks::default() })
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

fn chain(commands: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    commands.into_iter().flatten().reduce(|all, one| format!("{all} && {one}"))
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

    pub fn project(files: &[(&str, &str)]) -> Project {
        Project::new(files.iter().map(|&(name, text)| (name.into(), text.into())).collect())
    }

    fn checks(files: &[(&str, &str)]) -> String {
        let Checks { setup, test, lint, .. } = project(files).checks(&Checks::default());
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
                &[
                    ("pyproject.toml", "dependency-groups.dev = ['pytest', 'ruff']\n[tool.ruff]"),
                    ("uv.lock", ""),
                    ("tests", ""),
                ],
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
