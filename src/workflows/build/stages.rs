//! Which tasks may run at the same time.

use std::{collections::HashMap, fmt};

use crate::inputs::plan::footprint::overlap;

/// With no more tasks than this, extra worktrees would cost more than they save.
pub const SMALL_PLAN: usize = 2;

/// A task, as far as its order is concerned.
pub struct Node<'a> {
    pub id: &'a str,
    pub files: &'a [String],
    pub needs: Vec<&'a str>,
    /// Whether it is still to be run. One that is not takes no stage, but passes its needs on.
    pub is_open: bool,
    /// Whether its files or its needs are unknown, so that it must keep its place and run alone.
    pub is_vague: bool,
    /// Whether it must run alone, in whatever place.
    pub is_solitary: bool,
}

/// Why a task is not in an earlier stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Needs(String),
    Shares {
        file: String,
        with: String,
    },
    /// What the plan leaves out.
    Vague(&'static str),
    AfterVague(String),
    Solitary,
    SmallPlan,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Needs(other) => write!(f, "needs {other}"),
            Self::Shares { file, with } => write!(f, "shares {file} with {with}"),
            Self::Vague(what) => write!(f, "runs alone: its {what} are not stated"),
            Self::AfterVague(other) => write!(f, "follows {other}, which runs alone"),
            Self::Solitary => write!(f, "it collided with another task"),
            Self::SmallPlan => write!(f, "a plan this small runs in sequence"),
        }
    }
}

/// The open tasks, as indexes into `nodes`, in stages. Those of one stage cannot collide.
pub fn stages(nodes: &[Node], is_small: bool) -> Vec<Vec<(usize, Option<Wait>)>> {
    let index: HashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect();
    let needs = |at: usize| nodes[at].needs.iter().filter_map(|need| index.get(need).copied());
    // For each placed task, the first stage that comes after it.
    let mut after: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut stages: Vec<Vec<(usize, Option<Wait>)>> = Vec::new();
    let mut floor = (0, None);
    let is_ready = |after: &[Option<usize>], at: usize| {
        after[at].is_none() && needs(at).all(|need| after[need].is_some())
    };
    let mut unplaced = 0;
    while let Some(at) = (unplaced..nodes.len()).find(|&at| is_ready(&after, at)) {
        unplaced += after[unplaced..].iter().take_while(|stage| stage.is_some()).count();
        let node = &nodes[at];
        let needed = needs(at)
            .map(|need| (after[need].unwrap_or(0), Some(Wait::Needs(nodes[need].id.into()))));
        if !node.is_open {
            after[at] = needed.map(|(stage, _)| stage).max().or(Some(0));
            continue;
        }
        // A shared file in an earlier stage than this could not hold it back further.
        let earliest = needed
            .clone()
            .map(|(stage, _)| stage)
            .max()
            .unwrap_or(0)
            .max(floor.0)
            .saturating_sub(1);
        let shared = stages.iter().enumerate().skip(earliest).rev().find_map(|(stage, tasks)| {
            tasks.iter().find_map(|&(other, _)| {
                let file = node
                    .files
                    .iter()
                    .find(|file| nodes[other].files.iter().any(|theirs| overlap(file, theirs)))?;
                Some((
                    stage + 1,
                    Some(Wait::Shares { file: file.clone(), with: nodes[other].id.into() }),
                ))
            })
        });
        let reasons = [
            (is_small, Wait::SmallPlan),
            (
                node.is_vague,
                Wait::Vague(if node.files.is_empty() { "files" } else { "dependencies" }),
            ),
            (node.is_solitary, Wait::Solitary),
        ];
        let alone =
            reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| (stages.len(), Some(why)));
        let runs_alone = alone.is_some();
        // Of equal bounds the last is named, so the most telling go last.
        let bounds = [floor.clone()].into_iter().chain(alone).chain(shared).chain(needed);
        let (stage, wait) = bounds.max_by_key(|(stage, _)| *stage).unwrap_or_default();
        stages.resize_with(stages.len().max(stage + 1), Vec::new);
        stages[stage].push((at, wait.filter(|wait| stage > 0 || matches!(wait, Wait::Vague(_)))));
        after[at] = Some(stage + 1);
        if runs_alone {
            floor = (stage + 1, Some(Wait::AfterVague(node.id.into())));
        }
    }
    stages
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const IDS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_open_task_is_placed_once_and_no_two_can_collide(
            tasks in prop::collection::vec(
                (prop::collection::vec("[ab]/[c-h]?", 1..3), any::<u16>(), any::<u16>(), 0..8u8), 1..10),
        ) {
            let nodes: Vec<_> = tasks.iter().enumerate().map(|(at, (files, some, others, kind))| Node {
                id: IDS[at],
                files,
                needs: (0..at).filter(|need| some & others & (1 << need) != 0).map(|need| IDS[need]).collect(),
                is_open: *kind != 0,
                is_vague: *kind == 1,
                is_solitary: *kind == 2,
            }).collect();
            let stages = stages(&nodes, false);
            let stage_of = |at| stages.iter().position(|stage| stage.iter().any(|(task, _)| *task == at));
            prop_assert_eq!(stages.concat().len(), nodes.iter().filter(|node| node.is_open).count());
            for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_open) {
                let mut needed = node.needs.clone();
                for (earlier, other) in nodes[..at].iter().enumerate().rev() {
                    let is_needed = needed.contains(&other.id);
                    needed.extend(other.needs.iter().filter(|_| is_needed));
                    let shares = node.files.iter().any(|a| other.files.iter().any(|b| overlap(a, b)));
                    let alone = [node, other].iter().any(|node| node.is_vague || node.is_solitary);
                    prop_assert!(!(is_needed || shares || alone) || stage_of(earlier) < stage_of(at));
                }
            }
        }
    }
}
