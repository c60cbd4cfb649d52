//! The batch's side of a queue: publishes the items, and collects their outcomes and branches.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Batch, Ended, item::Item};
use crate::{
    error::{Error, Result},
    macros::regex,
    model::outcome::BatchOutcome,
    queue,
    queue::{Address, Queue, Shelf},
    team::Quota,
    views::terminal::say,
};

/// How long an interrupted batch tries to take its items back.
const WITHDRAWAL_LIMIT: Duration = Duration::from_secs(30);
/// How long a batch waits before it says that no machine has come.
const PATIENCE: Duration = Duration::from_secs(5);
const UNSERVED: &str =
    "No machine is serving this queue. The runs wait for `spar serve`; Ctrl-C takes them back.";

struct Dispatch<'a, F> {
    batch: &'a Batch,
    queue: Queue,
    quota: &'a Quota,
    /// The items that have no outcome yet, by key.
    open: HashMap<String, &'a Item>,
    /// How far the outcomes have been read.
    place: u64,
    ended: F,
}

impl Batch {
    /// Has other machines run every item.
    pub async fn dispatch(
        &self,
        address: &Address,
        quota: &Quota,
        cancel: &CancellationToken,
        ended: impl FnMut(Ended),
    ) -> Result<()> {
        let _lease = self.lease()?;
        let queue = Queue::open(address, &self.repositories[0].config, say).await?;
        let too_large = |(_, item): &(_, Item)| Some(queue.encode(item).err()?.at(&item.ticket.id));
        Error::gather(self.items.iter().filter_map(too_large).collect())?;
        let open = self.items.iter().map(|(_, item)| (item.subject(), item)).collect();
        let mut dispatch = Dispatch { batch: self, queue, quota, open, place: 0, ended };
        match cancel.run_until_cancelled(dispatch.run()).await {
            Some(result) => result,
            None => tokio::time::timeout(WITHDRAWAL_LIMIT, dispatch.withdraw())
                .await
                .unwrap_or_else(|_| {
                    Err(Error::failure(
                        "the queue does not answer, so the batch's runs are still on it",
                    ))
                }),
        }
    }
}

impl<F: FnMut(Ended)> Dispatch<'_, F> {
    async fn run(&mut self) -> Result<()> {
        while let Some(page) = self.read().await? {
            for (key, outcome) in page {
                if outcome.outcome.result.is_final()
                    && self.open.get(&key).is_some_and(|item| !item.is_fresh)
                {
                    self.accept(&key, outcome, true).await;
                } else {
                    self.queue.remove(Shelf::Items, &key).await?;
                    self.queue.remove(Shelf::Outcomes, &key).await?;
                }
            }
        }
        for (_, item) in &self.batch.items {
            let key = item.subject();
            if !self.open.contains_key(&key) {
                continue;
            }
            if self.quota.shortfall().is_none() {
                self.queue.put(Shelf::Items, &key, self.queue.encode(item)?).await?;
            } else if self.queue.place_of(Shelf::Items, &key).await?.is_none() {
                self.open.remove(&key);
            }
        }
        let mut is_withdrawn = false;
        let mut published = Some(Instant::now());
        while !self.open.is_empty() {
            if published.take_if(|at| at.elapsed() > PATIENCE).is_some()
                && self.queue.is_unserved().await?
            {
                say(UNSERVED);
            }
            if self.quota.shortfall().is_some() && !std::mem::replace(&mut is_withdrawn, true) {
                self.withdraw().await?;
            }
            let Some(page) = self.read().await? else {
                tokio::time::sleep(queue::POLL).await;
                continue;
            };
            for (key, outcome) in page {
                self.accept(&key, outcome, false).await;
            }
        }
        Ok(())
    }

    /// The next page of outcomes, without those of other batches.
    async fn read(&mut self) -> Result<Option<Vec<(String, BatchOutcome)>>> {
        let page = self.queue.read::<Value>(Shelf::Outcomes, &mut self.place).await?;
        let decode = |(key, json): (String, Value)| {
            let item = self.open.get(&key)?;
            let stated = json["error"].as_str().map(String::from);
            let outcome = serde_json::from_value(json).unwrap_or_else(|error| {
                item.failed(Error::failure(
                    stated.unwrap_or(format!("cannot read its outcome: {error}")),
                ))
            });
            Some((key, outcome))
        };
        Ok(page.map(|page| page.into_iter().filter_map(decode).collect()))
    }

    async fn accept(&mut self, key: &str, mut outcome: BatchOutcome, is_earlier: bool) {
        if let Some(branch) = &outcome.outcome.branch
            && let Err(error) = self.fetch(branch, is_earlier).await
        {
            outcome.outcome.warnings.push(format!("The branch was not fetched: {}", error.message));
        }
        let spend = &outcome.outcome.usage.total;
        if self.quota.left().is_some() && spend.turns > 0 && !spend.cost_complete {
            outcome
                .outcome
                .warnings
                .push("Some turns reported no cost, so the cost cap does not count them.".into());
        }
        if self.open.remove(key).is_some() {
            self.quota.spend(outcome.outcome.usage.total.cost_usd);
            (self.ended)(Ended { outcome, is_earlier });
        }
    }

    async fn fetch(&self, branch: &str, is_earlier: bool) -> Result<()> {
        let repository = &self.batch.repositories[0];
        let name = format!("refs/heads/{branch}");
        let repo = &repository.workspace.repo;
        // The name comes from another machine, and must not be able to reach one of the user's.
        if !regex!(r"^spar[/-][^\s/:*]+-[0-9a-f]{12}$").is_match(branch) {
            return Err(Error::failure("its name is not one that spar gives"));
        }
        match repo.tip(branch).await? {
            Some(_) if is_earlier => Ok(()),
            _ => repo.fetch(repository.config.remote(), &name, &name).await,
        }
    }

    /// Runs that are under way go on, because they are paid for.
    async fn withdraw(&mut self) -> Result<()> {
        let keys = self.batch.items.iter().map(|(_, item)| item.subject());
        let open: Vec<_> = keys.filter(|key| self.open.contains_key(key)).collect();
        for key in self.queue.withdraw(&open).await? {
            self.open.remove(key);
        }
        Ok(())
    }
}
