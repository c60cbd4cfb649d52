//! Comments and attributes that tell a tool to look away, such as `# noqa`.

use std::collections::BTreeMap;

use regex_lite::Match;

use crate::{
    ecosystems::source::{is_code, is_generated},
    macros::regex,
    model::diff::Versions,
};

/// The text that each file is to have, or `None` to delete it.
pub type Undoing = BTreeMap<String, Option<String>>;

/// Each `path:line` where the change adds such a comment, and its files without those comments.
pub fn undo(files: &[Versions]) -> (Vec<String>, Undoing) {
    let files = files.iter().filter(|file| is_code(&file.path) && !is_generated(&file.new));
    // One that was moved, or whose line was edited, is not new.
    let mut removed: Vec<_> =
        files.clone().flat_map(|file| file.old.lines().filter_map(find)).map(key).collect();
    let mut take =
        |found| removed.iter().position(|old| *old == key(found)).map(|at| removed.swap_remove(at));
    for file in files.clone() {
        let kept = (1..).zip(file.new.lines()).filter(|(number, _)| !file.added.contains(number));
        for found in kept.filter_map(|(_, line)| find(line)) {
            drop(take(found));
        }
    }
    let mut places = Vec::new();
    let mut undoing = Undoing::new();
    for file in files {
        let mut text = String::new();
        for (number, line) in (1..).zip(file.new.split_inclusive('\n')) {
            let Some(found) =
                find(line).filter(|&found| file.added.contains(&number) && take(found).is_none())
            else {
                text += line;
                continue;
            };
            places.push(format!("{}:{number}", file.path));
            let rest = format!("{}{}", line[..found.start()].trim_end(), &line[found.end()..]);
            text += if rest.trim().is_empty() { "" } else { &rest };
        }
        if text != file.new {
            undoing.insert(file.path.clone(), Some(text));
        }
    }
    (places, undoing)
}

fn find(line: &str) -> Option<Match<'_>> {
    let found = regex!(
        r"(?x)(\#|//|/\*|\{/\*)\s*(
            (type|pyright|ty|pyrefly):\s*ignore|mypy:\s*(ignore-errors|disable)|((ruff|flake8):\s*)?(?i:noqa)|pylint:\s*disable
            |nosec|pragma:\s*no\s(cover|branch)|fmt:\s*(off|skip)|(es|ox|ts|style)lint[-:]disable|eslint\s[@\w/-]+:
            |(biome|deno-lint|prettier)-ignore|@ts-(ignore|expect-error|nocheck)|(istanbul|[cv]8)\signore
            |(?i:nolint)|lint:ignore|rubocop:\s*disable|shellcheck\sdisable
        )\b(.*?\*/\}?|[^\r\n]*)
        |\#!?\[((allow|expect)\(.*\)|rustfmt::skip)\]|@SuppressWarnings\(.*\)"
    );
    let found = found.find(Some(line).filter(|line| line.contains(['#', '/', '@']))?)?;
    // In a string, it is only spoken of.
    line[..found.start()].matches(['"', '`']).count().is_multiple_of(2).then_some(found)
}

/// What it turns off, without the reason that may follow.
fn key(found: Match<'_>) -> String {
    found.as_str().split(" -").next().unwrap_or_default().replace(' ', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_one_is_taken_out() {
        for (old, new, expected) in [
            ("", "a = 1  # type: ignore[misc]\r\n", Some("a = 1\r\n")),
            ("", "  // eslint-disable-next-line\n", Some("")),
            ("", "f(); /* c8 ignore next */ g();\n", Some("f(); g();\n")),
            ("", "#[allow(dead_code)] fn f() {}\n", Some(" fn f() {}\n")),
            ("a = 1  # noqa: E501\n", "a = 2  # noqa: E501, F401\n", Some("a = 2\n")),
            ("a = 1  # noqa: E501\n", "a = 2  # noqa: E501\n", None),
            ("", "a = \"# noqa\"\n", None),
            ("", "# The type: ignored\n", None),
        ] {
            let file = Versions {
                path: "a.py".into(),
                old: old.into(),
                new: new.into(),
                added: [1].into(),
                ..Versions::default()
            };
            assert_eq!(undo(&[file]).1.remove("a.py").flatten().as_deref(), expected, "{new}");
        }
    }
}
