//! Reading the configuration again, for a run that has begun.

use crate::{
    error::Result,
    inputs::{config::Config, specialists},
    model::{input::Reloaded, job::Job, roles::Roles},
    repo::Repo,
};

impl Job {
    /// What `config` gives this job now, for `resume --reload`.
    pub(super) async fn reloaded(&self, repo: &Repo, mut config: Config) -> Result<Reloaded> {
        config.sandbox_flag = self.sandbox_flag;
        config.required_sandbox = self.options.required_sandbox;
        let protected = self.options.check(&config)?.protected;
        let copies = config.copies(repo.root())?;
        repo.learn_secrets(&copies)?;
        let project = repo.project(&self.base.commit).await?;
        if let Some(roles) = &self.roles {
            let kept =
                [&roles.implementer, &roles.critic].map(|role| Some(role.agent.name.clone()));
            let [implementer, critic] = self.named_agents.clone().unwrap_or(kept);
            config.choose_pair(implementer, critic);
        }
        Ok(Reloaded {
            checks: project.checks(&config.checks),
            finds_setup: Self::finds_setup(&project, &config.checks),
            copies,
            roles: self.roles.as_ref().map(|_| Roles::choose(&config)).transpose()?,
            overrides: config.overrides()?,
            specialists: if self.specialists.is_empty() {
                specialists::load(repo.root())?
            } else {
                self.specialists.clone()
            },
            sandbox: config.sandbox()?,
            handoff: config.handoff,
            config_file: config.file,
            config_digest: config.digest,
            limits: config.limits,
            services: config.services,
            review: config.review,
            protected,
        })
    }

    /// Whether `config` says something that only a reload would take.
    pub(super) fn differs_from(&self, config: &Config) -> bool {
        match &self.config_digest {
            Some(digest) => *digest != config.digest,
            // An older spar did not note it.
            None => config.checks.clone().or(self.checks.clone()).without_blanks() != self.checks,
        }
    }
}
