//! `resume --reload`: taking the configuration again, without unsettling a finished turn.

use super::Job;
use crate::{
    digest::digest,
    error::{Error, Result},
    inputs::config::Config,
    model::{limits::Limits, roles::Roles, settings::Protection},
    repo::Repo,
};

impl Job {
    /// Whether `config` says something that only a reload would take.
    pub(super) fn differs_from(&self, config: &Config) -> bool {
        match &self.config_digest {
            Some(digest) => *digest != config.digest,
            // An older spar did not note it.
            None => config.checks.clone().or(self.checks.clone()).without_blanks() != self.checks,
        }
    }

    /// Some settings decide which turns are asked for, and so can change only `at_new_segment`.
    /// Returns the names of those that had to stay as they are.
    pub(super) async fn reload(
        &mut self,
        repo: &Repo,
        mut config: Config,
        at_new_segment: bool,
    ) -> Result<Vec<&'static str>> {
        self.options.check(&config)?;
        let checks = repo.project(&self.base.commit).await?;
        let (checks, finds_setup) =
            (checks.checks(&config.checks), Self::finds_setup(&checks, &config.checks));
        let copies = config.copies(repo.root())?;
        if (&checks, finds_setup, &copies) != (&self.checks, self.finds_setup, &self.copies) {
            let before = std::mem::replace(&mut self.checks, checks);
            self.first_checks.get_or_insert(before);
            (self.finds_setup, self.copies) = (finds_setup, copies);
            self.reloads += 1;
        }
        if let Some(roles) = &self.roles {
            let kept =
                [&roles.implementer, &roles.critic].map(|role| Some(role.agent.name.clone()));
            let [implementer, critic] = self.named_agents.clone().unwrap_or(kept);
            config.choose_pair(implementer, critic);
            self.roles = Some(Roles::choose(&config)?);
        }
        (self.overrides, self.handoff) = (config.overrides()?, config.handoff);
        (self.config_file, self.config_digest) = (config.file, Some(config.digest));

        let (old, new) =
            (self.limits.clone(), Limits { cost_usd: self.limits.cost_usd, ..config.limits });
        let protection = Protection::new(config.paths.protected, self.protection.allowed.clone())
            .map_err(|error| Error::usage(error.to_string()).caused_by(error))?;
        if at_new_segment {
            if self.specialists.is_empty() {
                self.specialists = crate::inputs::specialists::load(repo.root())?;
            }
            (self.limits, self.review, self.protection) = (new, config.review, protection);
            return Ok(Vec::new());
        }
        let held_back = [
            ("rounds", new.rounds < old.rounds),
            ("reasks", new.reasks != old.reasks),
            ("confidence", new.confidence != old.confidence),
            ("[review]", digest(&config.review) != digest(&self.review)),
            ("protected", protection.protected != self.protection.protected),
        ];
        self.limits = Limits {
            rounds: new.rounds.max(old.rounds),
            reasks: old.reasks,
            confidence: old.confidence,
            ..new
        };
        Ok(held_back.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect())
    }
}
