//! What turns have cost.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spar_actors::turn::{Tier, Usage};
use spar_mailbox_schemas::Role;

/// The cost of one turn.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TurnCost {
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(default)]
    pub cached_tokens: u64,
}

/// In dollars for a million tokens.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    input: Price,
    /// Unset, it is that of other input.
    cached: Option<Price>,
    output: Price,
    /// For those tiers' models, if they differ.
    fast: Option<Box<Self>>,
    strong: Option<Box<Self>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
struct Price(f64);

impl TryFrom<f64> for Price {
    type Error = String;

    fn try_from(price: f64) -> Result<Self, String> {
        let fault =
            || format!("a price is the dollars for a million tokens, and cannot be {price}");
        (price.is_finite() && price >= 0.0).then_some(Self(price)).ok_or_else(fault)
    }
}

impl Prices {
    pub fn at(&self, tier: Tier) -> &Self {
        let own = match tier {
            Tier::Fast => self.fast.as_deref(),
            Tier::Standard => None,
            Tier::Strong => self.strong.as_deref(),
        };
        own.unwrap_or(self)
    }
}

impl TurnCost {
    /// What the agent reports stands. `prices` are for one that gives only tokens.
    pub fn new(mut usage: Usage, cached_tokens: u64, prices: Option<&Prices>) -> Self {
        let cached_tokens = cached_tokens.min(usage.input_tokens);
        let priced =
            prices.filter(|_| usage.input_tokens > 0 || usage.output_tokens > 0).map(|prices| {
                let parts = [
                    (usage.input_tokens - cached_tokens, prices.input),
                    (cached_tokens, prices.cached.unwrap_or(prices.input)),
                    (usage.output_tokens, prices.output),
                ];
                round_cost(
                    parts.iter().map(|(tokens, Price(price))| *tokens as f64 * price / 1e6).sum(),
                )
            });
        usage.cost_usd = usage.cost_usd.or(priced);
        Self { usage, cached_tokens }
    }
}

/// The cost of some turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// The sum of what agents reported, or of their tokens at the user's prices; `None` if none did.
    pub cost_usd: Option<f64>,
    /// Whether every turn reported a cost.
    pub cost_complete: bool,
    pub input_tokens: u64,
    /// The input tokens that were read from a cache.
    #[serde(default)]
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub turns: u32,
}

/// So that eight turns at 0.1 reach a cap of 0.8.
pub fn round_cost(sum: f64) -> f64 {
    (sum.min(1e12) * 1e9).round() / 1e9
}

impl Spend {
    /// What `limits.tokens` counts.
    pub fn uncached_tokens(&self) -> u64 {
        self.input_tokens.saturating_sub(self.cached_tokens).saturating_add(self.output_tokens)
    }

    pub(crate) fn of<'a>(costs: impl Iterator<Item = &'a TurnCost> + Clone) -> Self {
        let turns = costs.clone().map(|cost| &cost.usage);
        let sum =
            |tokens: fn(&Usage) -> u64| turns.clone().map(tokens).fold(0, u64::saturating_add);
        let cost = turns.clone().filter_map(|turn| turn.cost_usd).reduce(|sum, cost| sum + cost);
        Self {
            cost_usd: cost.map(round_cost),
            cost_complete: cost.is_some() && turns.clone().all(|turn| turn.cost_usd.is_some()),
            input_tokens: sum(|turn| turn.input_tokens),
            cached_tokens: costs.map(|cost| cost.cached_tokens).fold(0, u64::saturating_add),
            output_tokens: sum(|turn| turn.output_tokens),
            turns: turns.count() as u32,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    #[serde(flatten)]
    pub total: Spend,
    pub by_role: BTreeMap<Role, Spend>,
}
