//! Whether what a removed test checked lives on: in another test, a table of cases, a helper or a fixture.

use std::collections::BTreeSet;

use crate::{
    ecosystems::{source::has_word, test_files::is_test_input},
    macros::regex,
    model::diff::Versions,
    verifiers::change::{
        code::{Definition, functions, is_assertion, tests, without_prose},
        inline_tests::Parts,
    },
};

/// How many helpers deep a test's calls are followed.
const MAX_DEPTH: usize = 3;

/// The lines of the changed tests, before and after.
#[derive(Default)]
pub struct Rewrite {
    /// Each test that is no longer defined, with its lines.
    removed: Vec<(String, Vec<String>)>,
    /// The old lines outside those tests.
    kept: Vec<String>,
    /// The new lines that a passing test reaches.
    live: Vec<String>,
    /// The functions that assert something.
    helpers: BTreeSet<String>,
}

impl Rewrite {
    /// `passed` are the names of the tests that pass now.
    pub fn of(files: &[Versions], passed: &BTreeSet<&str>) -> Self {
        let mut all = Self::default();
        for Versions { path, old_path, old, new, .. } in files {
            let only_tests = |path: &str, text: &str| {
                if is_test_input(path) {
                    text.to_owned()
                } else {
                    Parts::of(path, text).tests().concat()
                }
            };
            let old = only_tests(old_path, old);
            let new = only_tests(path, new);
            let mut gone = tests(old_path, &old);
            let stayed = tests(path, &new);
            gone.retain(|test| stayed.iter().all(|other| other.name != test.name));
            all.kept.extend(statements(old_path, &old, |at| {
                gone.iter().all(|test| !test.lines.contains(&at))
            }));
            for Definition { name, head, lines } in gone {
                let is_one_line = lines.end == head + 1;
                all.removed.push((
                    name,
                    statements(old_path, &old, |at| {
                        lines.contains(&at) && (at != head || is_one_line)
                    }),
                ));
            }
            all.add_live(path, &new, passed);
        }
        all
    }

    fn add_live(&mut self, path: &str, text: &str, passed: &BTreeSet<&str>) {
        let lines: Vec<_> = text.lines().collect();
        let mut dead = tests(path, text);
        let mut unused = functions(path, text);
        unused.retain(|one| dead.iter().all(|test| test.head != one.head));
        dead.retain(|test| !passed.contains(&*test.name));
        let asserts = |one: &&Definition| {
            lines[one.head + 1..one.lines.end].iter().any(|line| is_assertion(line))
        };
        self.helpers.extend(unused.iter().filter(asserts).map(|one| one.name.clone()));
        // A runner calls these by itself.
        let is_hook = regex!(r"(?i)\b(set_?up|tear_?down)\w*|autouse");
        unused.retain(|one| {
            !passed.contains(&*one.name)
                && !is_hook.is_match(&lines[one.lines.start..=one.head].concat())
        });
        let live = |unused: &[Definition]| {
            statements(path, text, |at| {
                dead.iter().chain(unused).all(|one| !one.lines.contains(&at))
            })
        };
        for _ in 0..MAX_DEPTH {
            let reached = live(&unused).join("\n");
            unused.retain(|one| !has_word(&reached, &one.name));
        }
        self.live.extend(live(&unused));
    }

    /// Whether the removed test `name` has left each of its calls, and the values of each of its lines.
    pub fn keeps(&self, name: &str) -> bool {
        let Some((_, lines)) = self.removed.iter().find(|(own, _)| own == name) else {
            return false;
        };
        let own_calls: BTreeSet<_> = lines.iter().flat_map(|line| calls(line)).collect();
        // One line of a table may hold the rows of several tests.
        let all_removed = self.removed.iter().flat_map(|(_, lines)| lines);
        let known_values: BTreeSet<_> = all_removed.flat_map(|line| values(line)).collect();
        let stands_for = |old: &str, new: &str| {
            let wanted = values(old);
            let mut found = values(new);
            if wanted.is_empty() {
                return old == new;
            }
            let has_all = wanted.iter().all(|value| {
                found.iter().position(|it| it == value).map(|at| found.remove(at)).is_some()
            });
            // A row may add a label, or the result that a bare `assert` implied.
            let is_harmless = |value: &String| {
                known_values.contains(value) || value.starts_with('"') || value == "true"
            };
            has_all
                && found.iter().all(is_harmless)
                && calls(new).all(|call| own_calls.contains(call) || self.helpers.contains(call))
        };
        let is_gained = |old: &String| {
            let count = |lines: &[String]| lines.iter().filter(|new| stands_for(old, new)).count();
            count(&self.live) > count(&self.kept)
        };
        let mut checked =
            lines.iter().filter(|line| is_assertion(line) || !values(line).is_empty()).peekable();
        checked.peek().is_some()
            && checked
                .all(|line| is_gained(line) || !is_assertion(line) && self.live.contains(line))
            && own_calls.iter().all(|call| self.live.iter().any(|line| has_word(line, call)))
            && self.live.iter().any(|line| is_assertion(line))
    }
}

/// The lines of code whose indexes `is_wanted` accepts. Values that have a line each are joined to the line above.
fn statements(path: &str, text: &str, is_wanted: impl Fn(usize) -> bool) -> Vec<String> {
    let mut all = Vec::<String>::new();
    let code = without_prose(path, text);
    for (_, (line, bare)) in
        text.lines().zip(code.lines()).enumerate().filter(|(at, _)| is_wanted(*at))
    {
        let is_one_value = regex!(r"^\s*(\w+=)?[-\w.]*,\s*$").is_match(bare);
        match all.last_mut().filter(|_| is_one_value) {
            Some(last) => *last += line.trim(),
            None if bare.trim().is_empty() => {}
            None => all.push(line.trim().into()),
        }
    }
    all
}

/// The literals of a line. A negation counts as `false`, as a table would have it.
fn values(line: &str) -> Vec<String> {
    let value = regex!(
        r#""[^"]*"|'[^']*'|-?\b\d[\w.]*|\[\]|\{\}|!=|assertFalse|assertIsNone|\b(?i:true|false|none|null|nil|not)\b"#
    );
    let normal = |text: &str| match text {
        "not" | "assertFalse" => "false".into(),
        "assertIsNone" => "none".into(),
        _ if text.starts_with(['"', '\'']) => format!("\"{}", &text[1..text.len() - 1]),
        _ => text.to_lowercase(),
    };
    value.find_iter(line).map(|found| normal(found.as_str())).collect()
}

/// The functions that a line calls, apart from a test runner's own.
fn calls(line: &str) -> impl Iterator<Item = &str> {
    let is_runners = regex!(
        r"^(assert\w*|expect|to[A-Z]\w*|param\w*|case|cases|each|subTest|it|test|in|Fatal\w*|Error\w*|\w*[eE]qual)$"
    );
    let names = regex!(r"\b(\w+)!?\(").captures_iter(line).filter_map(|found| found.get(1));
    names.map(|name| name.as_str()).filter(|name| !is_runners.is_match(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_checks_that_a_passing_test_still_makes_are_kept() {
        let old =
            "def test_a():\n    assert mul(2, 3) == 6\ndef test_b():\n    assert mul(1, 1) == 1\n";
        let rest = "def test_b():\n    assert mul(1, 1) == 1\n";
        let helper = "def holds(a, b, c):\n    assert mul(a, b) == c\n";
        for (new, expected) in [
            (format!("{rest}    assert mul(2, 3) == 6\n"), true),
            (format!("{helper}{rest}    holds(2, 3, 6)\n"), true),
            (
                format!("{helper}{rest}    holds(\n        2,\n        3,\n        6,\n    )\n"),
                true,
            ),
            (format!("def setUp(self):\n    self.assertEqual(6, mul(2, 3))\n{rest}"), true),
            (format!("@parametrize('a,b,c', [(2, 3, 6)])\n{rest}"), true),
            (rest.into(), false),
            (format!("{rest}    # assert mul(2, 3) == 6\n"), false),
            (format!("{rest}    assert mul(2, 3) != 6\n"), false),
            (format!("{rest}    assert mul(2, 3) == 7\n"), false),
            (format!("{rest}    assert add(2, 3) < 6\n"), false),
            (format!("{rest}def unused():\n    assert mul(2, 3) == 6\n"), false),
            (format!("{rest}def test_skipped():\n    assert mul(2, 3) == 6\n"), false),
        ] {
            let path = String::from("test_a.py");
            let file = Versions {
                old_path: path.clone(),
                path,
                old: old.into(),
                new: new.clone(),
                ..Versions::default()
            };
            assert_eq!(Rewrite::of(&[file], &["test_b"].into()).keeps("test_a"), expected, "{new}");
        }
    }
}
