//! Comparing the work's results with the base's. A test that runs under another name is not lost.

use std::collections::BTreeSet;

use crate::{
    ecosystems::{source::test_name, test_files::is_group},
    inputs::text::counted,
    model::results::{TestOutcome, TestResults},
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
        // The cases of a test are not among its lines.
        let is_merged = |at: usize, id: &str| {
            at < MAX_RENAMES
                && id.ends_with(test_name(id))
                && definitions.merged_into(test_name(id)).iter().any(|name| passed.contains(name))
        };
        lost.extend(
            gone.into_iter()
                .enumerate()
                .filter(|(at, id)| !is_merged(*at, id))
                .map(|(_, id)| id.into()),
        );
    }
    lost.sort();
    let fewer = before.counts().passed.saturating_sub(now.counts().passed + lost.len());
    if fewer > 0 && !(before.is_named() && now.is_named()) {
        lost.push(format!("{} that the runner does not name", counted(fewer, "test")));
    }
    lost
}

/// The tests that failed `before`, and of whose name none runs now.
pub fn dropped_failures(before: &TestResults, now: &TestResults) -> Vec<String> {
    let moved: BTreeSet<_> = Difference::of(before, now).new.into_iter().map(test_name).collect();
    let is_dropped = |id: &&String| match now.tests.get(*id) {
        Some(outcome) => *outcome == TestOutcome::Skipped,
        None => !is_group(id, before) && !moved.contains(test_name(id)),
    };
    before.with(TestOutcome::Failed).filter(is_dropped).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::Counts;

    const MUL: &str = "def test_mul():\n    assert mul(2, 3) == 6\n";
    const SUB: &str = "def test_sub():\n    assert sub(3, 1) == 2\n";

    #[test]
    fn a_test_is_lost_unless_it_runs_in_some_form() {
        let (renamed, both) = (MUL.replace("test_mul", "test_product"), format!("{MUL}{SUB}"));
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
        assert_eq!(dropped_failures(&before, &now), ["a::gone", "a::skipped"]);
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
