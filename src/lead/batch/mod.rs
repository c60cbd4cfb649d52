//! Many runs from one command: on this machine, or through a queue on others.
//!
//! A batch keeps no state of its own. It is a list of [`Order`]s, each with a key that the same
//! input always gives, and the journal or the queue says which of them are filled.

mod dispatch;
mod order;
mod plan;
mod serve;

use std::{
    collections::{BTreeSet, VecDeque},
    rc::Rc,
    task::Poll,
};

pub use plan::Settings;
pub use serve::serve;

use self::order::{Order, Site};
use super::Pool;
use crate::{
    digest::digest,
    error::{Error, Result},
    inputs::limits::Limits,
    journal::{
        Entry, Lease,
        outcome::{BatchOutcome, Outcome},
        runs::State,
    },
};

pub struct Batch {
    sites: Vec<Site>,
    /// Each with the index of its site.
    orders: Vec<(usize, Order)>,
    powers: BTreeSet<String>,
    /// Whether a ticket has several runs.
    pub is_matrix: bool,
}

/// How an order ended.
pub struct Filled {
    pub outcome: BatchOutcome,
    /// Whether it had finished before this command began.
    pub is_earlier: bool,
}

impl Batch {
    pub fn size(&self) -> usize {
        self.orders.len()
    }

    /// For each order, the outcome that says that it never began.
    pub fn unstarted(&self) -> impl Iterator<Item = BatchOutcome> {
        self.orders.iter().map(|(_, order)| {
            let outcome = Outcome::failed(&order.ticket.id, Error::failure("it was not started"));
            order.unverified(Outcome { result: State::Interrupted, ..outcome })
        })
    }

    /// Those of the first ticket's repository.
    pub fn limits(&self) -> &Limits {
        &self.sites[0].config.limits
    }

    /// What the agents that write may do on this machine, a line for each.
    pub fn powers(&self) -> String {
        self.powers.iter().map(|line| format!("\n{line}.")).collect()
    }

    /// Fills every order on this machine.
    pub async fn lead(&self, pool: &Rc<Pool>, ended: impl FnMut(Filled)) -> Result<()> {
        let _lease = self.lease()?;
        let (mut finished, mut open) = (VecDeque::new(), VecDeque::new());
        for (at, site) in self.sites.iter().enumerate() {
            let fresh = self.orders.iter().filter(|(own, order)| *own == at && order.is_fresh);
            let forgotten: Vec<_> =
                fresh.map(|(_, order)| Entry::forget_order(&order.key)).collect();
            site.workspace.journal.writer()?.write(forgotten).await?;
        }
        for (site, order) in &self.orders {
            let site = &self.sites[*site];
            let mut list = &mut open;
            if let Some(run) = site.workspace.journal.run_of_order(&order.key)? {
                pool.spend(site.workspace.journal.bill(&run.id)?.total.cost_usd);
                if site.workspace.settled(&run, &order.amendments())?.is_some() {
                    list = &mut finished;
                }
            }
            list.push_back((site, order));
        }
        let next = async || {
            if let Some(order) = finished.pop_front() {
                return Poll::Ready(Some((order, true)));
            }
            if open.is_empty() || pool.shortfall().is_some() {
                return Poll::Ready(None);
            }
            let unavailable = pool.unavailable();
            let is_ready = |(_, order): &(_, &Order)| {
                !order.agents.iter().any(|one| unavailable.contains(one))
            };
            let ready = open.iter().position(is_ready).and_then(|at| open.remove(at));
            ready.map_or(Poll::Pending, |order| Poll::Ready(Some((order, false))))
        };
        let fill = async |((site, order), is_earlier): ((&Site, &Order), bool), watch| Filled {
            outcome: site.fill(order, watch).await,
            is_earlier,
        };
        pool.lead(next, fill, ended).await;
        Ok(())
    }

    /// Two leads of one batch would pay for each run twice.
    fn lease(&self) -> Result<Lease> {
        let mut keys: Vec<_> = self.orders.iter().map(|(_, order)| &order.key).collect();
        keys.sort();
        let folder =
            self.sites[0].workspace.repo.state_folder().join("batches").join(digest(&keys));
        Lease::take(&folder)?.ok_or_else(|| {
            Error::usage("this batch is already running")
                .hint("`spar watch` shows it, and `spar stop` ends it")
        })
    }

    /// The change that a run made to `ticket`'s repository, as a patch that `git apply` takes.
    pub async fn patch(&self, ticket: &str, base: &str, tree: &str) -> Result<String> {
        let site = match self.sites.len() {
            1 => 0,
            _ => self
                .orders
                .iter()
                .find(|(_, order)| order.ticket.id == ticket)
                .map_or(0, |(site, _)| *site),
        };
        self.sites[site].workspace.repo.patch(base, tree).await
    }
}
