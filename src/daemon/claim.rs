//! Making sure that no other daemon has an issue.

use std::time::Duration;

use jiff::Timestamp;

use super::Daemon;
use crate::{
    error::Result,
    model::followed::{Claim, Followed},
};

impl Daemon<'_> {
    /// Takes or renews the claim on `issue`, and says whether this daemon has it.
    pub(super) async fn hold(&self, issue: &Followed) -> Result<bool> {
        let (now, timeout) = (Timestamp::now(), self.config.daemon.claim_timeout.get());
        let wanted = Claim {
            daemon: self.id.clone(),
            labelled: issue.labelled,
            pull: issue.pull,
            until: now + timeout,
        };
        let is_enough = |own: &Claim| {
            (&own.daemon, own.labelled, own.pull) == (&wanted.daemon, wanted.labelled, wanted.pull)
                && (own.pull.is_some() || own.until > now + timeout / 2)
        };
        let known = self.claims.borrow().get(&issue.number).cloned();
        match known {
            Some(own) if is_enough(&own) => return Ok(true),
            Some(other) if !self.is_free(&other, issue).await? => return Ok(false),
            _ => {}
        }
        let (repo, remote) = (&self.workspace.repo, &self.destination.remote);
        let (last, text) = repo.read_claim(remote, issue.number).await?.unzip();
        if let Some(found) = text.and_then(|text| serde_json::from_str::<Claim>(&text).ok()) {
            self.claims.borrow_mut().insert(issue.number, found.clone());
            if is_enough(&found) || !self.is_free(&found, issue).await? {
                return Ok(found.daemon == self.id);
            }
        }
        let is_ours = repo
            .write_claim(
                remote,
                issue.number,
                last.as_ref(),
                &serde_json::json!(wanted).to_string(),
            )
            .await?;
        self.claims.borrow_mut().extend(is_ours.then_some((issue.number, wanted)));
        Ok(is_ours)
    }

    async fn is_free(&self, claim: &Claim, issue: &Followed) -> Result<bool> {
        Ok(match claim.pull {
            _ if claim.daemon == self.id => true,
            None => claim.until < Timestamp::now(),
            Some(pull) => {
                claim.labelled != issue.labelled && !self.forge.pull(pull).await?.is_open()
            }
        })
    }

    /// For an issue that has no label any more, and no open pull request.
    pub(super) async fn release(&self, issue: &Followed) -> Result<()> {
        let (repo, remote) = (&self.workspace.repo, &self.destination.remote);
        self.claims.borrow_mut().remove(&issue.number);
        let text =
            repo.read_claim(remote, issue.number).await?.map(|(_, text)| text).unwrap_or_default();
        match serde_json::from_str::<Claim>(&text).is_ok_and(|claim| claim.daemon == self.id) {
            true => repo.delete_claim(remote, issue.number).await,
            false => Ok(()),
        }
    }

    /// Has `issue` wait before something that cost nothing and failed is tried again.
    pub(super) fn rest(&self, issue: &Followed, error: crate::Error, time: Duration) {
        // With `--once`, that is for the next command.
        let time = if self.settings.once { Duration::from_hours(24) } else { time };
        self.rests.borrow_mut().insert(issue.number, (tokio::time::Instant::now() + time, error));
    }
}
