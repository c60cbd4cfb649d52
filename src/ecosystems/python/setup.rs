//! How a Python project and its test tools are installed.

use toml::Value;

use super::{PythonManager, at, requirements_name, strings};
use crate::{
    ecosystems::project::{Project, chain, mentions},
    macros::regex,
};

/// The tools that are installed if a check calls one, though the project does not list it.
const TOOLS: [&str; 5] = ["pytest", "ruff", "flake8", "tox", "nox"];

/// A named list of requirements.
#[derive(Clone, Debug)]
struct List {
    kind: Kind,
    name: String,
    text: String,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Extra,
    Group,
    File,
}

impl Project {
    /// For checks that run the text `called`.
    pub fn python_setup(&self, called: &str) -> Option<String> {
        let manager = self.python_manager()?;
        let pyproject = self.pyproject();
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

    /// Whether one of the project's lists of requirements has `package`.
    pub(super) fn depends_on(&self, package: &str, manager: PythonManager) -> bool {
        self.lists_of(&self.pyproject(), manager).iter().any(|list| mentions(&list.text, package))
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
