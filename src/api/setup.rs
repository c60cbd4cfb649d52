//! Having an agent find a project's checks and services.

use spar_mailbox_schemas::{Kind, Message, SetupProposal};

use super::Workspace;
use crate::{
    error::Result,
    inputs::config::Config,
    model::{
        job::{Job, JobKind},
        mail::Body,
        options::Options,
        settings::Checks,
    },
    repo::Repo,
};

impl Job {
    pub(crate) async fn to_set_up(repo: &Repo, config: Config) -> Result<Self> {
        let base = repo.base("HEAD").await?;
        let Checks { setup, setup_inputs, build, test, lint, .. } =
            repo.project(&base.commit).await?.checks(&config.checks);
        let services = config.services.iter().map(|(name, it)| (name.clone(), it.clone().into()));
        let services = (!config.services.is_empty()).then(|| services.collect());
        let current =
            SetupProposal { setup, setup_inputs, build, test, lint, services, summary: None };
        let kind = JobKind::Setup(current);
        let job = Self::new(repo, config, kind, base, Options::for_review()).await?;
        // The present commands may be what is wrong, so none runs in the agent's checkout.
        let checks = job.checks.with_proposal(&SetupProposal::default()).without_blanks();
        Ok(Self { checks, finds_setup: false, ..job })
    }
}

impl Workspace {
    /// The last proposal of `run`. If the run has succeeded, it is the one that passed.
    pub(crate) fn proposal(&self, run: &str) -> Result<Option<SetupProposal>> {
        let last = self.journal.last_of_type(run, Kind::SetupProposal.tag())?;
        Ok(match last.map(|last| last.mail.message) {
            Some(Body::Message(Message::SetupProposal(proposal))) => Some(proposal),
            _ => None,
        })
    }
}
