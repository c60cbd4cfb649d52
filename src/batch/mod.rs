//! Many runs from one command: on this machine, or through a queue on others.
//!
//! A batch keeps no state of its own. It is a list of [`Item`]s, each with a key that the same
//! input always gives, and the journal or the queue says which of them are done.

pub mod calibrate;
mod dependencies;
mod dispatch;
mod item;
mod once;
mod plan;
mod scheduler;
pub mod scoreboard;
mod serve;
pub mod shard;
mod stats;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    task::Poll,
};

pub use plan::Settings;
pub use scheduler::Scheduler;
pub use serve::serve;

use self::item::{Item, Needed, Repository};
use crate::{
    digest::digest,
    error::{Error, Result},
    journal::{Entry, Lease},
    model::{
        git::{CommitId, TreeId},
        limits::Limits,
        outcome::{BatchOutcome, Outcome, State},
    },
};

pub struct Batch {
    repositories: Vec<Repository>,
    /// Each with the index of its repository.
    items: Vec<(usize, Item)>,
    powers: BTreeSet<String>,
    /// Whether a ticket has several runs.
    pub is_matrix: bool,
}

/// How an item ended.
pub struct Ended {
    pub outcome: BatchOutcome,
    /// Whether it had finished before this command began.
    pub is_earlier: bool,
}

impl Batch {
    pub fn size(&self) -> usize {
        self.items.len()
    }

    /// For each item, the outcome that says that it never began.
    pub fn unstarted(&self) -> impl Iterator<Item = BatchOutcome> {
        self.items.iter().map(|(_, item)| {
            let outcome = Outcome::failed(&item.ticket.id, Error::failure("it was not started"));
            item.unverified(Outcome { result: State::Interrupted, ..outcome })
        })
    }

    /// The limits of the first ticket's repository.
    pub fn limits(&self) -> &Limits {
        &self.repositories[0].config.limits
    }

    /// What the agents that write may do on this machine, a line for each.
    pub fn powers(&self) -> String {
        self.powers.iter().map(|line| format!("\n{line}.")).collect()
    }

    /// Runs every item on this machine.
    pub async fn lead(&self, scheduler: &Scheduler, ended: impl FnMut(Ended)) -> Result<()> {
        let _lease = self.lease()?;
        let quota = &scheduler.quota;
        let mut finished = VecDeque::new();
        let mut open = VecDeque::new();
        for (at, repository) in self.repositories.iter().enumerate() {
            let fresh = self.items.iter().filter(|(own, item)| *own == at && item.is_fresh);
            let forgotten: Vec<_> = fresh.map(|(_, item)| Entry::forget_item(&item.key)).collect();
            repository.workspace.journal.writer()?.write(forgotten).await?;
        }
        for (repository, item) in &self.items {
            let repository = &self.repositories[*repository];
            let mut list = &mut open;
            if let Some(run) = repository.workspace.journal.run_of_item(&item.key)? {
                quota.spend(repository.workspace.journal.bill(&run.id)?.total.cost_usd);
                if repository.workspace.final_outcome(&run, &item.resume_options())?.is_some() {
                    list = &mut finished;
                }
            }
            list.push_back((repository, item));
        }
        let needed: HashSet<_> = self.items.iter().flat_map(|(_, item)| &item.needs).collect();
        let results = RefCell::new(HashMap::<String, Needed>::new());
        let next = async || {
            if let Some(item) = finished.pop_front() {
                return Poll::Ready(Some((item, true)));
            }
            if open.is_empty() || quota.shortfall().is_some() {
                return Poll::Ready(None);
            }
            let unavailable = quota.unavailable();
            let is_ready = |(_, item): &(_, &Item)| {
                item.needs.iter().all(|key| results.borrow().contains_key(key))
                    && !item.agents.iter().any(|one| unavailable.contains(one))
            };
            let ready = open.iter().position(is_ready).and_then(|at| open.remove(at));
            ready.map_or(Poll::Pending, |item| Poll::Ready(Some((item, false))))
        };
        let run_item = async |((repository, item), is_earlier): ((&Repository, &Item), bool),
                              control| {
            let needs =
                item.needs.iter().filter_map(|key| results.borrow().get(key).cloned()).collect();
            let outcome = repository.run_item(item, needs, control).await;
            if needed.contains(&item.key) {
                results.borrow_mut().insert(item.key.clone(), Needed::of(&outcome));
            }
            Ended { outcome, is_earlier }
        };
        scheduler.run(next, run_item, ended).await;
        Ok(())
    }

    /// Two leads of one batch would pay for each run twice.
    fn lease(&self) -> Result<Lease> {
        let mut keys: Vec<_> = self.items.iter().map(|(_, item)| &item.key).collect();
        keys.sort();
        let folder =
            self.repositories[0].workspace.repo.state_folder().join("batches").join(digest(&keys));
        Lease::take(&folder)?.ok_or_else(|| {
            Error::usage("this batch is already running")
                .hint("`spar watch` shows it, and `spar stop` ends it")
        })
    }

    /// The change that a run made to `ticket`'s repository, as a patch that `git apply` takes.
    pub async fn patch(&self, ticket: &str, base: &CommitId, tree: &TreeId) -> Result<String> {
        let repository = match self.repositories.len() {
            1 => 0,
            _ => self
                .items
                .iter()
                .find(|(_, item)| item.ticket.id == ticket)
                .map_or(0, |(repository, _)| *repository),
        };
        let repo = &self.repositories[repository].workspace.repo;
        repo.patch(&repo.base(base).await?.commit.tree, tree).await
    }
}
