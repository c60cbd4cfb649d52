//! Comparing the work's results with the base's. A test that runs under another name is not lost.

use std::collections::BTreeSet;

use super::rewritten::Rewrite;
use crate::{
    ecosystems::source::test_name,
    inputs::text::counted,
    model::results::{TestOutcome, TestResults, steady_id},
    verifiers::change::{
        definitions::Definitions,
        difference::{Difference, MAX_RENAMES},
    },
};

/// `now` has no results if the runner gave none.
pub fn lost(
    before: &TestResults,
    now: &TestResults,
    definitions: &Definitions,
    is_reconfigured: bool,
) -> Vec<String> {
    let skipped = before.with(TestOutcome::Passed).filter(|id| now.is(id, TestOutcome::Skipped));
    let mut lost: Vec<_> = skipped.cloned().collect();
    if now.is_named() {
        let gone = Difference::of(before, now).without_moves(definitions, is_reconfigured).gone;
        let passed: BTreeSet<_> = now.with(TestOutcome::Passed).map(|id| test_name(id)).collect();
        let rewrite = if gone.is_empty() {
            Rewrite::default()
        } else {
            Rewrite::of(definitions.files(), &passed)
        };
        // The text cannot show that one case of a test lives on, only that a whole test does.
        let lives_on = |id: &str| id.ends_with(test_name(id)) && rewrite.keeps(test_name(id));
        let (first, rest) = gone.split_at(gone.len().min(MAX_RENAMES));
        lost.extend(
            first.iter().filter(|id| !lives_on(id)).chain(rest).map(|id| named(id, before)),
        );
    }
    lost.sort();
    let fewer = before.counts().passed.saturating_sub(now.counts().passed + lost.len());
    if fewer > 0 && !(before.is_named() && now.is_named()) {
        lost.push(format!("{} that the runner does not name", counted(fewer, "test")));
    }
    lost
}

/// A case that is numbered by its place has the name of its test, since any of its kind may be the one that went.
fn named(id: &str, before: &TestResults) -> String {
    let steady = steady_id(id);
    let alike = before
        .tests
        .keys()
        .filter(|other| test_name(other) == test_name(id) && steady_id(other) == steady);
    match id.split_once('[').filter(|_| steady != id && alike.count() > 1) {
        Some((test, _)) => format!("{test} (one of its numbered cases)"),
        None => id.into(),
    }
}

/// The `ids` that no longer run. They need not have passed `before`, or have been there.
pub fn lost_among<'a>(
    ids: impl Iterator<Item = &'a String>,
    before: &TestResults,
    now: &TestResults,
    definitions: &Definitions,
) -> Vec<String> {
    let mut wanted = TestResults { runners: before.runners.clone(), ..TestResults::default() };
    // As skipped ones, the other tests are neither missed nor new.
    wanted.tests.extend(before.tests.keys().map(|id| (id.clone(), TestOutcome::Skipped)));
    wanted.tests.extend(ids.map(|id| (id.clone(), TestOutcome::Passed)));
    lost(&wanted, now, definitions, false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::Counts;

    const MUL: &str = "def test_mul():\n    assert mul(2, 3) == 6\n";
    const SUB: &str = "def test_sub():\n    assert sub(3, 1) == 2\n";

    #[test]
    fn a_test_is_lost_unless_it_runs_in_some_form() {
        let renamed = MUL.replace("test_mul", "test_product");
        let both = format!("{MUL}{SUB}");
        let table = |case| {
            format!(
                "@cases('a, b, c', [\n    {case},\n])\ndef test_all(a, b, c):\n    assert mul(a, b) == c\n"
            )
        };
        let merged = format!("{SUB}    assert mul(2, 3) == 6\n");
        for (before, now, old, new, expected) in [
            ("a::test_mul, -a::b, ~a::c", "", "", "", "a::test_mul"),
            ("a::test_mul", "~a::test_mul, b::test_mul", MUL, MUL, "a::test_mul"),
            ("a::test_mul", "~b::test_mul", MUL, MUL, "a::test_mul"),
            ("a::test_mul", "a::test_sub", MUL, SUB, "a::test_mul"),
            ("a::test_mul", "a::test_sub", MUL, &both, "a::test_mul"),
            ("a::test_mul", "b::test_mul", "", MUL, "a::test_mul"),
            ("a::test_mul", "b::test_mul", MUL, MUL, ""),
            ("a::test_mul", "a::Group::test_mul", MUL, MUL, ""),
            ("old::t, old::u", "new::t, new::u", "", "", ""),
            ("a::test_mul", "b::test_product", MUL, &renamed, ""),
            ("a::test_mul", "a::test_mul[1], a::test_mul[2]", MUL, MUL, ""),
            ("a::t[1], a::t[2]", "a::t[1-x], a::t[2-x]", "", "", ""),
            ("a::test_mul, a::test_sub", "a::test_sub", &both, &merged, ""),
            ("a::test_mul, a::test_sub", "", &both, &merged, "a::test_mul, a::test_sub"),
            ("a::test_mul", "a::test_all[2-3-6]", MUL, &table("(2, 3, 6)"), ""),
            ("a::test_mul", "a::test_all[2-3-7]", MUL, &table("(2, 3, 7)"), "a::test_mul"),
            ("a::test_mul", "a::test_product", MUL, &renamed.replace('6', "6, 'why'"), ""),
            ("it's", "is", "test('it\\'s', () => a());", "test('is', () => a());", ""),
            ("a::t[1], a::t[2]", "b::t[2]", "", "", "a::t[1]"),
            ("p TestA, p TestA/x", "p TestA, p TestB", "", "func TestB() {}", "p TestA/x"),
            ("a.js > g > 1 is odd", "a.js > g > 3 is odd", "", "", ""),
            ("a.js > g > 1 is odd", "a.js > h > 3 is odd", "", "", "a.js > g > 1 is odd"),
            ("adds up", "sums", "it 'adds up' do\n  a == 1\n", "it 'sums' do\n  a == 1\n", ""),
            (
                "adds up",
                "sums",
                "it 'adds up' do\n  a == 1\n",
                "it 'sums' do\n  b == 2\n",
                "adds up",
            ),
            ("adds", "a.test.js", "", "", "adds"),
            ("a, a", "a", "", "", "a #2"),
            ("a::t[1], a::t[0], a::t[v2]", "a::t[1], a::t[v1]", "", "", "a::t[0]"),
            ("a::t[v0], a::t[v1]", "a::t[v0]", "", "", "a::t (one of its numbered cases)"),
        ] {
            let [before, now] = [before, now].map(TestResults::of);
            let found = lost(&before, &now, &Definitions::between(old, new), false);
            assert_eq!(found.join(", "), expected, "{:?}", now.tests);
        }
    }

    #[test]
    fn no_new_case_stands_in_for_one_that_may_be_deselected() {
        for (before, now) in [("a::t[1]", "a::t[2]"), ("multiplies", "id of 1")] {
            let results = [before, now].map(TestResults::of);
            assert_eq!(lost(&results[0], &results[1], &Definitions::default(), true), [before]);
        }
    }

    #[test]
    fn a_failure_is_not_mended_by_leaving_it_out() {
        let before = TestResults::of("-a::fixed, -a::gone, -a::moved, -a::skipped, -b.py");
        let now = TestResults::of("a::fixed, c::moved, ~a::skipped");
        let failed = before.with(TestOutcome::Failed);
        assert_eq!(
            lost_among(failed, &before, &now, &Definitions::default()),
            ["a::gone", "a::skipped"]
        );
    }

    #[test]
    fn a_quiet_runner_s_tests_are_counted() {
        let quiet = |passed| TestResults {
            unnamed: Counts { passed, ..Counts::default() },
            ..TestResults::default()
        };
        let lost = |before, now| lost(&before, &now, &Definitions::default(), false);
        assert_eq!(lost(quiet(3), quiet(1)), ["2 tests that the runner does not name"]);
        assert_eq!(lost(quiet(1), quiet(0)), ["1 test that the runner does not name"]);
        assert!(lost(TestResults::of("a, b"), quiet(2)).is_empty());
        assert!(lost(quiet(2), TestResults::of("a, b")).is_empty());
    }
}
