//! Which lines of the changed source one run of the tests ran.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// By path. Nothing is known of a file that is left out.
pub type Coverage = BTreeMap<String, FileCoverage>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileCoverage {
    /// Every process that could load the file was watched.
    Whole(Lines),
    /// A process that was not watched may have run more.
    Partial(Lines),
    /// Every process was watched, and none loaded it.
    Unloaded,
}

/// A line that is in neither set holds nothing to run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub run: BTreeSet<u32>,
    pub missed: BTreeSet<u32>,
}

impl Lines {
    /// One report that a line ran outweighs any that it did not.
    pub fn add(&mut self, line: u32, has_run: bool) {
        if has_run {
            self.missed.remove(&line);
            self.run.insert(line);
        } else if !self.run.contains(&line) {
            self.missed.insert(line);
        }
    }
}
