//! Making sure that no other daemon has an issue.

use jiff::Timestamp;

use super::{Daemon, record::PullState};
use crate::{
    error::Result,
    model::{
        followed::{Claim, Followed},
        forge::Pull,
    },
    publish::{Body, claims},
};

/// Whether this daemon may write the next claim.
enum Availability {
    Taken,
    Free,
    /// With the open pull request of a daemon that has gone.
    Abandoned(Box<Pull>),
}

impl Daemon<'_> {
    /// Takes or renews the claim on `issue`, and says whether this daemon has it. If it comes with
    /// another daemon's pull request, `issue` is left with that and no run.
    pub(super) async fn claim(&self, issue: &mut Followed) -> Result<bool> {
        let known = self.claims.borrow().get(&issue.number).cloned();
        match known {
            Some(own) if self.next_claim(issue, &own).is_none() => return Ok(true),
            Some(other)
                if matches!(self.availability(&other, issue).await?, Availability::Taken) =>
            {
                return Ok(false);
            }
            _ => {}
        }
        let repo = &self.workspace.repo;
        let remote = &self.destination.remote;
        let number = issue.number;
        let (commit, text) = claims::read(repo, remote, number).await?.unzip();
        let last = parse(text);
        self.claims.borrow_mut().insert(number, last.clone());
        match self.availability(&last, issue).await? {
            Availability::Taken => return Ok(false),
            Availability::Free => {}
            Availability::Abandoned(pull) => {
                // First, or after a kill the claim would be ours and its pull request unknown.
                issue.inherit(last.clone(), pull.number, pull.head.branch);
                self.save(issue).await?;
            }
        }
        let Some(next) = self.next_claim(issue, &last) else { return Ok(true) };
        let is_ours =
            claims::write(repo, remote, number, commit.as_ref(), &Body::of(&next)?).await?;
        if is_ours {
            self.claims.borrow_mut().insert(number, next);
        }
        Ok(is_ours)
    }

    /// `None` if `last` will do.
    fn next_claim(&self, issue: &Followed, last: &Claim) -> Option<Claim> {
        let settings = &self.config.daemon;
        let timeout =
            if issue.pull.is_some() { settings.pull_claim_timeout } else { settings.claim_timeout }
                .get();
        Some(Claim::of(issue, last, Timestamp::now() + timeout))
            .filter(|next| !last.covers(next, timeout))
    }

    async fn availability(&self, claim: &Claim, issue: &Followed) -> Result<Availability> {
        let is_free = |pull| claim.is_free(pull, issue.labelled, Timestamp::now());
        if claim.daemon == self.id {
            return Ok(Availability::Free);
        } else if !is_free(PullState::Open) && !is_free(PullState::Closed) {
            return Ok(Availability::Taken);
        }
        Ok(match self.pull_of(claim).await? {
            None if is_free(PullState::None) => Availability::Free,
            Some(pull) if pull.is_open() && is_free(PullState::Open) => {
                Availability::Abandoned(pull.into())
            }
            Some(pull) if !pull.is_open() && is_free(PullState::Closed) => Availability::Free,
            _ => Availability::Taken,
        })
    }

    async fn pull_of(&self, claim: &Claim) -> Result<Option<Pull>> {
        Ok(match (claim.pull, &claim.branch) {
            (Some(number), _) => Some(self.pull_numbered(number).await?),
            // Its daemon may have died just after it opened one.
            (None, Some(branch)) => self
                .destination
                .pulls_from(&self.workspace.repo, &*self.forge, branch)
                .await?
                .into_iter()
                .find(Pull::is_open),
            (None, None) => None,
        })
    }

    /// For an issue that has no label any more, and no open pull request.
    pub(super) async fn release(&self, issue: &mut Followed) -> Result<()> {
        let repo = &self.workspace.repo;
        let remote = &self.destination.remote;
        self.claims.borrow_mut().remove(&issue.number);
        let (_, text) = claims::read(repo, remote, issue.number).await?.unzip();
        if parse(text).daemon == self.id {
            claims::delete(repo, remote, issue.number).await?;
        }
        issue.is_released = true;
        Ok(())
    }
}

/// With none, or none that can be read, it is one that lapsed long ago.
fn parse(text: Option<String>) -> Claim {
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}
