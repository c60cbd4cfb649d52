//! Making a job from the user's checkout and configuration.

use std::path::PathBuf;

use spar_mailbox_schemas::Mode;
use uuid::Uuid;

use super::uncommitted::left_out;
use crate::{
    ecosystems::Project,
    error::{Error, Result},
    inputs::{config::Config, globs, specialists},
    model::{
        evidence::listed,
        git::{Base, CommitStyle},
        input::Reloaded,
        job::{Job, JobKind},
        limits::Limits,
        linked::Linked,
        options::Options,
        roles::Roles,
        service,
        settings::{Checks, Protection, When},
        task::Origin,
    },
    repo::Repo,
};

impl Job {
    /// Checks all that can be checked for free, and changes nothing.
    pub(crate) async fn new(
        repo: &Repo,
        config: Config,
        kind: JobKind,
        base: Base,
        options: Options,
    ) -> Result<Self> {
        let roles = Roles::choose(&config);
        let mut job = Self::without_agents(repo, config, kind, base, options).await?;
        match roles {
            Err(error) if matches!(job.kind, JobKind::DryRun(_)) => {
                job.warnings.push(format!("A real run could not start: {}.", error.message));
            }
            roles => job.roles = Some(roles?),
        }
        Ok(job)
    }

    pub(crate) async fn without_agents(
        repo: &Repo,
        mut config: Config,
        mut kind: JobKind,
        base: Base,
        mut options: Options,
    ) -> Result<Self> {
        if kind.ticket().is_some_and(|ticket| ticket.origin == Origin::Stranger) {
            config.expect_strangers();
        }
        options.required_sandbox = config.required_sandbox;
        let copies = config.copies(repo.root())?;
        repo.learn_secrets(&copies)?;
        kind.redact();
        let options = options.or_gates(config.gates.as_ref());
        let (mut protection, is_review) = (options.check(&config)?, kind.subject().is_some());
        if let Some(ticket) = kind.ticket() {
            ticket.grant(&mut protection)?;
        }
        let makes_no_commit = is_review || matches!(kind, JobKind::Setup(_));
        let commands = Vec::from_iter(config.agents.values().flat_map(|agent| &agent.command));
        let (project, subjects, left_out, ()) = tokio::try_join!(
            repo.project(&base.commit),
            repo.recent_subjects(&base.commit),
            async {
                if makes_no_commit {
                    Ok(None)
                } else {
                    left_out(repo, &base, &options, &commands).await
                }
            },
            async {
                if makes_no_commit { Ok(()) } else { repo.require_committer(&base.commit).await }
            }
        )?;

        let checks = project.checks(&config.checks);
        let options = options.with_evidence_of(&checks, is_review)?;
        let mut warnings = if makes_no_commit {
            Vec::new()
        } else {
            left_out.into_iter().chain(untested(&kind, &options, &checks).map(Into::into)).collect()
        };
        let linked = match kind.ticket() {
            Some(ticket) => Box::pin(Linked::gather(repo, &config, ticket, &base.commit)).await?,
            None => Linked::default(),
        };
        warnings.extend((!linked.missing.is_empty()).then(|| {
            format!(
                "The team does not get these files of the ticket's: {}.",
                listed(&linked.missing)
            )
        }));
        let has_panel = match kind {
            JobKind::Review(_) => true,
            JobKind::Verify(_) | JobKind::Setup(_) => false,
            _ => config.review.panel != When::Never || config.review.per_stage,
        };
        let specialists = if has_panel { specialists::load(repo.root())? } else { Vec::new() };

        let openspec = project.openspec_changes();
        if let Some(name) =
            options.change.as_ref().filter(|&name| name != "none" && !openspec.contains_key(name))
        {
            return Err(Error::usage(format!(
                "the base has no active OpenSpec change called `{name}`"
            )));
        }
        let (run, home) = new_place(repo, &config)?;
        Ok(Self {
            home,
            // A stranger's change must leave nothing where later work is judged.
            uses_pool: config.limits.pool > 0
                && (kind.ticket().is_some() || (is_review && config.required_sandbox.is_none())),
            overrides: config.overrides()?,
            conventions: project.conventions(),
            lint_files: project.lint_files(),
            copies,
            openspec,
            finds_setup: Self::finds_setup(&project, &config.checks),
            commit_style: CommitStyle::of(&subjects),
            sandbox: config.sandbox()?,
            sandbox_flag: config.sandbox_flag,
            notify: config.notify.command,
            reloads: 0,
            first_checks: None,
            config_digest: Some(config.digest),
            named_agents: Some(config.named),
            branch: None,
            limits: Limits {
                cost_usd: options.cost_usd.or(config.limits.cost_usd),
                tokens: options.tokens.or(config.limits.tokens),
                ..config.limits.clone()
            },
            configured_limits: config.limits,
            handoff: config.handoff,
            config_file: config.file,
            services: config.services,
            review: config.review,
            specialists,
            run,
            kind,
            options,
            base,
            roles: None,
            checks,
            protection,
            linked,
            warnings,
        })
    }

    /// What `config` gives this job now, for `resume --reload`.
    pub(super) async fn reloaded(&self, repo: &Repo, mut config: Config) -> Result<Reloaded> {
        (config.sandbox_flag, config.required_sandbox) =
            (self.sandbox_flag, self.options.required_sandbox);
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
            specialists: match self.specialists.is_empty() {
                true => specialists::load(repo.root())?,
                false => self.specialists.clone(),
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

    /// `repo` as this job's run is to use it. Fails if the sandbox that it needs cannot start.
    pub(crate) async fn confine(&self, repo: &Repo) -> Result<Repo> {
        let worktrees = self.home.parent().unwrap_or(&self.home);
        let is_review = self.kind.subject().is_some();
        let confined = repo.for_run(&self.run).confined(&self.sandbox, worktrees, is_review).await;
        confined.map_err(|error| match self.options.required_sandbox {
            Some(_) => error.at("this work may be a stranger's"),
            None => error,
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

    /// Whether `setup` is spar's own choice. So it is too if `spar init` wrote it, and then it
    /// goes on following the project's files.
    pub(crate) fn finds_setup(project: &Project, configured: &Checks) -> bool {
        configured.setup.is_none() || configured.setup == project.setup(&project.checks(configured))
    }
}

impl Options {
    /// With the evidence that `checks` ask for too. A flag for it is refused if no test is to run.
    fn with_evidence_of(mut self, checks: &Checks, is_review: bool) -> Result<Self> {
        let has_tests = checks.test.is_some() && !self.confident;
        for (flag, is_set) in [("--mutate", self.mutate), ("--blind-tests", self.blind_tests)] {
            if is_set && !has_tests {
                return Err(Error::usage(format!("{flag} needs tests to run")).hint(
                    match self.confident {
                        true => "leave out --confident",
                        false => "set `test` under [checks] in spar.toml",
                    },
                ));
            }
        }
        // Fixed for the whole run, since it decides which turns are asked for.
        self.blind_tests |= checks.blind_tests && has_tests && !is_review;
        Ok(self)
    }

    /// Refuses what no ticket could be run with, and says which paths are protected.
    pub(crate) fn check(&self, config: &Config) -> Result<Protection> {
        if !self.gates.contains(&Mode::Diff) {
            return Err(Error::usage(
                "--gates must include diff, as must `gates` in spar.toml: spar returns no unreviewed change",
            ));
        }
        if let Some(pause) = self.pause_after
            && !self.gates.iter().any(|gate| gate.document() == Some(pause))
        {
            return Err(Error::usage(format!(
                "--pause-after {pause} needs the {pause} gate, which --gates leaves out"
            )));
        }
        config.checks.check_globs()?;
        if let Some(mistake) = service::mistake(&config.services) {
            return Err(Error::usage(mistake).hint("correct that in spar.toml"));
        }
        globs(&config.review.hot_paths)
            .map_err(|error| Error::usage(format!("hot_paths: {error}")).caused_by(error))?;
        Protection::new(config.paths.protected.clone(), self.allow.clone())
            .map_err(|error| Error::usage(error.to_string()).caused_by(error))
    }
}

pub(crate) fn new_id() -> String {
    Uuid::new_v4().simple().to_string()[..12].into()
}

/// A new run's id, and the folder for its worktrees.
pub(crate) fn new_place(repo: &Repo, config: &Config) -> Result<(String, PathBuf)> {
    let run = new_id();
    let name = repo.root().file_name().unwrap_or_default().to_string_lossy();
    let home = config.worktrees()?.join(format!("{name}-{run}"));
    Ok((run, home))
}

fn untested(kind: &JobKind, options: &Options, checks: &Checks) -> Option<&'static str> {
    match (&checks.test, &checks.lint) {
        _ if matches!(kind, JobKind::DryRun(_)) => {
            Some("This is a dry run: its replies are scripted, and no agent or check runs.")
        }
        _ if options.confident => Some("--confident: the tests are not run on this work."),
        (None, None) => Some(
            "This project has no checks, so nothing tests the work. Set them under [checks] in \
             spar.toml.",
        ),
        (None, Some(_)) => Some("This project has no test command, so only lint checks the work."),
        (Some(_), _) => None,
    }
}
