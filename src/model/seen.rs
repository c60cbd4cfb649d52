//! The failures that a run has seen in its own work. An agent must fix them, and not hide them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{check::CheckKind, git::TreeId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SeenFailures {
    pub tests: BTreeMap<String, SeenFailure>,
    /// The tree on which each check first failed.
    pub checks: BTreeMap<CheckKind, TreeId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeenFailure {
    /// The tree that it failed on.
    pub tree: TreeId,
    /// Whether it failed in the project's test command, and not in a task's own.
    pub is_in_suite: bool,
    /// Whether it has since passed with no objection.
    pub is_fixed: bool,
}

impl SeenFailures {
    /// The tests that `is_wanted` accepts, by the tree that they failed on.
    pub fn by_tree(
        &self,
        is_wanted: impl Fn(&String, &SeenFailure) -> bool,
    ) -> Vec<(TreeId, Vec<String>)> {
        let mut all: Vec<(TreeId, Vec<String>)> = Vec::new();
        for (id, seen) in self.tests.iter().filter(|(id, seen)| is_wanted(id, seen)) {
            match all.iter_mut().find(|(tree, _)| *tree == seen.tree) {
                Some((_, ids)) => ids.push(id.clone()),
                None => all.push((seen.tree.clone(), vec![id.clone()])),
            }
        }
        all
    }

    pub fn add_tests(&mut self, ids: &[String], tree: &TreeId, is_in_suite: bool) {
        for id in ids {
            if self.tests.get(id).is_none_or(|seen| seen.is_fixed) {
                self.tests.insert(
                    id.clone(),
                    SeenFailure { tree: tree.clone(), is_in_suite, is_fixed: false },
                );
            }
        }
    }
}
