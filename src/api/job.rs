//! Making a job from the user's checkout and configuration.

use std::path::PathBuf;

use uuid::Uuid;

use super::uncommitted::left_out;
use crate::{
    ecosystems::Project,
    error::{Error, Result},
    inputs::{config::Config, specialists},
    model::{
        evidence::listed,
        git::{Base, CommitStyle},
        job::{Job, JobKind},
        limits::Limits,
        linked::Linked,
        options::Options,
        roles::Roles,
        settings::{Checks, When},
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
        let mut protection = options.check(&config)?;
        let is_review = kind.subject().is_some();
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
        let mut warnings = Vec::from_iter(left_out);
        if !makes_no_commit {
            warnings.extend(untested(&kind, &options, &checks).map(Into::into));
        }
        let linked = match kind.ticket() {
            Some(ticket) => Box::pin(Linked::gather(repo, &config, ticket, &base.commit)).await?,
            None => Linked::default(),
        };
        if !linked.missing.is_empty() {
            warnings.push(format!(
                "The team does not get these files of the ticket's: {}.",
                listed(&linked.missing)
            ));
        }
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

    /// Whether `setup` is spar's own choice. So it is too if `spar init` wrote it, and then it
    /// goes on following the project's files.
    pub(crate) fn finds_setup(project: &Project, configured: &Checks) -> bool {
        configured.setup.is_none() || configured.setup == project.setup(&project.checks(configured))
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
