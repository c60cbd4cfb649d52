//! The commands of a Python project.

pub mod pytest;
mod setup;
pub mod unittest;

use toml::{Table, Value};

use super::project::{Commands, Project};
use crate::macros::regex;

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

    // tox and nox install what the tests need, which may be written nowhere else.
    let lists_pytest =
        project.depends_on("pytest", manager.unwrap_or(PythonManager::Pip)) || !runner.is_empty();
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
    let lint = has_ruff.then(|| {
        if is_hook {
            format!("git ls-files -z '*.py' '*.pyi' | xargs -0 {ruff}--force-exclude")
        } else {
            format!("{ruff}.")
        }
    });
    (is_packaged || test.is_some())
        .then(|| Commands { download, ..Commands::new(test, lint.as_deref()) })
}

impl Project {
    pub fn python_manager(&self) -> Option<PythonManager> {
        if self.has(&["uv.lock"]) {
            Some(PythonManager::Uv)
        } else if self.has(&["poetry.lock"]) {
            Some(PythonManager::Poetry)
        } else if self.has(&["pyproject.toml", "setup.py"]) || self.tox_or_nox().is_some() {
            Some(PythonManager::Pip)
        } else {
            self.files.keys().find_map(|path| requirements_name(path)).map(|_| PythonManager::Pip)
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
}

fn at<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(value, |value, part| value.get(part))
}

fn strings(list: Option<&Value>) -> Vec<&str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}
