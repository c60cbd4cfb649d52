//! What a segment has used of its check budget and its fresh pairs.
//!
//! Tasks that run side by side each get a copy, so that which one is stopped never depends on timing.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    time::Duration,
};

use crate::model::step::StepId;

/// By step, so that one which is reached twice counts once.
#[derive(Clone, Default)]
pub struct Allowance {
    check_times: RefCell<HashMap<StepId, Duration>>,
    fresh_pairs: RefCell<HashSet<StepId>>,
    /// The number of the segment's first pair.
    first_attempt: u32,
    /// And of the last that it may start. An actor outside the pair gets as many tries.
    pub last_attempt: u32,
}

impl Allowance {
    pub fn new(first_attempt: u32, last_attempt: u32) -> Self {
        Self { first_attempt, last_attempt, ..Self::default() }
    }

    pub fn check_time(&self) -> Duration {
        self.check_times.borrow().values().sum()
    }

    pub fn add_check(&self, id: StepId, took: Duration) {
        self.check_times.borrow_mut().insert(id, took);
    }

    /// Says whether there was one left.
    pub fn take_pair(&self, id: &StepId) -> bool {
        let mut taken = self.fresh_pairs.borrow_mut();
        let is_left = self.first_attempt + (taken.len() as u32) < self.last_attempt;
        if is_left {
            taken.insert(id.clone());
        }
        is_left
    }

    /// Adds what a copy of this has used.
    pub fn join(&self, copy: &Self) {
        self.check_times.borrow_mut().extend(copy.check_times.borrow().clone());
        self.fresh_pairs.borrow_mut().extend(copy.fresh_pairs.borrow().clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::step::StepPath;

    #[test]
    fn copies_do_not_see_each_other_until_they_are_joined() {
        let id = |name| StepId::new(Some(1), StepPath::new(name), &());
        let whole = Allowance::new(1, 2);
        whole.add_check(id("before"), Duration::from_secs(1));
        let copies = [whole.clone(), whole.clone()];
        for (copy, name) in copies.iter().zip(["a", "b"]) {
            copy.add_check(id(name), Duration::from_secs(10));
            assert_eq!(copy.check_time().as_secs(), 11);
            assert_eq!([copy.take_pair(&id(name)), copy.take_pair(&id("more"))], [true, false]);
        }
        for copy in &copies {
            whole.join(copy);
        }
        assert_eq!((whole.check_time().as_secs(), whole.take_pair(&id("after"))), (21, false));
    }
}
