//! The commands of a Python project, and how its test tools are installed.

pub mod pytest;
pub mod unittest;

use toml::{Table, Value};

use super::project::{Commands, Project, chain, mentions};
use crate::macros::regex;

/// The tools that are installed if a check calls one, though the project does not list it.
const TOOLS: [&str; 5] = ["pytest", "ruff", "flake8", "tox", "nox"];

pub const INPUTS: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "uv.lock",
    "poetry.lock",
    "*requirements*.txt",
    "requirements/**",
    ".python-version",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PythonManager {
    Uv,
    Poetry,
    Pip,
}

/// A named list of requirements.
#[derive(Clone, Debug)]
struct List {
    kind: Kind,
    name: String,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Extra,
    Group,
    File,
}

/// What a requirements file is for, such as `dev`; empty for the main one.
fn requirements_name(path: &str) -> Option<&str> {
    let pattern = regex!(
        r"^(?:requirements(?:[-_./](\w+))?|(\w+)[-_]requirements|(tests)/requirements)\.txt$"
    );
    let found = pattern.captures(path)?;
    Some(found.iter().skip(1).flatten().next().map_or("", |name| name.as_str()))
}

pub fn commands(project: &Project) -> Option<Commands> {
    let manager = project.python_manager();
    let runner = match manager {
        Some(PythonManager::Uv) => "uv run ",
        Some(PythonManager::Poetry) => "poetry run ",
        _ => "",
    };
    let is_packaged = project.has(&["pyproject.toml", "setup.py", "requirements.txt"]);
    // A crate may have a `pyproject.toml` only to ship its program as a wheel.
    let is_python_test = |path: &String| path.starts_with("tests/") && path.ends_with(".py");
    let has_tests = project.has(&["tests", "test"])
        && (!project.has(&["Cargo.toml"]) || project.files.keys().any(is_python_test));
    let has_pytest = project.has(&["pytest.ini", "conftest.py"])
        || project.says("pyproject.toml", "pytest")
        || (is_packaged && has_tests && !project.has(&["manage.py"]));
    let pyproject = project.pyproject();
    let lists = project.lists_of(&pyproject, manager.unwrap_or(PythonManager::Pip));
    // tox and nox install what the tests need, which may be written nowhere else.
    let lists_pytest =
        lists.iter().any(|list| mentions(&list.text, "pytest")) || !runner.is_empty();
    let (test, download) = match project.tox_or_nox() {
        Some((command, only_install)) if !lists_pytest => {
            (Some(command.clone()), Some(format!("{runner}python3 -m {command} {only_install}")))
        }
        // `uv run` would do this by itself, once the work has changed the dependencies.
        _ => (
            (has_pytest || (lists_pytest && project.has(&["manage.py"]) && runner.is_empty()))
                .then(|| "pytest".into()),
            project.has(&["uv.lock"]).then(|| "uv sync --inexact".into()),
        ),
    };
    let test = test.map(|module| format!("{runner}python3 -m {module}"));
    let test =
        test.or(project.has(&["manage.py"]).then(|| format!("{runner}python3 manage.py test")));
    let has_ruff =
        project.has(&["ruff.toml", ".ruff.toml"]) || project.says("pyproject.toml", "[tool.ruff");
    let fixes = ["pyproject.toml", "ruff.toml", ".ruff.toml"]
        .iter()
        .any(|name| regex!(r"(?m)^fix *= *true").is_match(project.text(name)));
    let ruff = format!("{runner}ruff check {}", if fixes { "--no-fix " } else { "" });
    // pre-commit gives a hook the tracked files, which leaves out submodules.
    let is_hook = project.says(".pre-commit-config.yaml", "ruff") || project.has(&[".gitmodules"]);
    let lint = has_ruff.then(|| match is_hook {
        true => format!("git ls-files -z '*.py' '*.pyi' | xargs -0 {ruff}--force-exclude"),
        false => format!("{ruff}."),
    });
    (is_packaged || test.is_some())
        .then(|| Commands { download, ..Commands::new(test, lint.as_deref()) })
}

impl Project {
    pub fn python_manager(&self) -> Option<PythonManager> {
        match () {
            () if self.has(&["uv.lock"]) => Some(PythonManager::Uv),
            () if self.has(&["poetry.lock"]) => Some(PythonManager::Poetry),
            () if self.has(&["pyproject.toml", "setup.py"]) || self.tox_or_nox().is_some() => {
                Some(PythonManager::Pip)
            }
            () => self
                .files
                .keys()
                .find_map(|path| requirements_name(path))
                .map(|_| PythonManager::Pip),
        }
    }

    /// Whether installing the package runs more than a backend that is known only to link to its source.
    pub(super) fn compiles_python(&self) -> bool {
        let builds = regex!(
            r"(?i)cython|ext.modules|cmdclass|setuptools.rust|cffi_modules|mypyc|force-include|hooks\.custom|\[tool\.poetry\.build\]|(?m:^build *=)"
        );
        let backend = regex!(r#"build-backend *= *["'](\w+)"#);
        let is_plain = |name: &str| {
            ["setuptools", "hatchling", "flit_core", "poetry", "pdm", "uv_build"].contains(&name)
        };
        ["pyproject.toml", "setup.py", "setup.cfg"]
            .iter()
            .filter_map(|&name| self.files.get(name))
            .any(|text| {
                builds.is_match(text)
                    || backend.captures(text).is_some_and(|found| !is_plain(&found[1]))
            })
            || self.has(&["pdm_build.py"])
    }

    /// The module and arguments that run its tests on one Python, and the flag that makes those only install.
    fn tox_or_nox(&self) -> Option<(String, &'static str)> {
        let has_tox = self.says("tox.ini", "[testenv")
            || self.says("pyproject.toml", "[tool.tox")
            || self.has(&["tox.toml"]);
        let session = regex!(r"(?m)^def (tests?|unit)\(session").captures(self.text("noxfile.py"));
        let nox = session.map(|name| {
            (format!("nox -s {} --force-python python3 -r", &name[1]), "--install-only")
        });
        has_tox.then(|| ("tox -e py".into(), "--notest")).or(nox)
    }

    /// The folders of its uv workspace, each of which may end in `/*`.
    pub(super) fn uv_members(&self) -> Vec<String> {
        let pyproject = if self.says("pyproject.toml", "uv.workspace") {
            self.pyproject()
        } else {
            return Vec::new();
        };
        strings(at(&pyproject, "tool.uv.workspace.members")).into_iter().map(Into::into).collect()
    }

    pub(super) fn is_uv_member(&self, folder: &str) -> bool {
        let parent = folder.rsplit_once('/').map(|(parent, _)| format!("{parent}/*"));
        self.has(&["uv.lock"])
            && self.uv_members().into_iter().any(|glob| glob == folder || Some(glob) == parent)
    }

    fn pyproject(&self) -> Value {
        self.text("pyproject.toml").parse::<Table>().unwrap_or_default().into()
    }

    /// For checks that run the text `called`.
    pub(super) fn python_setup(&self, called: &str) -> Option<String> {
        let (manager, pyproject) = (self.python_manager()?, self.pyproject());
        let tools: Vec<_> = TOOLS.into_iter().filter(|tool| mentions(called, tool)).collect();
        let mut lists = self.lists_of(&pyproject, manager);
        let always = [
            at(&pyproject, "project.dependencies"),
            at(&pyproject, "tool.poetry.dependencies"),
            at(&pyproject, "tool.uv.dev-dependencies"),
            at(&pyproject, "tool.poetry.dev-dependencies"),
        ];
        let mut installed: String = always.iter().flatten().map(|list| list.to_string()).collect();
        let by_default = lists.extract_if(.., |list| is_default(list, &pyproject, manager));
        let by_default: Vec<_> = by_default.collect();
        installed.extend(by_default.iter().map(|list| format!(" {}", list.text)));
        let chosen = choose(&lists, &tools, &installed);
        installed.extend(chosen.iter().map(|list| format!(" {}", list.text)));
        let unlisted = tools.iter().filter(|tool| !mentions(&installed, tool));
        let unlisted: Vec<_> = unlisted.map(|tool| self.pinned(tool)).collect();

        let names = |kind| {
            chosen.iter().filter(move |list| list.kind == kind).map(|list| list.name.as_str())
        };
        let flagged = |flag: &'static str, kind| {
            names(kind).flat_map(move |name| [flag, name]).collect::<Vec<_>>()
        };
        let with = |start: &str, words: Vec<&str>| {
            Some(format!("{start} {}", shlex::try_join(words).ok()?).trim_end().to_owned())
        };
        let unlisted: Vec<_> = unlisted.iter().map(String::as_str).collect();
        let add = |start| with(start, unlisted.clone()).filter(|_| !unlisted.is_empty());
        match manager {
            // Its members list the tools that they need.
            PythonManager::Uv if !self.uv_members().is_empty() => {
                Some("uv sync --frozen --all-packages".into())
            }
            PythonManager::Uv => chain([
                with(
                    "uv sync --frozen",
                    [flagged("--extra", Kind::Extra), flagged("--group", Kind::Group)].concat(),
                ),
                add("uv pip install"),
            ]),
            PythonManager::Poetry => chain([
                with(
                    "poetry install",
                    [flagged("--extras", Kind::Extra), flagged("--with", Kind::Group)].concat(),
                ),
                add("poetry run pip install"),
            ]),
            PythonManager::Pip => {
                let extras = names(Kind::Extra).collect::<Vec<_>>().join(",");
                let own = if extras.is_empty() { ".".into() } else { format!(".[{extras}]") };
                let is_package = self.has(&["setup.py"])
                    || pyproject.get("build-system").is_some()
                    || (pyproject.get("project").is_some() && self.has(&["src"]));
                // An application may have no package to build, only a list of what it needs.
                let lists = ["project.dependencies".into()].into_iter().chain(
                    names(Kind::Extra).map(|name| format!("project.optional-dependencies.{name}")),
                );
                let listed = lists.flat_map(|key: String| strings(at(&pyproject, &key)));
                let mut words =
                    if is_package { vec!["-e", own.as_str()] } else { listed.collect() };
                words.extend(by_default.iter().flat_map(|list| ["-r", &list.name]));
                words.extend(flagged("-r", Kind::File));
                // pip has `--group` only from 25.1.
                words.extend(names(Kind::Group).flat_map(|name| group(&pyproject, name, 0)));
                words.extend(unlisted);
                with("python3 -m pip install", words.clone()).filter(|_| !words.is_empty())
            }
        }
    }

    fn lists_of(&self, pyproject: &Value, manager: PythonManager) -> Vec<List> {
        let table = |key: &str| at(pyproject, key).and_then(Value::as_table).into_iter().flatten();
        let list = |kind, name: &str, text: String| List { kind, name: name.into(), text };
        let mut lists: Vec<_> = table("project.optional-dependencies")
            .map(|(name, value)| list(Kind::Extra, name, value.to_string()))
            .collect();
        lists.extend(
            table("dependency-groups")
                .map(|(name, _)| list(Kind::Group, name, group(pyproject, name, 0).join(" "))),
        );
        match manager {
            PythonManager::Poetry => {
                lists.extend(
                    table("tool.poetry.group")
                        .map(|(name, value)| list(Kind::Group, name, value.to_string())),
                );
            }
            PythonManager::Pip => {
                // Code can only be guessed at, and pip passes over an extra that is not there.
                let texts = ["setup.py", "setup.cfg"]
                    .into_iter()
                    .filter_map(|name| self.files.get(name)?.split_once("extras_require"));
                for (_, text) in texts {
                    let names = regex!(r#"(?m)(?:^|['"(])(test|tests|testing|dev)['"]?\s*[:=]"#)
                        .captures_iter(text);
                    lists.extend(names.map(|found| list(Kind::Extra, &found[1], String::new())));
                }
                let files = self.files.iter().filter(|(path, _)| requirements_name(path).is_some());
                lists.extend(files.map(|(path, text)| list(Kind::File, path, text.clone())));
            }
            PythonManager::Uv => {}
        }
        lists
    }

    /// A linter's rules change with its version, which a project may give only to pre-commit.
    fn pinned(&self, tool: &str) -> String {
        let hooks = self.files.get(".pre-commit-config.yaml").filter(|_| tool == "ruff");
        let rev = regex!(
            r#"ruff-pre-commit['"]?\s+rev: *['"]?(?:\w{40}['"]? *# *frozen: *)?v(\d[\d.]*)"#
        );
        match hooks.and_then(|text| rev.captures(text)) {
            Some(found) => format!("{tool}=={}", &found[1]),
            None => tool.into(),
        }
    }
}

impl List {
    fn purpose(&self) -> &str {
        if self.kind == Kind::File {
            requirements_name(&self.name).unwrap_or_default()
        } else {
            &self.name
        }
    }
}

/// Whether it is installed with no flag for it.
fn is_default(list: &List, pyproject: &Value, manager: PythonManager) -> bool {
    match (manager, list.kind) {
        (_, Kind::File) => matches!(list.purpose(), "" | "base"),
        (PythonManager::Uv, Kind::Group) => match at(pyproject, "tool.uv.default-groups") {
            Some(groups) => {
                groups.as_str() == Some("all")
                    || strings(Some(groups)).contains(&list.name.as_str())
            }
            None => list.name == "dev",
        },
        (PythonManager::Poetry, Kind::Group) => {
            at(pyproject, &format!("tool.poetry.group.{}.optional", list.name))
                != Some(&Value::Boolean(true))
        }
        _ => false,
    }
}

/// The lists that are named for tests, and one for each of `tools` that is still missing.
fn choose<'a>(lists: &'a [List], tools: &[&str], installed: &str) -> Vec<&'a List> {
    let named =
        |names: &'static [&str]| lists.iter().filter(move |list| names.contains(&list.purpose()));
    let mut chosen: Vec<_> = named(&["test", "tests", "testing"]).collect();
    if chosen.is_empty() {
        chosen.extend(named(&["dev", "develop", "development"]));
    }
    for tool in tools {
        if !mentions(installed, tool) && !chosen.iter().any(|list| mentions(&list.text, tool)) {
            let offers = lists.iter().filter(|list| mentions(&list.text, tool));
            chosen.extend(offers.min_by_key(|list| list.text.len()));
        }
    }
    chosen
}

fn at<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(value, |value, part| value.get(part))
}

fn strings(list: Option<&Value>) -> Vec<&str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}

/// A dependency group's requirements, with those of the groups that it includes.
fn group<'a>(pyproject: &'a Value, name: &str, depth: u8) -> Vec<&'a str> {
    let entries =
        at(pyproject, "dependency-groups").and_then(|groups| groups.get(name)?.as_array());
    let expand = |entry: &'a Value| match at(entry, "include-group").and_then(Value::as_str) {
        Some(other) if depth < 4 => group(pyproject, other, depth + 1),
        _ => Vec::from_iter(entry.as_str()),
    };
    entries.into_iter().flatten().flat_map(expand).collect()
}

#[cfg(test)]
mod tests {
    use crate::{ecosystems::project::project, model::settings::Checks};

    #[test]
    fn setup_installs_the_project_and_its_test_tools() {
        let pyproject = |text| ("pyproject.toml", text);
        let hooks = (".pre-commit-config.yaml", "- repo: x/ruff-pre-commit\n  rev: v0.9.1\n");
        let groups = "[dependency-groups]\ndev = ['tox']\ntest = ['pytest>=8', {include-group = 'a'}]\na = ['six']";
        for (files, expected) in [
            (&[pyproject("[build-system]")][..], "python3 -m pip install -e . pytest"),
            (
                &[
                    pyproject(
                        "[build-system]\n[project.optional-dependencies]\ndocs = ['x']\ntests = ['pytest']\n[tool.ruff]",
                    ),
                    hooks,
                ],
                "python3 -m pip install -e '.[tests]' 'ruff==0.9.1'",
            ),
            (
                &[pyproject("[project]\ndependencies = ['a; $(b)']")],
                "python3 -m pip install 'a; $(b)' pytest",
            ),
            (&[pyproject(groups)], "python3 -m pip install 'pytest>=8' six"),
            (&[pyproject(groups), ("uv.lock", "")], "uv sync --frozen --group test"),
            (&[pyproject(""), ("uv.lock", "")], "uv sync --frozen && uv pip install pytest"),
            (
                &[
                    pyproject("[tool.poetry.group.ci]\noptional = true\ndependencies.pytest = '*'"),
                    ("poetry.lock", ""),
                ],
                "poetry install --with ci",
            ),
            (
                &[
                    ("requirements.txt", "six"),
                    ("requirements-dev.txt", "pytest"),
                    ("requirements-docs.txt", ""),
                ],
                "python3 -m pip install -r requirements.txt -r requirements-dev.txt",
            ),
            (
                &[("setup.py", "extras_require={'test': T}")],
                "python3 -m pip install -e '.[test]' pytest",
            ),
        ] {
            let checks = project(&[files, &[("tests", "")]].concat()).checks(&Checks::default());
            assert_eq!(checks.setup.as_deref(), Some(expected));
        }
    }

    #[test]
    fn settings_for_tools_that_no_check_calls_install_nothing() {
        let configured = Checks {
            test: Some("cargo test".into()),
            lint: Some(String::new()),
            ..Checks::default()
        };
        assert_eq!(project(&[("pyproject.toml", "[tool.ruff]")]).checks(&configured).setup, None);
    }
}
