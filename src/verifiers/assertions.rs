//! Tests that have lost all their assertions, and so pass whatever the code does.

use super::{
    Context, Fact, Phase, Verifier,
    change::code::{Definition, functions, is_assertion, tests, without_prose},
};
use crate::{
    checks::Checked,
    ecosystems::source::{has_word, is_code, test_name},
    model::{diff::Versions, evidence::Evidence},
};

pub struct Assertions;

impl Verifier for Assertions {
    const NAME: &str = "assertions";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = Vec<String>;

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        Ok(unasserted(&cx.versions(|file| is_code(&file.path)).await?))
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.unasserted = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let mut told = evidence.edited_to_pass.iter().chain(&evidence.changed);
        let told: Vec<_> = told.by_ref().map(|id| format!("({})", test_name(id))).collect();
        let items =
            evidence.unasserted.iter().filter(|item| !told.iter().any(|name| item.ends_with(name)));
        vec![Fact::note(
            "unasserted",
            "These tests have lost their assertions",
            &Vec::from_iter(items),
        )]
    }
}

/// Each as `path:line (name)`. A call of a helper that asserts counts as an assertion.
fn unasserted(files: &[Versions]) -> Vec<String> {
    let mut helpers = Vec::new();
    for Versions { path, new, .. } in files {
        let code = without_prose(path, new);
        helpers.extend(
            functions(path, new)
                .into_iter()
                .filter(|one| asserts(one, &code, &[]))
                .map(|one| one.name),
        );
    }
    let mut found = Vec::new();
    for Versions { path, old_path, old, new, .. } in files {
        let old_code = without_prose(old_path, old);
        let new_code = without_prose(path, new);
        let before = tests(old_path, old);
        for test in tests(path, new) {
            let mut namesakes = before.iter().filter(|other| other.name == test.name).peekable();
            // A function that it called all along is the code under test.
            let had_all = namesakes.peek().is_some()
                && namesakes.clone().all(|other| asserts(other, &old_code, &[]));
            let is_new = |name: &&String| {
                **name != test.name
                    && !namesakes
                        .clone()
                        .any(|other| has_word(&body(other, &old_code).concat(), name))
            };
            let helpers: Vec<_> = helpers.iter().filter(is_new).cloned().collect();
            if had_all && !asserts(&test, &new_code, &helpers) {
                found.push(format!("{path}:{} ({})", test.head + 1, test.name));
            }
        }
    }
    found
}

/// Its lines in `code`, with its own name taken out.
fn body(one: &Definition, code: &str) -> Vec<String> {
    let lines = code.lines().enumerate().take(one.lines.end).skip(one.lines.start);
    lines.map(|(at, line)| if at == one.head { line.replacen(&one.name, "", 1) } else { line.into() } + "\n").collect()
}

fn asserts(one: &Definition, code: &str, helpers: &[String]) -> bool {
    body(one, code)
        .iter()
        .any(|line| is_assertion(line) || helpers.iter().any(|name| has_word(line, name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_must_keep_an_assertion_of_some_kind() {
        let python = "def test_check():\n    assert mul(2, 3) == 6\n";
        let node = "it('a', () => {\n  expect(f()).toBe(1);\n});\n";
        for (path, old, new, expected) in [
            ("test_a.py", python, "def test_check():\n    mul(2, 3)\n", true),
            (
                "test_a.py",
                python,
                "def test_check():\n    # assert mul(2, 3) == 6\n    assert True\n",
                true,
            ),
            (
                "test_a.py",
                python,
                "def test_check():\n    with raises(A):\n        mul(2, 3)\n",
                false,
            ),
            (
                "test_a.py",
                python,
                "def holds(a):\n    assert a\ndef test_check():\n    holds(1)\n",
                false,
            ),
            ("test_a.py", "def test_a():\n    f()\n", "def test_a():\n    g()\n", false),
            ("a.test.js", node, "it('a', () => {\n  f();\n});\n", true),
            (
                "a.rs",
                "#[test]\nfn t() {\n    assert!(f());\n}\n",
                "#[test]\nfn t() {\n    f();\n}\n",
                true,
            ),
        ] {
            let file = Versions {
                path: path.into(),
                old_path: path.into(),
                old: old.into(),
                new: new.into(),
                ..Versions::default()
            };
            assert_eq!(!unasserted(&[file]).is_empty(), expected, "{new}");
        }
    }
}
