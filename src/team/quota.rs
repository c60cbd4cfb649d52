//! What the teams of one lead share: places to work in, usage limits and money.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    num::NonZeroU32,
    rc::Rc,
    sync::Arc,
};

use jiff::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::model::{cost::round_cost, limits::Dollars};

/// More than a team has open with all of its workers busy.
const FILES_PER_TEAM: u64 = 64;

pub struct Quota {
    places: Arc<Semaphore>,
    /// By the agent's name. Each team that is parked on one holds a reference to it.
    limits: RefCell<HashMap<String, Rc<RefCell<UsageLimit>>>>,
    spent: Cell<f64>,
    cap: Option<Dollars>,
    /// A further reason that no turn may start.
    other: OnceCell<Box<dyn Fn() -> Option<String>>>,
}

#[derive(Clone)]
pub struct UsageLimit {
    pub until: Timestamp,
    pub why: String,
}

/// One team's share of a quota.
pub struct Permit {
    pub quota: Rc<Quota>,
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

impl Quota {
    /// Raises the limit on open files for `teams`, as far as it goes, and says how many fit.
    pub fn make_room(teams: NonZeroU32) -> NonZeroU32 {
        let limits = || getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((u64::MAX, u64::MAX));
        let (soft, hard) = limits();
        let wanted = FILES_PER_TEAM * u64::from(teams.get());
        // The limit is read again, in case this is refused.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.clamp(soft, hard), hard);
        let room = u32::try_from(limits().0 / FILES_PER_TEAM).unwrap_or(u32::MAX);
        teams.min(NonZeroU32::new(room).unwrap_or(NonZeroU32::MIN))
    }

    pub fn new(teams: NonZeroU32, cap: Option<Dollars>) -> Rc<Self> {
        let places = Arc::new(Semaphore::new(teams.get() as usize));
        Rc::new(Self {
            places,
            limits: RefCell::default(),
            spent: Cell::new(0.0),
            cap,
            other: OnceCell::new(),
        })
    }

    pub fn limit_by(&self, shortfall: impl Fn() -> Option<String> + 'static) {
        self.other.get_or_init(|| Box::new(shortfall));
    }

    pub fn try_admit(self: &Rc<Self>) -> Option<Permit> {
        futures_util::FutureExt::now_or_never(tokio::task::unconstrained(self.admit()))
    }

    /// Waits for a free place.
    pub async fn admit(self: &Rc<Self>) -> Permit {
        let stand = RefCell::new(Stand::Working { _place: self.place().await });
        Permit { quota: self.clone(), stand, returning: Mutex::default() }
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

    /// The dollars, if there is a cap.
    pub fn left(&self) -> Option<f64> {
        self.cap.map(|cap| cap.get() - self.spent.get())
    }

    /// Why no further turn may start.
    pub fn shortfall(&self) -> Option<String> {
        if let Some(shortfall) = self.other.get().and_then(|other| other()) {
            return Some(shortfall);
        }
        let spent = round_cost(self.spent.get());
        let cap = self.cap.filter(|cap| spent >= cap.get())?;
        Some(format!("the cost cap of {cap} for all runs is reached: ${spent:.2} spent"))
    }
}

impl Permit {
    /// Gives up the team's place until `limit` lifts, and has every other team wait for it too.
    pub fn park(&self, agent: &str, limit: UsageLimit) {
        let mut limits = self.quota.limits.borrow_mut();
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
            let _place = self.quota.place().await;
            self.stand.replace(Stand::Working { _place });
        }
    }
}
