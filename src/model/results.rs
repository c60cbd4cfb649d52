//! The results of one run of the tests, test by test.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::git::TreeId;
use crate::macros::regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    /// The runners that gave them.
    pub runners: Vec<String>,
    pub tests: BTreeMap<String, TestOutcome>,
    /// The tests that a quiet runner only counted.
    pub unnamed: Counts,
    /// Whether a failure kept other tests from running.
    pub is_partial: bool,
    /// Why each skipped test was, if its runner says.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reasons: BTreeMap<String, String>,
    /// The tests that failed before they began, as in a fixture.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_started: BTreeSet<String>,
}

/// What a change's new tests did without the rest of that change. Each is an id, or else a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstRun {
    pub failed: Vec<String>,
    pub passed: Vec<String>,
    /// The old code with the new tests.
    pub tree: Option<TreeId>,
}

impl FirstRun {
    /// Only a test that passes `now` counts, either way.
    pub fn failed_first(&self, now: &TestResults) -> Option<bool> {
        let passes = |test: &String| {
            let is_end = |rest: &str| rest.is_empty() || rest.starts_with(['[', ':', '/']);
            let is_start = |rest: &str| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '_');
            now.with(TestOutcome::Passed).any(|id| {
                id.rsplit_once(&**test).is_some_and(|(start, end)| is_start(start) && is_end(end))
            })
        };
        if self.failed.is_empty() {
            return self.passed.iter().any(passes).then_some(false);
        }
        self.failed.iter().any(passes).then_some(true)
    }
}

impl Counts {
    fn zip(self, other: Self, combine: fn(usize, usize) -> usize) -> Self {
        Self {
            passed: combine(self.passed, other.passed),
            failed: combine(self.failed, other.failed),
            skipped: combine(self.skipped, other.skipped),
        }
    }

    pub fn total(self) -> usize {
        self.passed + self.failed + self.skipped
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, usize::saturating_add)
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let rest = [(self.failed, "failed"), (self.skipped, "skipped")];
        rest.iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(n, how)| write!(f, ", {n} {how}"))
    }
}

impl TestResults {
    /// Tests that share a name are numbered, so that one cannot hide another.
    pub fn add(&mut self, id: String, outcome: TestOutcome) {
        let id = if self.tests.contains_key(&id) {
            let numbered = format!("{id} #");
            let twins = self.tests.range(numbered.clone()..);
            let twins = twins.take_while(|(other, _)| other.starts_with(&numbered)).count();
            let mut free = (twins + 2..).map(|number| format!("{numbered}{number}"));
            free.find(|id| !self.tests.contains_key(id)).unwrap_or(id)
        } else {
            id
        };
        self.tests.insert(id, outcome);
    }

    pub fn skip(&mut self, id: String, reason: &str) {
        self.explain(&id, reason);
        self.add(id, TestOutcome::Skipped);
    }

    /// Notes why the test `id` was skipped.
    pub fn explain(&mut self, id: &str, reason: &str) {
        if !reason.trim().is_empty() {
            self.reasons.insert(id.into(), reason.trim().into());
        }
    }

    /// The counts of the tests that have the name of `id`, whatever their number.
    pub fn named_like(&self, id: &str) -> Counts {
        fn name(id: &str) -> &str {
            let numbered = id.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok());
            numbered.map_or(id, |(name, _)| name)
        }
        let own = name(id);
        let near =
            self.tests.range(own.to_owned()..).take_while(|(other, _)| other.starts_with(own));
        let twins = near.filter(|(other, _)| name(other) == own);
        Self { tests: twins.map(|(id, how)| (id.clone(), *how)).collect(), ..Self::default() }
            .counts()
    }

    /// Takes a runner's own totals, for the tests that it did not name.
    pub fn fill_to(&mut self, totals: Counts) {
        self.unnamed = self.unnamed.plus(totals.zip(self.counts(), usize::saturating_sub));
    }

    /// Adds `other`, with `prefix` before each of its ids.
    pub fn merge(&mut self, prefix: &str, other: Self) {
        self.merge_renamed(other, |id| format!("{prefix}{id}"));
    }

    pub fn merge_renamed(&mut self, other: Self, rename: impl Fn(&str) -> String) {
        for (id, how) in other.tests {
            self.add(rename(&id), how);
        }
        self.reasons.extend(other.reasons.into_iter().map(|(id, reason)| (rename(&id), reason)));
        self.not_started.extend(other.not_started.iter().map(|id| rename(id)));
        for runner in other.runners {
            if !self.runners.contains(&runner) {
                self.runners.push(runner);
            }
        }
        self.unnamed = self.unnamed.plus(other.unnamed);
        self.is_partial |= other.is_partial;
    }

    pub fn with(&self, wanted: TestOutcome) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, outcome)| **outcome == wanted).map(|(id, _)| id)
    }

    pub fn is(&self, id: &str, outcome: TestOutcome) -> bool {
        self.tests.get(id) == Some(&outcome)
    }

    /// Whether each test that ran has an id.
    pub fn is_named(&self) -> bool {
        self.unnamed.passed + self.unnamed.failed == 0
    }

    pub fn counts(&self) -> Counts {
        self.unnamed.plus(Counts {
            passed: self.with(TestOutcome::Passed).count(),
            failed: self.with(TestOutcome::Failed).count(),
            skipped: self.with(TestOutcome::Skipped).count(),
        })
    }

    /// The ids that `earlier` lacks, apart from cases that only have a new number or time in their names.
    /// `None` if either has tests with no name.
    pub fn added_since(&self, earlier: &Self) -> Option<Vec<String>> {
        let mut gone = BTreeMap::<_, usize>::new();
        for id in earlier.tests.keys().filter(|id| !self.tests.contains_key(*id)) {
            *gone.entry(steady_id(id)).or_default() += 1;
        }
        let mut is_new = |id: &str| match gone.get_mut(&steady_id(id)).filter(|left| **left > 0) {
            Some(left) => {
                *left -= 1;
                false
            }
            None => true,
        };
        let added = self.tests.keys().filter(|id| !earlier.tests.contains_key(*id) && is_new(id));
        (self.is_named() && earlier.is_named()).then(|| added.cloned().collect())
    }
}

/// `id` without what differs between two runs of one test: a time, an address, or the number that
/// pytest gives a case by its place in the list.
pub fn steady_id(id: &str) -> String {
    let changing = regex!(
        r"(?i)\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d([.,]\d+)?)?|\b1\d{9,}(\.\d+)?|0x[0-9a-f]{8,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    );
    let id = changing.replace_all(id, "#");
    match id.split_once('[').filter(|(name, _)| name.contains("::")) {
        Some((name, case)) => {
            format!("{name}[{}", regex!(r"\b([A-Za-z_]+)\d+\b").replace_all(case, "$1#"))
        }
        None => id.into(),
    }
}

#[cfg(test)]
impl TestResults {
    /// From ids with `, ` between them. `-` before one fails it, and `~` skips it.
    pub fn of(ids: &str) -> Self {
        let mut results = Self::default();
        for id in ids.split(", ").filter(|id| !id.is_empty()) {
            match id.split_at(1) {
                ("-", id) => results.add(id.into(), TestOutcome::Failed),
                ("~", id) => results.add(id.into(), TestOutcome::Skipped),
                _ => results.add(id.into(), TestOutcome::Passed),
            }
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use super::{TestOutcome::*, *};

    #[test]
    fn tests_with_one_name_all_count() {
        let mut results = TestResults::default();
        for (id, outcome) in [("a", Failed), ("a", Passed), ("a #3", Skipped), ("a", Passed)] {
            results.add(id.into(), outcome);
        }
        assert_eq!(results.counts().to_string(), "2 passed, 1 failed, 1 skipped");
        assert!(results.is("a", Failed) && results.is("a #2", Passed));
    }

    #[test]
    fn nothing_is_called_new_beside_tests_with_no_name() {
        let mut before = TestResults::default();
        let mut after = TestResults::default();
        after.add("a".into(), Failed);
        assert_eq!(after.added_since(&before), Some(vec!["a".into()]));
        before.fill_to(Counts { passed: 1, ..Counts::default() });
        assert_eq!(after.added_since(&before), None);
    }
}
