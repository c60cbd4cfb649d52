//! What a run is to do. It is read once from the user's checkout and stored with the run, so
//! nothing that an agent writes can change it.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use spar_actors::{process::Timeouts, prompts::Overrides, secrets};
use spar_mailbox_schemas::Role;
use uuid::Uuid;

use super::Options;
use crate::{
    checks::Settings,
    error::{Context, Error, Result},
    inputs::{config::Config, project::Project, specialists, text::counted},
    journal::{Entry, Journal},
    model::{
        check::{Check, CheckKind},
        git::Base,
        limits::Limits,
        roles::Roles,
        settings::{Checks, Handoff, Protection, ReviewSettings, Specialist, When},
        task::Ticket,
    },
    repo::{Fingerprint, Repo},
    rules::openspec,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub run: String,
    pub ticket: Ticket,
    pub options: Options,
    pub base: Base,
    /// A dry run has none.
    pub branch: Option<String>,
    /// Only a dry run may lack one.
    #[serde(rename = "cast")]
    pub roles: Option<Roles>,
    pub checks: Checks,
    /// Whether `setup` is spar's own choice.
    #[serde(default)]
    pub finds_setup: bool,
    /// How often a reload has changed the checks, and what they were before the first time.
    #[serde(default)]
    pub reloads: u32,
    pub first_checks: Option<Checks>,
    /// The name and text of each of the project's files of conventions.
    pub conventions: Vec<(String, String)>,
    pub limits: Limits,
    /// The limits as the file last gave them, to tell what the user has changed since.
    pub configured_limits: Limits,
    pub handoff: Handoff,
    pub protection: Protection,
    pub overrides: Overrides,
    pub review: ReviewSettings,
    pub specialists: Vec<Specialist>,
    /// Ignored files that each worktree gets a copy of.
    pub copies: Vec<PathBuf>,
    /// The files of each OpenSpec change that might be binding.
    pub openspec: BTreeMap<String, Vec<String>>,
    pub config_file: Option<PathBuf>,
    pub config_digest: Option<String>,
    /// The implementer and critic that the command line named, which outlast a reload.
    pub named_agents: Option<[Option<String>; 2]>,
    /// The folder that holds this run's worktrees.
    pub home: PathBuf,
    /// What the user should know from the start.
    pub warnings: Vec<String>,
}

impl Job {
    /// Checks all that can be checked for free, and changes nothing.
    pub async fn new(
        repo: &Repo,
        config: Config,
        ticket: Ticket,
        base: Base,
        options: Options,
    ) -> Result<Self> {
        let protection = options.check(&config)?;
        let (project, checkout, ()) =
            tokio::try_join!(repo.project(&base.commit), repo.fingerprint(&base), async {
                if options.subject.is_some() {
                    Ok(())
                } else {
                    repo.require_committer(&base.commit).await
                }
            })?;

        let checks = project.checks(&config.checks);
        let mut warnings = if options.subject.is_some() {
            Vec::new()
        } else {
            warnings(&options, &checks, &checkout)
        };
        let has_panel = options.subject.is_some()
            || config.review.panel != When::Never
            || config.review.per_stage;
        let specialists = if has_panel { specialists::load(repo.root())? } else { Vec::new() };

        let roles = match Roles::choose(&config) {
            Err(error) if options.dry_run => {
                warnings.push(format!("A real run could not start: {}.", error.message));
                None
            }
            roles => Some(roles?),
        };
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
            overrides: config.overrides()?,
            conventions: project.conventions(),
            copies: config.copies(repo.root())?,
            openspec,
            finds_setup: Self::finds_setup(&project, &config.checks),
            reloads: 0,
            first_checks: None,
            config_digest: Some(config.digest),
            named_agents: Some(config.named),
            branch: None,
            limits: Limits {
                cost_usd: options.cost_usd.or(config.limits.cost_usd),
                ..config.limits.clone()
            },
            configured_limits: config.limits,
            handoff: config.handoff,
            config_file: config.file,
            review: config.review,
            specialists,
            run,
            ticket,
            options,
            base,
            roles,
            checks,
            protection,
            warnings,
        })
    }

    pub(super) fn load(journal: &Journal, run: &str) -> Result<Self> {
        let mut json: serde_json::Value = journal.job(run)?;
        for commands in ["cast", "checks", "first_checks"] {
            json.get_mut(commands).into_iter().for_each(secrets::reveal_json);
        }
        serde_json::from_value(json).cannot(format_args!("read the job of run {run}"))
    }

    pub(super) fn entry(&self) -> Result<Entry> {
        let mut json = serde_json::to_value(self).cannot("store the job")?;
        for text in ["cast", "checks", "first_checks", "conventions", "overrides", "specialists"] {
            secrets::redact_json(&mut json[text]);
        }
        Ok(Entry::job(&self.run, &json))
    }

    /// So it is too if `spar init` wrote it, and then it goes on following the project's files.
    pub(super) fn finds_setup(project: &Project, configured: &Checks) -> bool {
        configured.setup.is_none() || configured.setup == project.setup(&project.checks(configured))
    }

    /// Each check that the work must pass.
    pub fn required_checks(&self) -> Vec<Check> {
        self.checks_of(&self.checks)
    }

    pub(super) fn checks_of(&self, checks: &Checks) -> Vec<Check> {
        let mut checks = checks.in_order();
        checks.retain(|(kind, _)| !(self.options.confident && *kind == CheckKind::Test));
        checks
    }

    /// As they were when the run began.
    pub(super) fn first_checks(&self) -> &Checks {
        self.first_checks.as_ref().unwrap_or(&self.checks)
    }

    pub(super) fn no_new_failures(&self) -> bool {
        self.options.no_new_failures || self.checks.no_new_failures
    }

    pub(super) fn check_settings(&self) -> Settings {
        Settings {
            checks: self.checks.clone(),
            finds_setup: self.finds_setup,
            copies: self.copies.clone(),
            no_new_failures: self.no_new_failures(),
            timeouts: self.timeouts(Role::Lead),
        }
    }

    /// The command that runs the tests for a proof, unless proofs are not to be run.
    pub(super) fn proof_command(&self) -> Option<&str> {
        let wanted =
            self.options.subject.as_ref().map_or(self.review.proofs, |subject| subject.prove);
        self.checks.test.as_deref().filter(|_| wanted && !self.options.confident)
    }

    /// Where the user's own plan is in the repository, if the run has one and it is there.
    pub(super) fn plan_path(&self) -> Option<&String> {
        self.options.source.as_ref().filter(|_| self.options.has_plan)
    }

    pub(super) fn not_found(&self) -> Vec<String> {
        let missing = [
            (self.checks.test.is_none(), "a test command"),
            (self.checks.lint.is_none(), "a lint command"),
            (self.conventions.is_empty(), "conventions (AGENTS.md, CLAUDE.md or CONTRIBUTING.md)"),
        ];
        missing.into_iter().filter(|(missing, _)| *missing).map(|(_, what)| what.into()).collect()
    }

    /// The OpenSpec change that binds the work, or the names to choose from.
    pub(super) fn binding_change(
        &self,
        guidance: &[String],
    ) -> Result<Option<(&String, &Vec<String>)>, Vec<&String>> {
        let names: Vec<_> = self.openspec.keys().collect();
        let source = self.options.source.as_deref().unwrap_or_default();
        let chosen = openspec::binding(
            &names,
            [source, &self.ticket.text],
            self.options.change.as_ref().or(guidance.first()),
        );
        Ok(chosen.ok_or(names.clone())?.and_then(|name| self.openspec.get_key_value(name)))
    }

    pub(super) fn check_commands(&self) -> Vec<String> {
        self.commands_of(&self.checks)
    }

    pub(super) fn commands_of(&self, checks: &Checks) -> Vec<String> {
        self.checks_of(checks).into_iter().map(|(_, command)| secrets::redact(command)).collect()
    }

    /// How long `role` may be silent, and take in all. The lead's are for its checks.
    pub(super) fn timeouts(&self, role: Role) -> Timeouts {
        let limits = &self.limits;
        let thinking = self
            .roles
            .as_ref()
            .and_then(|roles| roles.of(role).agent.kind.profile().thinks_silently_for);
        let silence: Duration = match (role.is_read_only(), limits.critic_timeout) {
            (true, Some(set)) => set.get(),
            (true, None) => thinking.unwrap_or(Limits::CRITIC_TIMEOUT),
            _ => limits.idle_timeout.get(),
        };
        Timeouts { silence, total: limits.turn_timeout.get() }
    }
}

/// A new run's id, and the folder for its worktrees.
pub(super) fn new_place(repo: &Repo, config: &Config) -> Result<(String, PathBuf)> {
    let run = Uuid::new_v4().simple().to_string()[..12].to_owned();
    let name = repo.root().file_name().unwrap_or_default().to_string_lossy();
    let home = config.worktrees()?.join(format!("{name}-{run}"));
    Ok((run, home))
}

fn warnings(options: &Options, checks: &Checks, checkout: &Fingerprint) -> Vec<String> {
    // These two are read from the checkout, so they are not left out.
    let is_read = |path: &String| path == "spar.toml" || Some(path) == options.source.as_ref();
    let left_out: Vec<_> = checkout.uncommitted().filter(|path| !is_read(path)).collect();
    let left_out = left_out.first().map(|first| {
        let more = if left_out.len() > 1 {
            format!(" and {}", counted(left_out.len() - 1, "other file"))
        } else {
            String::new()
        };
        format!("Uncommitted changes in your checkout are left out: {first}{more}.")
    });
    let untested = match (&checks.test, &checks.lint) {
        _ if options.dry_run => {
            Some("This is a dry run: its replies are scripted, and no agent or check runs.")
        }
        _ if options.confident => Some("--confident: the tests are not run on this work."),
        (None, None) => Some(
            "This project has no checks, so nothing tests the work. Set them under [checks] in \
             spar.toml.",
        ),
        (None, Some(_)) => Some("This project has no test command, so only lint checks the work."),
        (Some(_), _) => None,
    };
    left_out.into_iter().chain(untested.map(Into::into)).collect()
}
