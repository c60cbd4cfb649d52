//! The task graph: which tasks may run next, and what follows when one is done or given up.

mod duplications;
mod results;

use std::collections::HashSet;

use spar_mailbox_schemas::Status;

use self::duplications::CLOSING;
use super::stages::{self, Node, SMALL_PLAN, Wait};
use crate::{
    inputs::plan::footprint::{self, owns},
    model::task::{Gap, Mark, Standing, Task, TaskGraph, TaskState},
};

impl TaskState {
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
            first_run: None,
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

impl TaskGraph {
    /// Follows the plan's `tasks`, and keeps what is known of each whose text is the same.
    pub fn follow(&mut self, tasks: Vec<Task>) {
        let mut old = std::mem::take(&mut self.tasks);
        for task in tasks {
            let id = task.id.clone();
            match old.iter().position(|state| state.task.id == id && state.task.text == task.text) {
                Some(at) => {
                    self.tasks.push(old.remove(at));
                    self.tasks
                        .extend(old.extract_if(.., |state| state.part_of.as_ref() == Some(&id)));
                }
                None => self.tasks.push(TaskState::new(task)),
            }
        }
        self.tasks.extend(old.into_iter().filter(|state| state.id() == CLOSING));
    }

    /// Gives the unfinished tasks, or with `all` the finished ones too, a fresh set of tries.
    pub fn reopen(&mut self, all: bool) {
        for state in &mut self.tasks {
            if matches!(
                state.standing,
                Standing::GivenUp(_) | Standing::Stranded(_) | Standing::Open
            ) || (all && state.standing == Standing::Done)
            {
                state.standing = Standing::Open;
                state.tries = 0;
            }
        }
    }

    pub fn state(&self, id: &str) -> Option<&TaskState> {
        self.tasks.iter().find(|state| state.id() == id)
    }

    pub fn is_small(&self) -> bool {
        self.tasks.iter().filter(|state| state.standing != Standing::Marked).count() <= SMALL_PLAN
    }

    /// The open tasks in stages, as indexes into `tasks`.
    pub fn stages(&self) -> Vec<Vec<(usize, Option<Wait>)>> {
        let nodes: Vec<_> = self
            .tasks
            .iter()
            .map(|state| Node {
                id: state.id(),
                files: state.task.files.as_deref().unwrap_or_default(),
                needs: self.needs(state).chain(state.after.iter().map(String::as_str)).collect(),
                is_open: state.is_open(),
                is_vague: state.is_vague(),
                is_solitary: state.is_solitary,
            })
            .collect();
        stages::stages(&nodes, self.is_small())
    }

    /// What `state` is known to need. A split task needs its parts.
    fn needs<'a>(&'a self, state: &'a TaskState) -> impl Iterator<Item = &'a str> {
        let tasks = if state.standing == Standing::Split { &self.tasks[..] } else { &[] };
        let parts = tasks
            .iter()
            .filter(|part| part.part_of.as_deref() == Some(state.id()))
            .map(TaskState::id);
        state.task.needs.iter().flatten().map(String::as_str).chain(parts)
    }

    /// The ids of the tasks that need `id`, at any remove. One whose needs are unknown may need any
    /// task before it. With `or_follow`, the tasks that merely follow one count too.
    fn dependants(&self, id: &str, or_follow: bool) -> HashSet<String> {
        let mut found = HashSet::from([id.to_owned()]);
        loop {
            let before = found.len();
            let mut follows_one = false;
            for state in &self.tasks {
                let mut needs = self
                    .needs(state)
                    .chain(state.after.iter().filter(|_| or_follow).map(String::as_str));
                if needs.any(|need| found.contains(need))
                    || (follows_one && state.task.needs.is_none())
                {
                    found.insert(state.id().into());
                }
                follows_one |= found.contains(state.id());
            }
            if found.len() == before {
                return found;
            }
        }
    }

    pub fn give_up(&mut self, at: usize, gap: Gap) {
        let id = self.tasks[at].id().to_owned();
        self.tasks[at].standing = Standing::GivenUp(gap);
        let dependants = self.dependants(&id, false);
        for state in
            self.tasks.iter_mut().filter(|state| state.is_open() && dependants.contains(state.id()))
        {
            state.standing = Standing::Stranded(id.clone());
        }
    }

    /// The unfinished tasks whose files the task at `at` must leave alone: those in its `stage`,
    /// and those that could still run before it.
    pub fn other_owners(&self, at: usize, stage: &[usize]) -> Vec<&TaskState> {
        let own = &self.tasks[at];
        let later = self.dependants(own.id(), true);
        let could_go_first = |state: &TaskState| {
            state.is_open() && !own.is_vague() && !state.is_vague() && !later.contains(state.id())
        };
        let others = self.tasks.iter().enumerate().filter(|&(other, _)| other != at);
        others
            .filter(|(other, state)| stage.contains(other) || could_go_first(state))
            .map(|(_, state)| state)
            .collect()
    }

    /// Has the task at `at` run again by itself, and after `owners` where that makes no cycle.
    pub fn defer(&mut self, at: usize, owners: Vec<String>) {
        let later = self.dependants(self.tasks[at].id(), true);
        self.tasks[at].after.extend(owners.into_iter().filter(|owner| !later.contains(owner)));
        self.tasks[at].is_solitary = true;
    }

    /// Takes the files and needs that the plan left out from `answers`, unless they make a cycle.
    pub fn fill_in(&mut self, answers: &[Task]) {
        let mut result = self.clone();
        for state in result.tasks.iter_mut().filter(|state| state.is_open()) {
            if let Some(answer) = answers.iter().find(|answer| answer.id == state.task.id) {
                let task = &mut state.task;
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
                state.tier = footprint::tier(task);
            }
        }
        if result.stages().concat().len() == self.stages().concat().len() {
            *self = result;
        }
        self.is_filled_in = true;
    }

    /// Puts `parts` in place of the task at `at`. They run in order, each with one try.
    pub fn split(&mut self, at: usize, parts: Vec<Task>) {
        self.tasks[at].standing = Standing::Split;
        let whole = self.tasks[at].clone();
        let mut needs = whole.task.needs.clone();
        let tasks = (1..).zip(parts).map(|(number, part)| {
            let id = format!("{}-{number}", whole.id());
            let task = Task {
                text: format!("{}\n\nThis is one part of a larger task, which is here for reference only:\n\n{}", part.text, whole.task.text),
                files: part.files.or(whole.task.files.clone()),
                needs: needs.replace(vec![id.clone()]),
                mark: Mark::Open,
                id,
                ..part
            };
            TaskState { part_of: Some(whole.id().into()), tier: whole.tier, ..TaskState::new(task) }
        });
        let mut tasks: Vec<_> = tasks.collect();
        if let Some(last) = tasks.last_mut() {
            last.task.acceptance.extend(whole.task.acceptance.clone());
            last.duplications = whole.duplications;
        }
        self.tasks.splice(at + 1..at + 1, tasks);
    }

    /// The task of the plan that is complete once the state at `at` is.
    pub fn completed_by(&self, at: usize) -> Option<usize> {
        let Some(whole) = &self.tasks[at].part_of else { return Some(at) };
        let is_last =
            self.tasks.get(at + 1).is_none_or(|next| next.part_of.as_ref() != Some(whole));
        self.tasks.iter().position(|state| state.id() == whole).filter(|_| is_last)
    }

    pub fn finish(&mut self, at: usize) {
        self.tasks[at].standing = Standing::Done;
        if let Some(whole) = self.completed_by(at).filter(|&whole| whole != at) {
            self.tasks[whole].standing = Standing::Done;
            self.tasks[whole].status = Some(Status::Done);
        }
    }

    /// The task that answers for `path`: the last to write it, or else one that lists it.
    pub fn owner(&self, path: &str) -> Option<&TaskState> {
        let done = || self.tasks.iter().rev().filter(|state| state.standing == Standing::Done);
        let wrote = |state: &&TaskState| state.wrote.iter().any(|written| written == path);
        let lists = |state: &&TaskState| owns(&state.task, path);
        done()
            .find(|state| wrote(state) && lists(state))
            .or(done().find(wrote))
            .or(done().find(lists))
    }

    pub fn gaps(&self) -> impl Iterator<Item = (&str, &Gap)> {
        self.tasks.iter().filter_map(|state| match &state.standing {
            Standing::GivenUp(gap) => Some((state.id(), gap)),
            _ => None,
        })
    }

    /// Whether a task has been given up, or has failed its last try and awaits the implementer.
    pub fn has_failures(&self) -> bool {
        self.has_given_up()
            || self
                .tasks
                .iter()
                .any(|state| state.is_open() && state.status == Some(Status::Failed))
    }

    pub fn has_given_up(&self) -> bool {
        self.gaps().next().is_some()
    }
}
