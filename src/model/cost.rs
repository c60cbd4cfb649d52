//! What turns have cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_actors::turn::Usage;
use spar_mailbox_schemas::Role;

/// The cost of some turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// The sum of what agents reported; `None` if none did.
    pub cost_usd: Option<f64>,
    /// Whether every turn reported a cost.
    pub cost_complete: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub turns: u32,
}

/// So that eight turns at 0.1 reach a cap of 0.8.
pub fn round_cost(sum: f64) -> f64 {
    (sum.min(1e12) * 1e9).round() / 1e9
}

impl Spend {
    pub(crate) fn of<'a>(turns: impl Iterator<Item = &'a Usage> + Clone) -> Self {
        let sum =
            |tokens: fn(&Usage) -> u64| turns.clone().map(tokens).fold(0, u64::saturating_add);
        let cost = turns.clone().filter_map(|turn| turn.cost_usd).reduce(|sum, cost| sum + cost);
        Self {
            cost_usd: cost.map(round_cost),
            cost_complete: cost.is_some() && turns.clone().all(|turn| turn.cost_usd.is_some()),
            input_tokens: sum(|turn| turn.input_tokens),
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
