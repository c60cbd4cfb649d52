//! The caps on a run's cost and tokens: no turn starts past one, and each is told what is left.

use spar_actors::turn::Controls;

use super::{Parts, Turns};
use crate::{
    error::Result,
    model::{
        cost::{TurnCost, round_cost},
        stop::{Flow, Halt, StopReason},
    },
};

impl Turns {
    pub(super) fn require_funds(&self) -> Flow<()> {
        let Parts { job, journal, .. } = &self.parts;
        if job.limits.cost_usd.is_none() && job.limits.tokens.is_none() {
            return Ok(());
        }
        let spent = journal.bill(&job.run)?.total;
        let used = spent.uncached_tokens();
        match (spent.cost_usd.zip(job.limits.cost_usd), job.limits.tokens) {
            (Some((cost, cap)), _) if cost >= cap.get() => Err(Halt::Stuck(StopReason::CostCap(
                format!("${cost:.2} spent, and the cap is {cap}; resume with a higher --cost-usd"),
            ))),
            (_, Some(cap)) if used >= cap.get() => Err(Halt::Stuck(StopReason::TokenCap(format!(
                "{used} tokens used, and the cap is {cap}; resume with a higher --tokens"
            )))),
            _ => Ok(()),
        }
    }

    /// Gives one of `at_once` turns its share of what is left.
    pub(super) fn share_caps(&self, controls: &mut Controls, at_once: usize) -> Result<()> {
        let Parts { job, journal, permit, .. } = &self.parts;
        let limits = &job.limits;
        let batch = permit.as_ref().and_then(|permit| permit.quota.left());
        if limits.cost_usd.is_none() && limits.tokens.is_none() && batch.is_none() {
            return Ok(());
        }
        let spent = journal.bill(&job.run)?.total;
        let shares = at_once.clamp(1, limits.workers.get() as usize);
        let own = limits.cost_usd.map(|cap| cap.get() - spent.cost_usd.unwrap_or_default());
        // Another turn may have just spent the rest, and a program refuses a budget of nothing.
        controls.cost_usd = own
            .into_iter()
            .chain(batch)
            .reduce(f64::min)
            .map(|left| round_cost(left / shares as f64).max(1e-6));
        controls.tokens = limits
            .tokens
            .map(|cap| cap.get().saturating_sub(spent.uncached_tokens()) / shares as u64);
        Ok(())
    }

    /// Says so if a cap cannot count the turn that `agent` has finished.
    pub(super) async fn warn_of_unknown_cost(
        &self,
        agent: &str,
        TurnCost { usage, .. }: &TurnCost,
    ) -> Result<()> {
        let Parts { job, permit, recorder, .. } = &self.parts;
        let has_tokens = usage.input_tokens > 0 || usage.output_tokens > 0;
        if usage.cost_usd.is_none()
            && (job.limits.cost_usd.is_some()
                || permit.iter().any(|permit| permit.quota.left().is_some()))
        {
            let remedy = if has_tokens {
                format!(" Set `prices` under [agents.{agent}].")
            } else {
                String::new()
            };
            recorder
                .warn(format!(
                    "{agent} reports no cost, so the cost cap does not count its turns.{remedy}"
                ))
                .await?;
        }
        if !has_tokens && job.limits.tokens.is_some() {
            recorder
                .warn(format!(
                    "{agent} reports no tokens, so the token cap does not count its turns."
                ))
                .await?;
        }
        Ok(())
    }
}
