//! Which tests are gone from one run of the tests to another, and which are new. One that was moved or renamed is neither.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::Definitions;
use crate::{
    ecosystems::{source::test_name, test_files::is_group},
    model::results::{TestOutcome, TestResults, steady_id},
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
        self.pair_by(|id| Some(steady_id(id)).filter(|steady| steady != id));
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
        // In a table of cases, the names are made from their values.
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
        let mut renames = BTreeMap::new();
        let mut added = names(&self.new, Definitions::is_added);
        for old in names(&self.gone, Definitions::is_removed) {
            if let Some(at) = added.iter().position(|new| definitions.is_renamed(old, new)) {
                renames.extend([(old, old), (added.remove(at), old)]);
            }
        }
        renames
    }

    fn pair_by<K: Ord>(&mut self, key: impl Fn(&'a str) -> Option<K>) {
        let mut free = BTreeMap::<_, Vec<_>>::new();
        for &id in &self.new {
            free.entry(key(id)).or_default().push(id);
        }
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
