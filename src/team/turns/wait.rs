//! Waiting for a service: after this team's own failed turn, or after another team's.

use std::time::Duration;

use jiff::Timestamp;
use spar_mailbox_schemas::Address;

use super::Turns;
use crate::{
    journal::Entry,
    model::{
        mail::{Mail, Notice},
        outcome::State,
        stop::{Flow, Halt},
    },
    team::quota::UsageLimit,
};

/// A timer stands still while a laptop sleeps, so a long wait is made of short ones.
const NAP: Duration = Duration::from_secs(30);

impl Turns {
    /// Tells the lead's other teams that `agent` is at its usage limit.
    pub fn park(&self, agent: Option<&str>, until: Timestamp, why: &str) {
        if let Some((permit, agent)) = self.parts.permit.as_ref().zip(agent)
            && until > Timestamp::now()
        {
            permit.park(agent, UsageLimit { until, why: why.into() });
        }
    }

    /// Waits until the quota allows `to` a turn. It is no step, because it decides only when.
    pub(super) async fn wait_for_quota(&self, to: &Address, agent: &str) -> Flow<()> {
        let Some(permit) = &self.parts.permit else { return Ok(()) };
        loop {
            self.parts
                .cancel
                .run_until_cancelled(permit.unpark())
                .await
                .ok_or_else(Halt::stopped)?;
            if let Some(shortfall) = permit.quota.shortfall() {
                return Err(Halt::interrupted(shortfall));
            }
            let Some(limit) = permit.quota.limit_on(agent) else { return Ok(()) };
            permit.park(agent, limit.clone());
            self.sleep_until(to, limit.until, &limit.why).await?;
        }
    }

    pub async fn sleep_until(&self, to: &Address, until: Timestamp, why: &str) -> Flow<()> {
        let state = |state| vec![Entry::state(&self.parts.job.run, state)];
        let notice = Mail::about(to, Notice::Wait { until, why: why.into() });
        self.parts.recorder.record(vec![notice], state(State::Waiting)).await?;
        while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
            let nap = tokio::time::sleep(left.min(NAP));
            self.parts.cancel.run_until_cancelled(nap).await.ok_or_else(Halt::stopped)?;
        }
        Ok(self.parts.recorder.record(Vec::new(), state(State::Running)).await?)
    }
}
