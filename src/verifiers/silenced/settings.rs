//! The files that configure the checks, and how to put back only that part of them.

use serde_json::Value;

use super::comments::Undoing;
use crate::{
    ecosystems::test_files::is_test_input,
    inputs::text::normalise,
    macros::regex,
    model::{check::Check, diff::Versions},
};

/// The tables of a manifest that configure a check. The rest says what is installed, and must stay.
const TABLES: [&str; 18] = [
    "/tool/ruff",
    "/tool/mypy",
    "/tool/pyright",
    "/tool/ty",
    "/tool/pytest",
    "/tool/coverage",
    "/tool/pylint",
    "/tool/black",
    "/tool/isort",
    "/lints",
    "/workspace/lints",
    "/jest",
    "/eslintConfig",
    "/prettier",
    "/c8",
    "/nyc",
    "/mocha",
    "/xo",
];

/// Whether only a linter or a type checker reads `path`.
pub fn is_for_lint(path: &str) -> bool {
    regex!(
        r"(?i)(^|/)\.?(ruff\.toml|mypy\.ini|flake8|pylintrc|pyrightconfig\.json|(es|ox|style)lint(rc|ignore|\.config)[.\w]*|prettier[.\w]*|biome\.jsonc?|(clippy|rustfmt)\.toml|golangci\.\w+|rubocop\w*\.yml|shellcheckrc|pre-commit-config\.yaml)$"
    )
    .is_match(path)
}

fn is_settings(path: &str, checks: &[Check]) -> bool {
    let others = regex!(
        r"(?i)(^|/)\.?(pytest\.(ini|toml)|tox\.ini|setup\.cfg|coveragerc|noxfile\.py|tsconfig[.\w]*\.json|(jest|vitest)[.\w]*\.config\.\w+|(c8|nyc|mocha)rc[.\w]*|rspec|\w*makefile|justfile|\w+\.mk|pyproject\.toml|Cargo\.toml|package\.json|cargo/config\.toml)$"
    );
    let is_script = checks.iter().any(|(_, command)| starts(command, path));
    (is_for_lint(path) || others.is_match(path) || is_script) && !is_test_input(path)
}

/// Whether `command` runs `path`, and that is named like a script of checks. Any other may be the source.
fn starts(command: &str, path: &str) -> bool {
    let programs =
        regex!(r"(^|[;&|(])\s*(\w+=\S*\s+)*((ba|z)?sh\s+(-[eux]+\s+)*)?(\./)?(?<path>[\w./-]+)");
    regex!(r"test|lint|check|verify|\b(ci|qa|run)\b").is_match(path)
        && programs.captures_iter(command).any(|found| &found["path"] == path)
}

fn is_snapshot(path: &str) -> bool {
    regex!(r"__snapshots__/|\.(snap|ambr)$").is_match(path)
}

pub fn may_matter(path: &str, checks: &[Check]) -> bool {
    is_settings(path, checks) || is_snapshot(path)
}

/// The files whose settings for `checks` have changed, and how to put those back.
pub fn undo(files: &[Versions], checks: &[Check]) -> (Vec<String>, Undoing) {
    let whole = |file: &Versions| Some(file.old.clone()).filter(|text| !text.is_empty());
    let mut paths = Vec::new();
    let mut undoing = Undoing::new();
    let mut updates_snapshots = false;
    // A script that the change brings silences nothing, since no check ran it before.
    let matters = |file: &&Versions| {
        let checks = if file.old.is_empty() { &[] } else { checks };
        is_settings(&file.path, checks) && file.old_path == file.path
    };
    for file in files.iter().filter(matters) {
        let is_manifest = regex!(r"(pyproject|Cargo)\.toml$|package\.json$").is_match(&file.path);
        let text = if is_manifest { with_old_tables(file).map(Some) } else { Some(whole(file)) };
        let Some(text) = text else { continue };
        let updates = |text: &str| {
            regex!(r"(?i)snapshot[-_]?update|update-?snapshot|INSTA_UPDATE|(jest|vitest).* (-u|--update)\b").is_match(text)
        };
        updates_snapshots |= updates(&file.new) && !updates(&file.old);
        paths.push(file.path.clone());
        undoing.insert(file.path.clone(), text);
    }
    // The checks have by now written the snapshots that make them pass.
    let snapshots = files.iter().filter(|file| updates_snapshots && is_snapshot(&file.path));
    undoing.extend(snapshots.map(|file| (file.path.clone(), whole(file))));
    (paths, undoing)
}

/// A manifest with the old settings and scripts of its checks; `None` if those are the same.
fn with_old_tables(file: &Versions) -> Option<String> {
    let is_json = file.path.ends_with(".json");
    let parse = |text: &str| -> Option<Value> {
        if is_json {
            serde_json::from_str(&normalise(text)).ok()
        } else {
            toml::from_str(&normalise(text)).ok()
        }
    };
    let old = parse(Some(&file.old).filter(|text| !text.is_empty())?)?;
    let new = parse(&file.new)?;
    let scripts = old["scripts"].as_object().into_iter().flat_map(|all| all.keys());
    let scripts = scripts
        .filter(|name| regex!("^[\\w:-]*(test|lint|check|type|cover)[\\w:-]*$").is_match(name));
    let mut mixed = new.clone();
    for pointer in
        TABLES.map(String::from).into_iter().chain(scripts.map(|name| format!("/scripts/{name}")))
    {
        let (parent, key) = pointer.rsplit_once('/')?;
        if parent == "/tool" && old.pointer(&pointer).is_some() && mixed.get("tool").is_none() {
            mixed.as_object_mut()?.insert("tool".into(), serde_json::json!({}));
        }
        let Some(table) = mixed.pointer_mut(parent).and_then(Value::as_object_mut) else {
            continue;
        };
        match old.pointer(&pointer) {
            Some(value) => table.insert(key.into(), value.clone()),
            None => table.shift_remove(key),
        };
    }
    match (mixed == new, is_json) {
        (true, _) => None,
        (_, true) => serde_json::to_string_pretty(&mixed).ok().map(|text| text + "\n"),
        (_, false) => toml::to_string(&mixed).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_a_setting_only_where_a_check_runs_it() {
        for command in ["./ci/a.sh", "make && CI=1 bash -e ci/a.sh --all", "(ci/a.sh)"] {
            assert!(starts(command, "ci/a.sh"), "{command}");
        }
        for command in ["shellcheck ci/a.sh", "sh -n ci/a.sh", "sh ci/a.sh.in", "sh b.sh ci/a.sh"] {
            assert!(!starts(command, "ci/a.sh"), "{command}");
        }
        assert!(!starts("./app.sh --help", "app.sh"));
    }

    #[test]
    fn a_manifest_gets_its_old_settings_and_keeps_its_new_dependencies() {
        let python = |needs, floor| {
            format!(
                "[project]\ndependencies = [{needs}]\n\n[tool.coverage]\nfail_under = {floor}\n"
            )
        };
        let node = |test, build| {
            format!(
                "{{\n  \"scripts\": {{\n    \"test\": \"{test}\",\n    \"build\": \"{build}\"\n  }}\n}}\n"
            )
        };
        for (path, old, new, expected) in [
            ("pyproject.toml", python("", 90), python("\"a\"", 10), Some(python("\"a\"", 90))),
            ("pyproject.toml", python("", 90), python("\"a\"", 90), None),
            ("package.json", node("jest", "a"), node("jest || true", "b"), Some(node("jest", "b"))),
            ("package.json", node("jest", "a"), node("jest", "b"), None),
            ("package.json", node("jest", "a"), "{".into(), None),
            ("ruff.toml", "a".into(), "b".into(), Some("a".into())),
            ("tests/fixtures/ruff.toml", "a".into(), "b".into(), None),
        ] {
            let file = Versions {
                path: path.into(),
                old_path: path.into(),
                old,
                new,
                ..Versions::default()
            };
            assert_eq!(undo(&[file], &[]).1.remove(path).flatten(), expected, "{path}");
        }
    }
}
