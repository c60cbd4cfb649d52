//! Which files are source, which say what is installed, and which lines belong to a test.

use std::{collections::BTreeSet, ops::Range};

use crate::{
    inputs::{plan::footprint::is_test, text::mentions},
    macros::regex,
};

/// Whether `path` is in a programming language. Tests are too.
pub fn is_code(path: &str) -> bool {
    regex!(
        r"(?i)\.(rs|pyx?|go|[cm]?[jt]sx?|vue|svelte|java|kts?|scala|groovy|clj[sc]?|rb|php|cs|fs|swift|mm?|[ch](c|h|pp|xx)?|exs?|erl|hs|ml|dart|lua|p[lm]|r|jl|(ba|z)?sh|zig|nim)$"
    )
    .is_match(path)
}

/// Whether the checks ought to load `path`. Tests, docs, data and the tools' own settings do not count.
pub fn is_source(path: &str) -> bool {
    is_code(path) && !is_beside_the_source(path)
}

/// Whether `path` is source if its text is a script's.
pub fn may_be_script(path: &str) -> bool {
    !name(path).contains('.') && !is_beside_the_source(path)
}

pub fn is_script(text: &str) -> bool {
    text.starts_with("#!")
}

fn is_beside_the_source(path: &str) -> bool {
    let folders = regex!(r"(?i)(^|/)(docs?|documentation|fixtures?|__mocks__)/|^\.[^/]*/");
    let settings = regex!(r"^(conftest|noxfile)\.py$|\.config\.\w+$|^\.|\.gradle\.kts$");
    is_test(path) || is_manifest(path) || folders.is_match(path) || settings.is_match(name(path))
}

/// Whether a package manager reads `path` to learn what to install.
pub fn is_manifest(path: &str) -> bool {
    regex!(
        r"(^|/)(package\.json|pnpm-workspace\.yaml|npm-shrinkwrap\.json|\.npmrc|\.yarnrc(\.yml)?|pyproject\.toml|setup\.(py|cfg)|\.python-version|Pipfile|Gemfile|Podfile|composer\.json|Cargo\.toml|go\.(mod|sum|work))$|[.-]lock(b|\.json|\.yaml)?$|\.gemspec$|(requirements|constraints|dep(s|endencies))[^.]*\.(txt|in)$"
    )
    .is_match(path)
}

/// The project's own folders that a manifest or a lock file has installed as copies, not as links.
pub fn copied_packages(text: &str) -> Vec<String> {
    let folder =
        regex!(r#"(?:file:|directory = "|^url = ")(?:\./)?([\w@][\w@./-]*)(?:["',\s:)(]|$)"#);
    // A lock file can be large, and nearly all of its lines are about registries.
    let is_local = |line: &&str| {
        !line.contains("://")
            && ["file:", "directory = ", "url = "].iter().any(|sign| line.contains(sign))
    };
    let found = text.lines().filter(is_local).flat_map(|line| folder.captures_iter(line));
    found.map(|found| found[1].to_owned()).collect()
}

/// Whether `path` is code whose name `patch` adds, and did not have before.
pub fn is_referred_to(path: &str, patch: &str) -> bool {
    let stem = name(path).split('.').next().unwrap_or_default();
    let has = |mark| patch.lines().any(|line| line.starts_with(mark) && has_word(line, stem));
    is_code(path) && has('+') && !has('-')
}

pub fn has_word(text: &str, word: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole =
        |(at, _)| !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word);
    !word.is_empty() && text.match_indices(word).any(is_whole)
}

/// Whether `path` is another test, of the same kind as `test` and in its folder.
pub fn is_sibling_test(path: &str, test: &str) -> bool {
    let place = |path: &str| {
        let folder = path.strip_suffix(name(path)).unwrap_or_default();
        (folder.to_owned(), path.rsplit('.').next().map(String::from))
    };
    path != test
        && place(path) == place(test)
        && is_test(name(path))
        && !name(path).starts_with("test.")
}

/// Of a group of broken files that made a check fail with `output`, those that may not have been
/// loaded, in the groups to try next.
pub fn still_in_doubt(group: &[String], output: &str) -> Vec<Vec<String>> {
    let rest: Vec<_> = group.iter().filter(|path| !mentions(output, path)).cloned().collect();
    match rest.len() {
        0 => Vec::new(),
        count if count < group.len() => vec![rest],
        1 => Vec::new(),
        count => rest.chunks(count.div_ceil(2)).map(Into::into).collect(),
    }
}

/// Whether one of the `touched` lines of the file at `path` belongs to the test `id`: its head,
/// the lines indented below that, and the attributes above it.
pub fn touches_test(id: &str, path: &str, text: &str, touched: &BTreeSet<u32>) -> bool {
    let file = regex!(r"^(\S+\.\w+)(::| > )").captures(id).map(|found| found[1].to_owned());
    if file.is_some_and(|file| !path.ends_with(&file)) {
        return false;
    }
    let own = test_name(id);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let names_it = |line: &str| {
        line.match_indices(own).any(|(at, _)| {
            !line[..at].ends_with(is_word)
                && line[at + own.len()..].starts_with(['(', '"', '\'', '`', '<'])
        })
    };
    let lines: Vec<_> = text.lines().collect();
    let mut heads = (0..lines.len()).filter(|&at| !own.is_empty() && names_it(lines[at]));
    heads.any(|at| {
        let extent = extent(&lines, at);
        touched.range(extent.start as u32 + 1..=extent.end as u32).next().is_some()
    })
}

/// The indexes of the lines that belong to the head at `at`.
pub fn extent(lines: &[&str], at: usize) -> Range<usize> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let above = lines[..at].iter().rev().take_while(|line| regex!(r"^\s*(@|#\[)").is_match(line));
    let inside = |line: &&&str| {
        line.trim().is_empty() || indent(line) > indent(lines[at]) || line.trim().starts_with(')')
    };
    let body: Vec<_> = lines[at + 1..].iter().take_while(inside).collect();
    let length = body.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
    at - above.count()..at + 1 + length
}

/// A test's own name in its id, without its file, its groups or its parameters.
pub fn test_name(id: &str) -> &str {
    let id = regex!(r" #\d+$").find(id).map_or(id, |number| &id[..number.start()]);
    if let Some((_, title)) = id.rsplit_once(" > ") {
        return title;
    }
    if let Some(go) =
        regex!(r"^\S+ ((?:Test|Example|Fuzz)\w*)").captures(id).and_then(|found| found.get(1))
    {
        return go.as_str();
    }
    let plain = id.split(['[', '(']).next().unwrap_or(id);
    match plain.contains(' ') && !plain.contains("::") {
        true => id,
        false => plain.rsplit(['.', ':', ' ']).next().unwrap_or(plain),
    }
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn docs_data_tests_and_settings_are_not_source() {
        for path in ["a.py", "src/lib.rs", "pkg/a.go", "src/A.tsx", "lib/a.hpp", "tools/Run.SH"] {
            assert!(is_source(path), "{path}");
        }
        for path in [
            "README.md",
            "data/a.json",
            "a.csv",
            "docs/conf.py",
            "tests/util.py",
            "a_test.go",
            "setup.py",
            "conftest.py",
            "vite.config.ts",
            ".eslintrc.js",
            ".github/a.js",
        ] {
            assert!(!is_source(path), "{path}");
        }
    }

    #[test]
    fn a_package_that_is_copied_is_told_from_one_that_is_linked() {
        for (text, expected) in [
            (r#""calc@file:./libs/calc":"#, &["libs/calc"][..]),
            ("      version: file:packages/a(react@18.0.0)", &["packages/a"]),
            (r#"source = { directory = "libs/calc" }"#, &["libs/calc"]),
            ("type = \"directory\"\nurl = \"calc\"", &["calc"]),
            (r#"source = { editable = "libs/calc" }"#, &[]),
            ("url = \"https://example.org/a\"\nversion: link:../a", &[]),
        ] {
            assert_eq!(copied_packages(text), expected, "{text}");
        }
    }

    #[test]
    fn files_that_a_failure_does_not_name_are_tried_again() {
        let rest = |group: &str, output| {
            let group: Vec<_> = group.split(' ').map(String::from).collect();
            still_in_doubt(&group, output).iter().map(|group| group.join(" ")).collect::<Vec<_>>()
        };
        assert_eq!(rest("a.py b.py c.py", "File /w/b.py, line 1"), ["a.py c.py"]);
        assert_eq!(rest("a.py data.py", "data.py:1"), ["a.py"]);
        assert_eq!(rest("a.py b.py c.py", ""), ["a.py b.py", "c.py"]);
        assert!(rest("a.py", "").is_empty());
    }

    #[test]
    fn a_test_is_edited_only_by_changes_to_its_own_lines() {
        let python = "def test_a():\n    one()\n\n\n@mark\ndef test_ab():\n    two()\n";
        let node = "describe('g', () => {\n  it('adds two', () => {\n    x();\n  });\n  it('b', f);\n});\n";
        let go = "func TestA(t *testing.T) {\n\tx()\n}\nfunc TestB(t *testing.T) {}\n";
        for (id, path, text, expected) in [
            ("t/a.py::test_a[1.5]", "t/a.py", python, &[1, 2][..]),
            ("t/a.py::test_ab", "t/a.py", python, &[5, 6, 7]),
            ("t/b.py::test_a", "t/a.py", python, &[]),
            ("t.a.Case.test_a", "t/a.py", python, &[1, 2]),
            ("a.test.js > g > adds two", "p/a.test.js", node, &[2, 3]),
            ("adds two", "a.test.js", node, &[2, 3]),
            ("x.org/p TestA/sub", "a_test.go", go, &[1, 2]),
        ] {
            let own = (1..10).filter(|&line| touches_test(id, path, text, &[line].into()));
            assert_eq!(own.collect::<Vec<_>>(), expected, "{id}");
        }
    }
}
