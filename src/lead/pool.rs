//! What the teams of one lead share: places to work in, usage limits and money.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    num::NonZeroU32,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use super::Watch;
use crate::model::{cost::round_cost, limits::Dollars};

/// More than a team has open with all of its workers busy.
const FILES_PER_TEAM: u64 = 64;
/// How soon a lead that had nothing to start looks again.
const RECHECK: Duration = Duration::from_millis(250);

pub struct Pool {
    watch: Watch,
    places: Arc<Semaphore>,
    /// By the agent's name. Each team that is parked on one holds a reference to it.
    limits: RefCell<HashMap<String, Rc<RefCell<UsageLimit>>>>,
    spent: Cell<f64>,
    cap: Option<Dollars>,
}

#[derive(Clone)]
pub struct UsageLimit {
    pub until: Timestamp,
    pub why: String,
}

/// One team's share of a pool.
pub struct Permit {
    pub pool: Rc<Pool>,
    stand: RefCell<Stand>,
    /// A team needs one place, however many of its workers wake at once.
    returning: Mutex<()>,
}

enum Stand {
    Working {
        _place: OwnedSemaphorePermit,
    },
    /// Its place is free for a team with other agents.
    Parked {
        _limit: Rc<RefCell<UsageLimit>>,
    },
}

impl Pool {
    pub fn new(teams: NonZeroU32, cap: Option<Dollars>, watch: Watch) -> Rc<Self> {
        let wanted = FILES_PER_TEAM * u64::from(teams.get());
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            // If it is refused, the run that cannot open a file says so.
            let _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.clamp(soft, hard), hard);
        }
        let places = Arc::new(Semaphore::new(teams.get() as usize));
        Rc::new(Self { watch, places, limits: RefCell::default(), spent: Cell::new(0.0), cap })
    }

    /// Gives `work` whatever `next` brings, whenever a place is free, until there is no more or the
    /// user stops it. `ended` sees each result as it comes.
    pub async fn lead<T, R>(
        self: &Rc<Self>,
        next: impl AsyncFnMut() -> Poll<Option<T>>,
        work: impl AsyncFn(T, Watch) -> R,
        mut ended: impl FnMut(R),
    ) {
        let admitted = stream::unfold(next, |mut next| async move {
            let admit = async {
                loop {
                    // The place is given back while there is nothing to start, since a parked team may want it.
                    if let (place, Poll::Ready(item)) = (self.place().await, next().await) {
                        return (place, item);
                    }
                    tokio::time::sleep(RECHECK).await;
                }
            };
            let (place, item) = self.watch.cancel.run_until_cancelled(admit).await?;
            Some(((item?, place), next))
        });
        let start = |(item, _place)| {
            let stand = RefCell::new(Stand::Working { _place });
            let permit =
                Some(Rc::new(Permit { pool: self.clone(), stand, returning: Mutex::default() }));
            let cancel = self.watch.cancel.child_token();
            Box::pin(work(item, Watch { permit, cancel, ..self.watch.clone() }))
        };
        let mut results = pin!(admitted.map(start).buffer_unordered(usize::MAX));
        while let Some(result) = results.next().await {
            ended(result);
        }
    }

    /// Whether the user has stopped all of its teams, and not only one.
    pub fn is_stopped(&self) -> bool {
        self.watch.cancel.is_cancelled()
    }

    async fn place(&self) -> OwnedSemaphorePermit {
        self.places.clone().acquire_owned().await.expect("it is never closed")
    }

    /// The usage limit that `agent` is under now.
    pub fn limit_on(&self, agent: &str) -> Option<UsageLimit> {
        let limit = self.limits.borrow().get(agent)?.borrow().clone();
        (limit.until > Timestamp::now()).then_some(limit)
    }

    /// The agents that a new team should not count on: those under a limit, and those that parked
    /// teams have yet to go back to.
    pub fn unavailable(&self) -> Vec<String> {
        let limits = self.limits.borrow();
        let held = limits
            .iter()
            .filter(|(agent, limit)| Rc::strong_count(limit) > 1 || self.limit_on(agent).is_some());
        held.map(|(agent, _)| agent.clone()).collect()
    }

    pub fn spend(&self, cost: Option<f64>) {
        self.spent.set(self.spent.get() + cost.unwrap_or_default());
    }

    pub fn has_cap(&self) -> bool {
        self.cap.is_some()
    }

    /// Why no further turn may start.
    pub fn shortfall(&self) -> Option<String> {
        let spent = round_cost(self.spent.get());
        let cap = self.cap.filter(|cap| spent >= cap.get())?;
        Some(format!("the cost cap of {cap} for all runs is reached: ${spent:.2} spent"))
    }
}

impl Permit {
    /// Gives up the team's place until `limit` lifts, and has every other team wait for it too.
    pub fn park(&self, agent: &str, limit: UsageLimit) {
        let mut limits = self.pool.limits.borrow_mut();
        let known = limits.entry(agent.into()).or_insert_with(|| Rc::new(limit.clone().into()));
        if known.borrow().until < limit.until {
            known.replace(limit);
        }
        self.stand.replace(Stand::Parked { _limit: known.clone() });
    }

    /// Waits for a place, unless the team has one.
    pub async fn unpark(&self) {
        let _first = self.returning.lock().await;
        if matches!(*self.stand.borrow(), Stand::Parked { .. }) {
            let _place = self.pool.place().await;
            self.stand.replace(Stand::Working { _place });
        }
    }
}
