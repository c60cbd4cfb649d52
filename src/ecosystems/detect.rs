//! Choosing a project's commands, from all that its files say.

use super::{
    cmake, deno, dotnet, elixir, go, jvm, node, php,
    project::{Commands, Project, chain, is_half},
    python, ruby, rust, stated,
    tasks::TaskRunner::{Just, Make},
};
use crate::model::settings::Checks;

pub(super) type Ecosystem = fn(&Project) -> Option<Commands>;

pub(super) const MAIN: [Ecosystem; 5] =
    [node::commands, rust::commands, go::commands, python::commands, jvm::commands];
/// Each counts only where none of [`MAIN`] has tests: a package in any language may have a Gemfile or native code.
pub(super) const FURTHER: [Ecosystem; 6] = [
    ruby::commands,
    php::commands,
    dotnet::commands,
    elixir::commands,
    deno::commands,
    cmake::commands,
];

impl Project {
    /// The `configured` commands, and for the rest those that the project's files imply.
    pub fn checks(&self, configured: &Checks) -> Checks {
        let mut found = self.found();
        // A build folder of spar's choosing is of no use to any other command.
        let test = configured.test.as_ref().or(found.test.as_ref());
        found.build.take_if(|build| {
            build.contains(cmake::FOLDER) && !test.is_some_and(|test| test.contains(cmake::FOLDER))
        });
        let checks = configured.clone().or(found);
        Checks { setup: checks.setup.clone().or_else(|| self.setup(&checks)), ..checks }
            .without_blanks()
    }

    /// Of Laravel, Rails or Phoenix, where npm is there for the pages' scripts.
    pub(super) fn is_web_application(&self) -> bool {
        self.has(&["package.json"]) && self.has(&["artisan", "config.ru", "mix.exs"])
    }

    pub(super) fn each<'a>(
        &'a self,
        ecosystems: &'a [Ecosystem],
    ) -> impl Iterator<Item = Commands> {
        ecosystems.iter().filter_map(|commands| commands(self))
    }

    /// What it tells agents to run; else its own targets; else what its build files imply; else what its CI runs.
    fn found(&self) -> Checks {
        let parts = self.checked_parts().into_iter().map(|(folder, part)| {
            let Checks { build, test, lint, .. } = part.by_targets(part.by_ecosystems());
            let [build, test, lint] =
                [build, test, lint].map(|command| Some(inside(folder, &command?)));
            Checks { build, test, lint, ..Checks::default() }
        });
        let implied = joined([self.by_ecosystems()].into_iter().chain(parts).collect());
        stated::for_agents(self).or(self.by_targets(implied)).or(stated::in_ci(self))
    }

    fn by_ecosystems(&self) -> Checks {
        let mut found: Vec<_> = self.each(&MAIN).map(|one| one.checks).collect();
        if found.iter().all(|one| one.test.is_none())
            || (found.len() == 1 && self.is_web_application())
        {
            found.extend(
                self.each(&FURTHER).map(|one| one.checks).find(|checks| checks.test.is_some()),
            );
        }
        joined(found)
    }

    /// A Makefile's or a justfile's targets come before the `implied` commands.
    fn by_targets(&self, implied: Checks) -> Checks {
        let runners =
            || [Make].into_iter().chain((self.has_just || implied.test.is_none()).then_some(Just));
        let target = |name| runners().find_map(|runner| runner.command(self, name));
        // One version of Python is enough, and few machines have them all.
        let is_matrix =
            implied.test.is_some() && runners().any(|runner| runner.runs_many_pythons(self));
        Checks {
            test: target("test")
                .filter(|_| !is_matrix)
                .or(implied.test.clone())
                .or(target("check")),
            lint: runners().find_map(|runner| runner.lint(self)).or(implied.lint.clone()),
            ..implied
        }
    }

    /// The projects in its folders that have tests, unless the root's own are likely to cover them.
    pub(super) fn checked_parts(&self) -> Vec<(&str, Self)> {
        let mut parts = self.parts();
        let covers = parts.is_empty() || self.by_ecosystems().test.is_some();
        let is_other = |part: &Self| {
            MAIN.iter()
                .chain(&FURTHER)
                .all(|commands| commands(self).is_none() || commands(part).is_none())
        };
        parts.retain(|(folder, part)| {
            let is_member = self.is_uv_member(folder)
                && python::commands(self).is_none_or(|it| it.checks.test.is_none());
            (!covers || is_member || (is_half(folder) && is_other(part)))
                && part.by_targets(part.by_ecosystems()).test.is_some()
        });
        parts
    }
}

fn joined(all: Vec<Checks>) -> Checks {
    let each =
        |part: fn(&Checks) -> &Option<String>| chain(all.iter().map(|one| part(one).clone()));
    Checks {
        build: each(|one| &one.build),
        test: each(|one| &one.test),
        lint: each(|one| &one.lint),
        ..Checks::default()
    }
}

/// Only folders with plain names are looked into, so none needs quotes.
pub(super) fn inside(folder: &str, command: &str) -> String {
    format!("(cd {folder} && {command})")
}

#[cfg(test)]
mod tests {
    use super::{super::project::project, *};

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
        ] {
            assert_eq!(checks(files), expected);
        }
    }

    #[test]
    fn the_project_is_believed() {
        let ci = |steps| (".github/workflows/ci.yml", steps);
        let package = ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {}}"#);
        let python = [("pyproject.toml", "dependency-groups.dev = ['pytest']"), ("uv.lock", "")];
        let makefile = |text| [python[0], python[1], ("Makefile", text)];
        let plain_pytest = "uv sync --frozen | uv run python3 -m pytest | ";
        for (files, expected) in [
            (
                &[
                    package,
                    ci(
                        "- run: npm i --global\n- run: npm ci --no-audit --legacy-peer-deps\n- run: npm test",
                    ),
                ][..],
                "npm install --no-package-lock --legacy-peer-deps | npm run test | ",
            ),
            (
                &[
                    package,
                    ("package-lock.json", ""),
                    ("AGENTS.md", "Add one with `npm i --save-dev x`. Run `npm install --force`."),
                ],
                "npm ci --force | npm run test | ",
            ),
            (
                &[
                    (
                        "package.json",
                        r#"{"workspaces": ["frontend"], "scripts": {"lint": "npm run lint -w frontend"}}"#,
                    ),
                    (
                        "frontend/package.json",
                        r#"{"scripts": {"lint": "biome check --write --unsafe ./"}}"#,
                    ),
                    ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['backend']"),
                    ("uv.lock", ""),
                    ("backend/pyproject.toml", "dependency-groups.dev = ['pytest']"),
                ],
                "npm install --no-package-lock && uv sync --frozen --all-packages \
                 | npm run test --workspaces --if-present && (cd backend && uv run python3 -m pytest) \
                 | (cd frontend && npx --no-install biome check ./)",
            ),
            (
                &[("ruff.toml", ""), ("setup.py", ""), (".pre-commit-config.yaml", "- id: ruff")],
                "python3 -m pip install -e . ruff |  | git ls-files -z '*.py' '*.pyi' | xargs -0 ruff check --force-exclude",
            ),
            (&makefile("test:\n\tuv run -p 3.9 pytest\n\tuv run -p 3.10 pytest"), plain_pytest),
            (&makefile("test: test-py39 test-py310"), plain_pytest),
            (
                &makefile("test:\n\tfor v in $(PYTHONS); do uv run -p $$v pytest; done"),
                plain_pytest,
            ),
            (&makefile("test:\n\tuv run tox"), plain_pytest),
            (&makefile("test:\n\tuv run -p 3.12 pytest"), "uv sync --frozen | make test | "),
            (
                &[
                    ("Cargo.toml", ""),
                    ci(
                        "\n- run: cargo test --features a\n- run: cargo test --features 'a b'\n- if: nightly\n  run: cargo test --all-features",
                    ),
                ],
                " | cargo test --workspace --features a,b | ",
            ),
            (
                &[
                    ("Cargo.toml", ""),
                    ci(
                        "  f:\n  - ''\n  - serde\nsteps:\n- run: cargo test --features \"${{ matrix.f }}\"",
                    ),
                ],
                " | cargo test --workspace --features serde | ",
            ),
            (
                &[("Cargo.toml", ""), ci("- run: cargo test --locked --all-features")],
                " | cargo test --workspace --all-features | ",
            ),
            (
                &[
                    ("Cargo.toml", "[features]\nnightly = []"),
                    ci("- run: cargo test --all-features"),
                ],
                " | cargo test --workspace | ",
            ),
            (
                &[("Cargo.toml", ""), ci("- run: cargo test --features ${{ x }}")],
                " | cargo test --workspace | ",
            ),
        ] {
            assert_eq!(checks(files), expected);
        }
    }

    #[test]
    fn a_command_comes_with_what_it_needs_and_a_tool_is_the_project_s_own() {
        let ci = (
            ".github/workflows/ci.yml",
            "  - run: pytest ${{ x }}\n  - run: mix test\n    flake8 src\n  - run: ./test.sh",
        );
        let cmake = (
            "CMakeLists.txt",
            "option(X_BUILD_TESTS \"Tests\" OFF)\noption(X_WITHOUT_TESTS)\nenable_testing()",
        );
        for (files, expected) in [
            (&[ci][..], " |  | "),
            (&[("justfile", "test:\n  cargo watch -x test")], " |  | "),
            (
                &[
                    ("Gemfile", "group :x, optional: true do\n  gem 'rubocop'\nend"),
                    (".rubocop.yml", ""),
                    (".rspec", ""),
                    ("package.json", "{}"),
                    ("yarn.lock", ""),
                ],
                "bundle install | bundle exec rspec | ",
            ),
            (
                &[("api/requirements.txt", "pytest"), ("api/tests", "")],
                "(cd api && python3 -m pip install -r requirements.txt) | (cd api && python3 -m pytest) | ",
            ),
            (
                &[("Cargo.toml", ""), ("pyproject.toml", ""), ("tests", "")],
                " | cargo test --workspace | ",
            ),
            (&[ci, ("test.sh", "")], " | ./test.sh | "),
            (&[("mix.exs", "{:credo, \"1\"}")], "mix deps.get | mix test | mix credo"),
            (
                &[("Gemfile", "gem 'rspec'"), ("spec", ""), (".rubocop.yml", "")],
                "bundle install | bundle exec rspec | ",
            ),
            (&[("Gemfile", "gem 'jekyll'"), ("Cargo.toml", "")], " | cargo test --workspace | "),
            (
                &[("Gemfile", ""), ("Makefile", "test:\n\tbundle exec rake")],
                "bundle install | make test | ",
            ),
            (
                &[("composer.json", r#"{"require-dev": {"phpunit/phpunit": "9"}}"#)],
                "composer install --no-interaction | vendor/bin/phpunit | ",
            ),
            (&[("a b.sln", ""), ("c.csproj", "")], " | dotnet test 'a b.sln' | "),
            (&[("deno.json", "{}")], " | deno test --allow-all | deno lint"),
            (&[cmake], " | ctest --test-dir .spar/build --output-on-failure --no-tests=error | "),
            (&[cmake, ("go.mod", "")], " | go test ./... | go vet ./..."),
            (&[("Justfile", "test *args:\n  x\nlint name:\n  y")], " | just test | "),
            (
                &[("tox.ini", "[testenv]\ncommands = pytest")],
                "python3 -m pip install tox | python3 -m tox -e py | ",
            ),
            (
                &[("go.mod", ""), ("Makefile", "lint:\n\tgolangci-lint run --fix")],
                " | go test ./... | go vet ./...",
            ),
            (
                &[
                    ("package.json", "{}"),
                    ("web/package.json", r#"{"scripts": {"test": "x"}}"#),
                    ("web/yarn.lock", ""),
                    ("api/go.mod", ""),
                ],
                "(cd web && yarn install --frozen-lockfile) | (cd api && go test ./...) && (cd web && yarn run test) | (cd api && go vet ./...)",
            ),
        ] {
            assert_eq!(checks(files), expected);
        }
        let build = |configured: Option<&str>| {
            project(&[cmake])
                .checks(&Checks { test: configured.map(Into::into), ..Checks::default() })
                .build
        };
        assert_eq!(
            build(None).unwrap(),
            "cmake -S . -B .spar/build -DX_BUILD_TESTS=ON && cmake --build .spar/build"
        );
        assert_eq!(build(Some("./own.sh")), None);
    }
}
