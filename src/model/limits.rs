//! The `[limits]` table.

use std::{
    fmt,
    num::{NonZeroU32, NonZeroU64},
    str::FromStr,
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::Confidence;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Rounds of review for each gate.
    pub rounds: NonZeroU32,
    /// Fresh pairs of agents after an error, and fresh tries for each reviewer.
    pub retries: u8,
    /// How often a malformed reply is asked for again.
    pub reasks: u8,
    /// How long a role that reviews may be silent. Unset, it is 10 minutes, or 120 s for a `command` agent.
    pub critic_timeout: Option<Span>,
    /// How long another role, or a check, may be silent.
    pub idle_timeout: Span,
    /// How long one turn or check may take.
    pub turn_timeout: Span,
    /// How long one of spar's own processes may leave heartbeats unanswered.
    pub heartbeat_timeout: Span,
    /// The time for all checks of the work, without setup. Unset, it is 45 minutes, or more for a slow suite.
    pub check_budget: Option<Span>,
    /// The time for the mutants of one tree. Unset, it is 10 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutate_budget: Option<Span>,
    /// A finding with less confidence than this never blocks.
    pub confidence: Confidence,
    /// How many workers, or reviewers, work at once.
    pub workers: NonZeroU32,
    /// How many runs go on at once, in `batch`, `daemon`, `serve` and `calibrate`.
    pub teams: NonZeroU32,
    /// How many teams' worktrees are kept, with their installs, for later runs.
    pub pool: u16,
    /// The most dollars that a run may spend.
    pub cost_usd: Option<Dollars>,
    /// The most tokens that a run may use, without those read from a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<NonZeroU64>,
}

impl Limits {
    pub const CRITIC_TIMEOUT: Duration = Duration::from_secs(120);
    pub const CHECK_BUDGET: Duration = Duration::from_mins(45);
    pub const MUTATE_BUDGET: Duration = Duration::from_mins(10);
    /// The keys that [`refresh`](Self::refresh) takes.
    pub const REFRESHED: [&str; 7] = [
        "critic_timeout",
        "idle_timeout",
        "turn_timeout",
        "heartbeat_timeout",
        "pool",
        "cost_usd",
        "tokens",
    ];

    /// Takes from `fresh` the limits that cannot change how a finished step is read. A cap that was
    /// given on the command line stays, unless the file's has changed since `stale`.
    pub fn refresh(&mut self, stale: &Self, fresh: &Self) {
        self.critic_timeout = fresh.critic_timeout;
        self.idle_timeout = fresh.idle_timeout;
        self.turn_timeout = fresh.turn_timeout;
        self.heartbeat_timeout = fresh.heartbeat_timeout;
        self.pool = fresh.pool;
        if fresh.cost_usd != stale.cost_usd {
            self.cost_usd = fresh.cost_usd;
        }
        if fresh.tokens != stale.tokens {
            self.tokens = fresh.tokens;
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).expect("not zero");
        Self {
            rounds: count(3),
            retries: 1,
            reasks: 1,
            critic_timeout: None,
            idle_timeout: Span(Duration::from_mins(10)),
            turn_timeout: Span(Duration::from_mins(45)),
            heartbeat_timeout: Span(Duration::from_secs(10)),
            check_budget: None,
            mutate_budget: None,
            confidence: Confidence::STRONG,
            workers: count(5),
            teams: count(2),
            pool: 2,
            cost_usd: None,
            tokens: None,
        }
    }
}

/// A length of time that is safe to add to a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Span(Duration);

impl Span {
    pub fn get(self) -> Duration {
        self.0
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // To humantime `M` is months, which no one who types `45M` means.
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(span)
                if (Duration::from_millis(10)..=Duration::from_hours(30 * 24)).contains(&span) =>
            {
                Ok(Self(span))
            }
            Ok(_) => Err(format!("`{text}` is not between 10ms and 30 days")),
            Err(_) => Err(format!("`{text}` is not a length of time such as \"90s\" or \"45m\"")),
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        humantime::format_duration(span.0).to_string()
    }
}

/// An amount above zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(f64);

impl Dollars {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(amount: f64) -> Result<Self, String> {
        if amount.is_finite() && amount > 0.0 {
            return Ok(Self(amount));
        }
        Err(format!("a cost cap is a number of dollars above 0, not {amount}"))
    }
}

impl FromStr for Dollars {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<f64>().map_err(|error| error.to_string())?.try_into()
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.0)
    }
}
