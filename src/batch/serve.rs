//! A machine's side of a queue: claims items, runs them, and sends back mail, branch and outcome.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    task::Poll,
    time::Duration,
};

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    item::{Item, Repository},
    scheduler::Scheduler,
};
use crate::{
    api::{Control, Workspace},
    error::{Error, Result},
    inputs::{config::Config, text::headline},
    journal::Entry,
    model::{
        outcome::{BatchOutcome, Outcome, State},
        stop::StopReason,
    },
    queue,
    queue::{Claim, Queue, Shelf},
};

/// An item that has lost this many machines may be what kills them.
const MAX_CLAIMS: i64 = 10;
/// How long a machine that is stopping tries to send an outcome that it has.
const LAST_WORDS: Duration = Duration::from_secs(5);
/// After each error in a row a machine rests this much longer, so that a broken one cannot drain the queue.
const REST: Duration = Duration::from_secs(15);
const LONGEST_REST: Duration = Duration::from_mins(10);

struct Server<'a> {
    repository: Repository,
    queue: &'a Queue,
    scheduler: &'a Scheduler,
    /// The keys of the items under way here.
    busy: RefCell<HashSet<String>>,
}

/// Serves `queue` until the user stops it. `ended` hears of each item that this machine ran.
pub async fn serve(
    workspace: Workspace,
    config: Config,
    queue: &Queue,
    scheduler: &Scheduler,
    mut ended: impl FnMut(Result<BatchOutcome>),
) -> Result<()> {
    let server = Server {
        repository: Repository { workspace, config },
        queue,
        scheduler,
        busy: RefCell::default(),
    };
    let mut served = Ok(());
    let mut errors = 0;
    let rests_until = Cell::new(Instant::now());
    let next = async || {
        // Any item may need the agent that is at its limit, and another machine can take it sooner.
        if !scheduler.quota.unavailable().is_empty() || Instant::now() < rests_until.get() {
            return Poll::Pending;
        }
        match queue.claim().await {
            // After an outage, the broker may offer an item to the machine that is running it.
            Ok(Some(claim)) if server.busy.borrow_mut().insert(claim.key().into()) => {
                Poll::Ready(Some(claim))
            }
            Ok(_) => Poll::Pending,
            Err(error) => {
                served = Err(error);
                Poll::Ready(None)
            }
        }
    };
    let take = async |claim: Claim, control| {
        let taken = server.take(&claim, control).await;
        server.busy.borrow_mut().remove(claim.key());
        taken.transpose()
    };
    let count = |taken: Option<Result<BatchOutcome>>| {
        let Some(taken) = taken else { return };
        errors = if taken.as_ref().is_ok_and(|result| result.outcome.result != State::Error) {
            0
        } else {
            errors + 1
        };
        rests_until.set(Instant::now() + LONGEST_REST.min(REST * errors));
        ended(taken);
    };
    scheduler.run(next, take, count).await;
    served
}

impl Server<'_> {
    async fn take(&self, claim: &Claim, control: Control) -> Result<Option<BatchOutcome>> {
        let renew = async {
            loop {
                sleep(claim.period).await;
                claim.renew().await;
            }
        };
        let taken = tokio::select! {
            taken = self.answer(claim, control) => taken,
            never = renew => never,
        };
        match &taken {
            Ok(Some(result)) if self.hands_back(result) => claim.release().await,
            Ok(_) => claim.close().await,
            // The claim lapses, so that this machine does not take it back in a tight loop.
            Err(_) => {}
        }
        taken
    }

    /// A run that was stopped by itself is not handed back, since it would only be taken up again.
    fn hands_back(&self, result: &BatchOutcome) -> bool {
        result.outcome.result == State::Interrupted && self.scheduler.is_stopped()
    }

    async fn has_outcome(&self, key: &str) -> Result<bool> {
        Ok(self.queue.place_of(Shelf::Outcomes, key).await?.is_some())
    }

    /// Returns nothing if another machine has run the item.
    async fn answer(&self, claim: &Claim, control: Control) -> Result<Option<BatchOutcome>> {
        let key = claim.key();
        if self.has_outcome(key).await? {
            return Ok(None);
        }
        let item: Item = match serde_json::from_slice(claim.item()) {
            Ok(item) => item,
            Err(error) => {
                let why =
                    format!("a machine cannot read the item, and may need a newer spar: {error}");
                self.queue
                    .put(Shelf::Outcomes, key, self.queue.encode(&json!({"error": why}))?)
                    .await?;
                return Err(Error::failure(why));
            }
        };
        let journal = &self.repository.workspace.journal;
        if item.is_fresh
            && journal.run_of_item(&item.key)?.is_some_and(|run| run.started < claim.published())
        {
            journal.writer()?.write([Entry::forget_item(&item.key)]).await?;
        }
        let cancel = control.cancel.clone();
        let repo = &self.repository.workspace.repo;
        let remote = self.repository.config.remote();
        let result = if claim.count() > MAX_CLAIMS {
            item.failed(Error::failure(format!(
                "it was claimed {MAX_CLAIMS} times, and never finished"
            )))
        } else if let Err(error) = repo.obtain(remote, &item.base.commit.id).await {
            item.failed(error)
        } else {
            self.run_item(key, &item, control).await
        };
        if self.hands_back(&result)
            || (result.outcome.result == State::Interrupted && self.has_outcome(key).await?)
        {
            return Ok(Some(result));
        }
        let mut result = BatchOutcome { outcome: self.push(result.outcome).await, ..result };
        let message = self.queue.encode(&result).or_else(|_| {
            abridge(&mut result.outcome);
            self.queue.encode(&result)
        })?;
        let too_late = async {
            cancel.cancelled().await;
            sleep(LAST_WORDS).await;
        };
        tokio::select! {
            put = self.queue.put(Shelf::Outcomes, key, message) => put.map(|()| Some(result)),
            () = too_late => Err(Error::failure("stopped before an outcome was sent")),
        }
    }

    /// Runs `item` while its mail is passed on. The run is stopped if another machine finishes first.
    async fn run_item(&self, key: &str, item: &Item, control: Control) -> BatchOutcome {
        let cancel = control.cancel.clone();
        let mut sent = 0;
        let accompany = async {
            loop {
                sleep(queue::POLL).await;
                let _ = self.forward_mail(item, &mut sent).await;
                if let Ok(true) = self.has_outcome(key).await {
                    cancel.cancel();
                }
            }
        };
        let result = tokio::select! {
            result = self.repository.run_item(item, Vec::new(), control) => result,
            never = accompany => never,
        };
        // The journal here has the mail in any case.
        let _ = cancel.run_until_cancelled(self.forward_mail(item, &mut sent)).await;
        result
    }

    async fn forward_mail(&self, item: &Item, sent: &mut i64) -> Result<()> {
        let journal = &self.repository.workspace.journal;
        let Some(run) = journal.run_of_item(&item.key)? else { return Ok(()) };
        loop {
            let page = journal.mail_after(Some(&run.id), *sent)?;
            if page.is_empty() {
                return Ok(());
            }
            for envelope in page {
                let seq = envelope.seq;
                self.queue.post(envelope).await?;
                *sent = seq;
            }
        }
    }

    /// The name on the remote has the run's id, so that no two machines ever push to one branch.
    async fn push(&self, outcome: Outcome) -> Outcome {
        let Repository { workspace, config } = &self.repository;
        let Some(branch) = outcome.branch.clone() else { return outcome };
        let name = format!("{branch}-{}", outcome.run);
        let Err(error) = workspace.push(&outcome.run, config.remote(), &name).await else {
            return Outcome { branch: Some(name), ..outcome };
        };
        let mut outcome = Outcome { branch: None, tree: None, ..outcome };
        let why = format!("{branch} stays on the machine that made it: {}", error.message);
        if outcome.result == State::Success {
            let reason = StopReason::Other(format!("the work passed, but {why}"));
            outcome.result = State::Error;
            outcome.reason = Some(reason);
            outcome.hint = error.hint;
        } else {
            outcome.warnings.push(why);
        }
        outcome
    }
}

/// Leaves what a summary needs.
fn abridge(outcome: &mut Outcome) {
    let reason = outcome.reason.take().map(|reason| reason.map(|text| headline(&text, 1000)));
    outcome.findings = Vec::new();
    outcome.tasks = Vec::new();
    outcome.question = None;
    outcome.reason = reason;
    outcome.warnings =
        vec!["The findings and tasks were too large for the queue, and are left out.".into()];
}
