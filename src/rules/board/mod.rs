//! The board: where each task of a build stands, and the ledger of what workers have shared.

mod ledger;
mod results;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use spar_actors::turn::Tier;
use spar_mailbox_schemas::{Pointer, Status};

use self::ledger::CLOSING;
use super::{
    footprint::{self, owns},
    stages::{self, Node, SMALL_PLAN, Wait},
};
use crate::inputs::plan::{Mark, Task};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Board {
    pub cards: Vec<Card>,
    pub helpers: Vec<Pointer>,
    /// Reported, and not yet handed to a task.
    pub duplications: Vec<Pointer>,
    /// Whether the implementer has been asked for what the plan leaves out.
    pub is_filled_in: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub task: Task,
    /// The id of the task that this was split from.
    pub part_of: Option<String>,
    pub standing: Standing,
    pub status: Option<Status>,
    pub tries: u32,
    pub tier: Tier,
    /// Tasks that it must follow although it does not need them.
    pub after: Vec<String>,
    pub is_solitary: bool,
    /// What its next worker is told.
    pub advice: Vec<String>,
    pub duplications: Vec<Pointer>,
    pub risks: Vec<String>,
    /// The files that it changed.
    pub wrote: Vec<String>,
    pub tests_failed_first: Option<bool>,
    /// What failed and then passed in its acceptance commands.
    #[serde(default)]
    pub flaky: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    /// Its parts stand in for it.
    Split,
    Done,
    /// The plan's own mark keeps it from running.
    Marked,
    GivenUp(Gap),
    /// It needs this task, which was given up.
    Stranded(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub why: String,
    /// Whether the agent broke down, rather than the work.
    pub is_fault: bool,
}

impl Card {
    pub fn new(task: Task) -> Self {
        Self {
            standing: if task.mark == Mark::Open { Standing::Open } else { Standing::Marked },
            tier: footprint::tier(&task),
            task,
            part_of: None,
            status: None,
            tries: 0,
            after: Vec::new(),
            is_solitary: false,
            advice: Vec::new(),
            duplications: Vec::new(),
            risks: Vec::new(),
            wrote: Vec::new(),
            tests_failed_first: None,
            flaky: Vec::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.task.id
    }

    pub fn is_open(&self) -> bool {
        self.standing == Standing::Open
    }

    pub fn is_vague(&self) -> bool {
        self.task.files.is_none() || self.task.needs.is_none()
    }
}

impl Board {
    /// Follows the plan's `tasks`, and keeps what is known of each whose text is the same.
    pub fn follow(&mut self, tasks: Vec<Task>) {
        let mut old = std::mem::take(&mut self.cards);
        for task in tasks {
            let id = task.id.clone();
            match old.iter().position(|card| card.task.id == id && card.task.text == task.text) {
                Some(at) => {
                    self.cards.push(old.remove(at));
                    self.cards
                        .extend(old.extract_if(.., |card| card.part_of.as_ref() == Some(&id)));
                }
                None => self.cards.push(Card::new(task)),
            }
        }
        self.cards.extend(old.into_iter().filter(|card| card.id() == CLOSING));
    }

    /// Gives the unfinished tasks, or with `all` the finished ones too, a fresh set of tries.
    pub fn reopen(&mut self, all: bool) {
        for card in &mut self.cards {
            if matches!(
                card.standing,
                Standing::GivenUp(_) | Standing::Stranded(_) | Standing::Open
            ) || (all && card.standing == Standing::Done)
            {
                (card.standing, card.tries) = (Standing::Open, 0);
            }
        }
    }

    pub fn card(&self, id: &str) -> Option<&Card> {
        self.cards.iter().find(|card| card.id() == id)
    }

    pub fn is_small(&self) -> bool {
        self.cards.iter().filter(|card| card.standing != Standing::Marked).count() <= SMALL_PLAN
    }

    /// The open tasks in stages, as indexes into `cards`.
    pub fn stages(&self) -> Vec<Vec<(usize, Option<Wait>)>> {
        let nodes: Vec<_> = self
            .cards
            .iter()
            .map(|card| Node {
                id: card.id(),
                files: card.task.files.as_deref().unwrap_or_default(),
                needs: self.needs(card).chain(card.after.iter().map(String::as_str)).collect(),
                is_open: card.is_open(),
                is_vague: card.is_vague(),
                is_solitary: card.is_solitary,
            })
            .collect();
        stages::stages(&nodes, self.is_small())
    }

    /// What `card` is known to need. A split task needs its parts.
    fn needs<'a>(&'a self, card: &'a Card) -> impl Iterator<Item = &'a str> {
        let cards = if card.standing == Standing::Split { &self.cards[..] } else { &[] };
        let parts =
            cards.iter().filter(|part| part.part_of.as_deref() == Some(card.id())).map(Card::id);
        card.task.needs.iter().flatten().map(String::as_str).chain(parts)
    }

    /// The ids of the tasks that need `id`, at any remove. One whose needs are unknown may need any
    /// task before it. With `or_follow`, the tasks that merely follow one count too.
    fn dependants(&self, id: &str, or_follow: bool) -> HashSet<String> {
        let mut found = HashSet::from([id.to_owned()]);
        loop {
            let (before, mut follows_one) = (found.len(), false);
            for card in &self.cards {
                let mut needs = self
                    .needs(card)
                    .chain(card.after.iter().filter(|_| or_follow).map(String::as_str));
                if needs.any(|need| found.contains(need))
                    || (follows_one && card.task.needs.is_none())
                {
                    found.insert(card.id().into());
                }
                follows_one |= found.contains(card.id());
            }
            if found.len() == before {
                return found;
            }
        }
    }

    pub fn give_up(&mut self, at: usize, gap: Gap) {
        let id = self.cards[at].id().to_owned();
        self.cards[at].standing = Standing::GivenUp(gap);
        let dependants = self.dependants(&id, false);
        for card in
            self.cards.iter_mut().filter(|card| card.is_open() && dependants.contains(card.id()))
        {
            card.standing = Standing::Stranded(id.clone());
        }
    }

    /// The unfinished tasks whose files the task at `at` must leave alone: those in its `stage`,
    /// and those that could still run before it.
    pub fn rivals(&self, at: usize, stage: &[usize]) -> Vec<&Card> {
        let own = &self.cards[at];
        let later = self.dependants(own.id(), true);
        let could_go_first = |card: &Card| {
            card.is_open() && !own.is_vague() && !card.is_vague() && !later.contains(card.id())
        };
        let others = self.cards.iter().enumerate().filter(|&(other, _)| other != at);
        others
            .filter(|(other, card)| stage.contains(other) || could_go_first(card))
            .map(|(_, card)| card)
            .collect()
    }

    /// Has the task at `at` run again by itself, and after `owners` where that makes no cycle.
    pub fn defer(&mut self, at: usize, owners: Vec<String>) {
        let later = self.dependants(self.cards[at].id(), true);
        self.cards[at].after.extend(owners.into_iter().filter(|owner| !later.contains(owner)));
        self.cards[at].is_solitary = true;
    }

    /// Takes the files and needs that the plan left out from `answers`, unless they make a cycle.
    pub fn fill_in(&mut self, answers: &[Task]) {
        let mut filled = self.clone();
        for card in filled.cards.iter_mut().filter(|card| card.is_open()) {
            if let Some(answer) = answers.iter().find(|answer| answer.id == card.task.id) {
                let task = &mut card.task;
                // Files that were only picked out of a sentence are seldom all of them.
                let files = task
                    .files
                    .iter()
                    .chain(&answer.files)
                    .flatten()
                    .cloned()
                    .collect::<std::collections::BTreeSet<_>>();
                task.files = (!files.is_empty()).then(|| files.into_iter().collect());
                task.needs = task.needs.take().or(answer.needs.clone());
                card.tier = footprint::tier(task);
            }
        }
        if filled.stages().concat().len() == self.stages().concat().len() {
            *self = filled;
        }
        self.is_filled_in = true;
    }

    /// Puts `parts` in place of the task at `at`. They run in order, each with one try.
    pub fn split(&mut self, at: usize, parts: Vec<Task>) {
        self.cards[at].standing = Standing::Split;
        let whole = self.cards[at].clone();
        let mut needs = whole.task.needs.clone();
        let cards = (1..).zip(parts).map(|(number, part)| {
            let id = format!("{}-{number}", whole.id());
            let task = Task {
                text: format!("{}\n\nThis is one part of a larger task, which is here for reference only:\n\n{}", part.text, whole.task.text),
                files: part.files.or(whole.task.files.clone()),
                needs: needs.replace(vec![id.clone()]),
                mark: Mark::Open,
                id,
                ..part
            };
            Card { part_of: Some(whole.id().into()), tier: whole.tier, ..Card::new(task) }
        });
        let mut cards: Vec<_> = cards.collect();
        if let Some(last) = cards.last_mut() {
            last.task.acceptance.extend(whole.task.acceptance.clone());
            last.duplications = whole.duplications;
        }
        self.cards.splice(at + 1..at + 1, cards);
    }

    /// The task of the plan that is complete once the card at `at` is.
    pub fn completed_by(&self, at: usize) -> Option<usize> {
        let Some(whole) = &self.cards[at].part_of else { return Some(at) };
        let is_last =
            self.cards.get(at + 1).is_none_or(|next| next.part_of.as_ref() != Some(whole));
        self.cards.iter().position(|card| card.id() == whole).filter(|_| is_last)
    }

    pub fn finish(&mut self, at: usize) {
        self.cards[at].standing = Standing::Done;
        if let Some(whole) = self.completed_by(at).filter(|&whole| whole != at) {
            (self.cards[whole].standing, self.cards[whole].status) =
                (Standing::Done, Some(Status::Done));
        }
    }

    /// The task that answers for `path`: the last to write it, or else one that lists it.
    pub fn owner(&self, path: &str) -> Option<&Card> {
        let done = || self.cards.iter().rev().filter(|card| card.standing == Standing::Done);
        let wrote = |card: &&Card| card.wrote.iter().any(|written| written == path);
        let lists = |card: &&Card| owns(&card.task, path);
        done().find(|card| wrote(card) && lists(card)).or(done().find(wrote)).or(done().find(lists))
    }

    pub fn gaps(&self) -> impl Iterator<Item = (&str, &Gap)> {
        self.cards.iter().filter_map(|card| match &card.standing {
            Standing::GivenUp(gap) => Some((card.id(), gap)),
            _ => None,
        })
    }

    /// Whether a task has been given up, or has failed its last try and awaits the implementer.
    pub fn has_failures(&self) -> bool {
        self.has_given_up()
            || self.cards.iter().any(|card| card.is_open() && card.status == Some(Status::Failed))
    }

    pub fn has_given_up(&self) -> bool {
        self.gaps().next().is_some()
    }
}
