//! Lost tests: those that passed on the base and no longer run, here or under another name.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    ecosystems::{source::test_name, test_files::is_group},
    inputs::text::counted,
    model::results::{TestOutcome, TestResults},
    verifiers::change::definitions::Definitions,
};

/// Bounds the comparing of bodies, which takes each removed test with each added one.
pub const MAX_RENAMES: usize = 300;

/// The difference between two runs of the tests.
pub struct Difference<'a> {
    /// Passed before, and has no result now.
    pub gone: Vec<&'a str>,
    /// Ran now, and had no result before.
    pub new: Vec<&'a str>,
}

impl<'a> Difference<'a> {
    pub fn of(before: &'a TestResults, now: &'a TestResults) -> Self {
        let only_in = |own: &'a TestResults, other: &TestResults, wanted: &[TestOutcome]| {
            let ids = own.tests.iter().filter(|(id, outcome)| {
                wanted.contains(outcome) && !other.tests.contains_key(*id) && !is_group(id, own)
            });
            ids.map(|(id, _)| id.as_str()).collect()
        };
        Self {
            gone: only_in(before, now, &[TestOutcome::Passed]),
            new: only_in(now, before, &[TestOutcome::Passed, TestOutcome::Failed]),
        }
    }

    fn may_have_moves(&self) -> bool {
        !self.gone.is_empty() && !self.new.is_empty()
    }

    /// Without the tests that were only moved or renamed. One new test stands in for one old one.
    /// If the runner `is_reconfigured`, a case that is gone may be deselected, so no other stands in.
    pub fn without_moves(mut self, definitions: &Definitions, is_reconfigured: bool) -> Self {
        // A test that was written for this change does not stand in for a namesake elsewhere.
        let place = |id| if definitions.is_added(test_name(id)) { group(id) } else { "" };
        self.pair_by(|id| Some((place(id), &id[group(id).len()..])));
        self.pair_by(|id| (!is_reconfigured).then(|| (place(id), test_name(id))));
        if !self.may_have_moves() {
            return self;
        }
        let names =
            [&self.gone, &self.new].into_iter().flat_map(|ids| ids.iter().take(MAX_RENAMES));
        let definitions = &definitions.with_names(names.map(|id| test_name(id)).collect());
        let renames = self.renames(definitions);
        self.pair_by(|id| renames.get(test_name(id)));
        // As with a table of cases, whose names are made from their values.
        self.pair_by(|id| (!is_reconfigured && !definitions.has(test_name(id))).then(|| group(id)));
        self
    }

    /// For both names of each renamed test, its old one.
    fn renames(&self, definitions: &Definitions) -> BTreeMap<&'a str, &'a str> {
        let names = |ids: &[&'a str], is_wanted: fn(&Definitions, &str) -> bool| {
            let all: BTreeSet<_> = ids.iter().map(|id| test_name(id)).collect();
            Vec::from_iter(
                all.into_iter().filter(|name| is_wanted(definitions, name)).take(MAX_RENAMES),
            )
        };
        let (mut renames, mut added) = (BTreeMap::new(), names(&self.new, Definitions::is_added));
        for old in names(&self.gone, Definitions::is_removed) {
            if let Some(at) = added.iter().position(|new| definitions.is_renamed(old, new)) {
                renames.extend([(old, old), (added.remove(at), old)]);
            }
        }
        renames
    }

    fn pair_by<K: Ord>(&mut self, key: impl Fn(&'a str) -> Option<K>) {
        let mut free = BTreeMap::<_, Vec<_>>::new();
        self.new.iter().for_each(|&id| free.entry(key(id)).or_default().push(id));
        let mut taken = BTreeSet::new();
        self.gone.retain(|&id| {
            let other = key(id).and_then(|key| free.get_mut(&Some(key))?.pop());
            taken.extend(other);
            other.is_none()
        });
        self.new.retain(|id| !taken.contains(id));
    }
}

/// What comes before the test's own name: its file, module or class.
fn group(id: &str) -> &str {
    &id[..test_name(id).as_ptr().addr() - id.as_ptr().addr()]
}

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
