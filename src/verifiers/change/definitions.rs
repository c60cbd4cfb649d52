//! The tests that changed files define, read from their text in any common language.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use spar_actors::secrets::redact;

use super::code::is_assertion;
use crate::{
    ecosystems::source::{extent, has_word},
    inputs::text::headline,
    macros::regex,
    model::{diff::Versions, evidence::Expectation},
};

/// How many lines of attributes are read above one test.
const MAX_ABOVE: usize = 100;

/// A function or a test.
#[derive(Clone)]
struct Body {
    /// Without its name or its indent.
    lines: Vec<String>,
    /// The paragraph above its head, where its cases may be listed.
    above: String,
}

/// By name, before and after a change. Other functions are among them, which does no harm.
#[derive(Clone, Default)]
pub struct Definitions {
    files: Vec<Versions>,
    old: BTreeMap<String, Vec<Body>>,
    new: BTreeMap<String, Vec<Body>>,
}

impl Definitions {
    pub fn of(files: Vec<Versions>) -> Self {
        let head = regex!(
            r#"\b(?:def|fn|func?|void|function)\s+(\w+)\s*[(<]|\b(?:it|test)(?:\.\w+)*\s*\(\s*(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|`([^`$]*)`)\s*,"#
        );
        let mut all = Self { files, ..Self::default() };
        all.read(|line| {
            let found = head.captures(Some(line).filter(|line| line.contains(['(', '<']))?)?;
            found.iter().skip(1).flatten().next().map(|name| name.range())
        });
        all
    }

    /// With the tests of these `names` too, in whatever form the files spell them out.
    pub fn with_names(&self, mut names: Vec<&str>) -> Self {
        names.retain(|name| !self.has(name));
        names.sort_by_key(|name| Reverse(name.len()));
        let mut all = self.clone();
        all.read(|line| {
            let name = names.iter().find(|name| has_word(line, name))?;
            line.find(name).map(|at| at..at + name.len())
        });
        all
    }

    /// `name_in` gives the place of a test's name, in a line that begins one.
    fn read(&mut self, name_in: impl Fn(&str) -> Option<Range<usize>>) {
        for file in &self.files {
            for (text, found) in [(&file.old, &mut self.old), (&file.new, &mut self.new)] {
                let lines: Vec<_> = text.lines().collect();
                for (at, line) in lines.iter().enumerate() {
                    let Some(name) = name_in(line) else { continue };
                    found
                        .entry(line[name.clone()].replace("\\'", "'").replace("\\\"", "\""))
                        .or_default()
                        .push(body(&lines, at, name.end));
                }
            }
        }
    }

    fn counts(&self, name: &str) -> [usize; 2] {
        [&self.old, &self.new].map(|side| side.get(name).map_or(0, Vec::len))
    }

    /// Whether more tests have this name than before.
    pub fn is_added(&self, name: &str) -> bool {
        let [old, new] = self.counts(name);
        new > old
    }

    pub fn is_removed(&self, name: &str) -> bool {
        let [old, new] = self.counts(name);
        new < old
    }

    /// If not, the test is in another file or its name is computed.
    pub fn has(&self, name: &str) -> bool {
        self.counts(name) != [0, 0]
    }

    /// Whether one is added that is not just an old one renamed.
    pub fn has_new(&self) -> bool {
        let removed: Vec<_> = self.old.keys().filter(|name| self.is_removed(name)).collect();
        let mut added = self.new.keys().filter(|name| self.is_added(name));
        added.any(|new| !removed.iter().any(|old| self.is_renamed(old, new)))
    }

    pub fn is_edited(&self, name: &str) -> bool {
        let is_kept =
            |old: &Body| self.new.get(name).into_iter().flatten().any(|new| new.lines == old.lines);
        !self.old.get(name).into_iter().flatten().all(is_kept)
    }

    pub fn has_edits(&self) -> bool {
        self.old.keys().any(|name| self.is_edited(name))
    }

    pub fn files(&self) -> &[Versions] {
        &self.files
    }

    /// A line that the test `name` had, and the one in its place. An assertion is preferred.
    pub fn edit_of(&self, name: &str) -> Option<Expectation> {
        let [old, new] = [&self.old, &self.new].map(|side| {
            let bodies = side.get(name).into_iter().flatten();
            Vec::from_iter(bodies.flat_map(|body| {
                body.lines.iter().map(String::as_str).chain(body.above.lines().map(str::trim))
            }))
        });
        let pick = |own: &[&str], other: &[&str]| {
            let mut only = own.iter().filter(|line| !other.contains(line));
            only.clone()
                .find(|line| is_assertion(line))
                .or(only.next())
                .map(|line| headline(&redact(*line), 120))
        };
        Some(Expectation { old: pick(&old, &new)?, new: pick(&new, &old).unwrap_or_default() })
    }

    pub fn is_renamed(&self, from: &str, to: &str) -> bool {
        let Some((old, new)) = self.old.get(from).zip(self.new.get(to)) else { return false };
        old.iter().any(|old| new.iter().any(|new| is_alike(&old.lines, &new.lines)))
    }
}

/// The lines below the head at `at`, or else that line from `name_end` on.
fn body(lines: &[&str], at: usize, name_end: usize) -> Body {
    let below = lines[at + 1..extent(lines, at).end].iter().map(|line| line.trim());
    let mut below: Vec<_> =
        below.filter(|line| line.contains(char::is_alphanumeric)).map(String::from).collect();
    if below.is_empty() {
        below.push(lines[at][name_end..].trim().into());
    }
    let above =
        lines[..=at].iter().rev().take(MAX_ABOVE).take_while(|line| !line.trim().is_empty());
    let above: Vec<_> = above.copied().collect();
    // Without a blank line between them, the lines above may be another test.
    let start = above.iter().rposition(|line| regex!(r"^\s*(@|#\[)").is_match(line));
    Body { lines: below, above: above[..=start.unwrap_or(0)].join("\n") }
}

/// Short tests all look alike, so nearly every line must be kept, or else every value.
fn is_alike(old: &[String], new: &[String]) -> bool {
    if old.iter().filter(|line| new.contains(line)).count() * 4 >= old.len() * 3 {
        return true;
    }
    if old.len() != new.len() {
        return false;
    }
    let texts = [old, new].map(|body| body.join("\n"));
    let token = regex!(r#""[^"\n]*"|'[^'\n]*'|\w+|\S"#);
    let [old, new] = texts
        .each_ref()
        .map(|text| token.find_iter(text).map(|found| found.as_str()).collect::<Vec<_>>());
    let swaps: BTreeSet<_> = old.iter().zip(&new).filter(|(old, new)| old != new).collect();
    let is_name = |token: &str| {
        token.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !regex!("(?i)true|false|none|null|nil|not|_ne$").is_match(token)
    };
    old.len() == new.len()
        && swaps.len() <= 2
        && swaps.iter().all(|(old, new)| is_name(old) && is_name(new))
}

#[cfg(test)]
impl Definitions {
    pub fn between(old: &str, new: &str) -> Self {
        Self::of(vec![Versions {
            path: "test_a.py".into(),
            old_path: "test_a.py".into(),
            old: old.into(),
            new: new.into(),
            ..Versions::default()
        }])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renamed_test_is_told_from_another_that_looks_like_it() {
        for form in [
            "def NAME():\n    assert BODY\n",
            "#[test] fn NAME() { assert!(BODY) }",
            "func NAME(t *testing.T) {\r\n\tif !(BODY) {\r\n\t\tt.Fatal()\r\n\t}\r\n}\r\n",
            "  it('NAME', () => {\n    assert(BODY);\n  });\n",
        ] {
            let test = |name, body| form.replace("NAME", name).replace("BODY", body);
            for (body, expected) in [
                ("mul(2, 3) == 6", true),
                ("multiply(2, 3) == 6", true),
                ("mul(2, 3) == 7", false),
                ("mul(2, 3) != 6", false),
                ("sub(3, 1) == 2", false),
                ("true", false),
            ] {
                let all = Definitions::between(&test("a", "mul(2, 3) == 6"), &test("b", body));
                assert_eq!(all.is_renamed("a", "b"), expected, "{form} {body}");
                assert!(all.is_removed("a") && all.is_added("b") && all.has_new() != expected);
            }
        }
    }
}
