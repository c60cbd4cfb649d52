//! `spar doctor`: all that a run needs, checked without calling a model.

mod checks;

use std::{path::Path, time::Duration};

pub use checks::Depth;
use serde::Serialize;
use spar_actors::agents::{AgentKind, AgentSpec};
use spar_mailbox_schemas::Role;

use crate::api::new_id;
use crate::{
    error::{Error, Result},
    files, forge,
    inputs::{config::Config, text::headline},
    journal::Journal,
    macros::regex,
    model::forge::ForgeKind,
    model::{
        options::Options,
        roles::{RoleAgent, Roles},
        sandbox::{SandboxChoice, SandboxMode},
    },
    repo::{Call, Repo, tool},
    team::require_sandbox,
};

const OLDEST_GIT: (u32, u32) = (2, 31);
/// For a program to say its version, or whether it is logged in.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
pub struct Diagnosis {
    pub subject: String,
    pub health: Health,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Some runs or features will not work.
    Warning,
    /// No run can.
    Error,
}

impl Diagnosis {
    /// Whether it says that a check is missing or fails, which better commands might mend.
    pub fn is_about_commands(&self) -> bool {
        let is_check = ["setup", "services", "build", "test", "lint"].contains(&&*self.subject);
        self.health != Health::Ok && (is_check || self.detail == checks::UNTESTED)
    }
}

#[derive(Default)]
struct Doctor(Vec<Diagnosis>);

pub async fn diagnose(
    folder: &Path,
    config_file: Option<&Path>,
    sandbox_flag: Option<SandboxChoice>,
    depth: Depth,
) -> Vec<Diagnosis> {
    let mut doctor = Doctor::default();
    let repo = match doctor.note("git", Health::Error, git(folder).await) {
        true => doctor.repository(folder).await,
        false => None,
    };
    let root = repo.as_ref().map_or(folder, Repo::root);
    let config = Config::load(root, config_file).map(|config| Config { sandbox_flag, ..config });
    doctor.note(
        "config",
        Health::Error,
        config.clone().and_then(|config| configuration(&config, root)),
    );
    if let Ok(config) = &config {
        doctor.agents(config, folder).await;
        doctor.note("worktrees", Health::Error, worktrees(config));
    }
    if let Some(repo) = &repo {
        if let Ok(config) = &config
            && doctor.sandbox(repo, config).await
            && let Err(error) = doctor.checks(repo, config, &depth).await
        {
            doctor.note("checks", Health::Warning, Err(error));
        }
        let config = config.unwrap_or_default();
        let login = async {
            let forge = forge::of(repo, &config).await?;
            // Finding a project on GitHub has tried the login already.
            if config.forge.kind == ForgeKind::Gitea {
                forge.repository().await?;
            }
            Ok(format!("logged in, for {}", forge.api().project.path))
        };
        let login =
            patiently(login).await.map_err(|error| error.at("issues and --pr will not work"));
        let subject = if config.forge.kind == ForgeKind::Gitea { "gitea" } else { "gh" };
        doctor.note(subject, Health::Warning, login);
    }
    doctor.0
}

impl Doctor {
    /// Says whether checks can run.
    async fn sandbox(&mut self, repo: &Repo, config: &Config) -> bool {
        let repo = match sandbox(repo, config).await {
            Ok(repo) => repo,
            Err(error) => return self.note("sandbox", Health::Error, Err(error)),
        };
        if let Some(sandbox) = repo.sandbox() {
            let works = format!("{}, with {}", sandbox.mode(), sandbox.tool_name());
            let result = sandbox.warning().map_or(Ok(works), |text| Err(Error::failure(text)));
            self.note("sandbox", Health::Warning, result);
        }
        true
    }

    /// Says whether all is well.
    fn note(&mut self, subject: &str, if_failed: Health, result: Result<String>) -> bool {
        let (health, detail, fix) = match result {
            Ok(detail) => (Health::Ok, detail, None),
            Err(error) => (if_failed, error.message, error.hint),
        };
        self.0.push(Diagnosis { subject: subject.into(), health, detail, fix });
        health == Health::Ok
    }

    async fn repository(&mut self, folder: &Path) -> Option<Repo> {
        let repo = Repo::discover(folder).await;
        let usable = async {
            let repo = repo.clone()?;
            repo.require_committer(&repo.base("HEAD").await?.commit).await?;
            if Journal::exists(&repo.state_folder()) {
                Journal::open(&repo.state_folder()).await?;
            }
            Ok(repo.root().display().to_string())
        };
        self.note("repository", Health::Error, usable.await);
        repo.ok()
    }

    /// Each agent that is configured or installed. One that has a role must work.
    async fn agents(&mut self, config: &Config, folder: &Path) {
        let roles = Roles::choose(config);
        let needed = roles.as_ref().map(Roles::names).unwrap_or_default();
        self.note("roles", Health::Error, roles.map(|roles| roles.pairing()));
        let built_in = AgentKind::BUILT_IN.map(|kind| kind.to_string());
        let others = built_in
            .iter()
            .filter(|&name| !config.agents.contains_key(name) && which::which(name).is_ok());
        for name in config.agents.keys().chain(others) {
            let if_failed = if needed.contains(name) { Health::Error } else { Health::Warning };
            let spec = RoleAgent::new(config, name, Role::Implementer).map(|role| role.agent);
            let version = patiently(async { version(&spec.clone()?, folder).await }).await;
            self.note(name, if_failed, version.clone());
            let (Ok(spec), Ok(version)) = (spec, version) else { continue };
            if let Some(error) = too_old(spec.kind, &version) {
                self.note(name, Health::Warning, Err(error));
            }
            // Only a warning, because an agent with a provider of its own needs no login.
            if let Some(check) = spec.kind.profile().login_check {
                self.note(name, Health::Warning, patiently(login(&spec, &check, folder)).await);
            }
            // Where that cannot start inside spar's, it is turned off.
            if config.sandbox_mode() != SandboxMode::All
                && let Some(tried) = require_sandbox(&spec, folder)
                    .await
                    .map(|works| works.then(|| "its sandbox starts".into()))
                    .transpose()
            {
                self.note(name, if_failed, tried);
            }
        }
    }
}

async fn patiently<T>(check: impl Future<Output = Result<T>>) -> Result<T> {
    let late = || {
        Error::failure("it did not answer in 30 seconds")
            .hint("run it by hand, to see what it waits for")
    };
    tokio::time::timeout(PATIENCE, check).await.unwrap_or_else(|_| Err(late()))
}

async fn git(folder: &Path) -> Result<String> {
    let version = tool(folder, "git", &["--version"]).text().await?;
    let numbers = regex!(r"(\d+)\.(\d+)")
        .captures(&version)
        .and_then(|found| found[1].parse().ok().zip(found[2].parse().ok()));
    match numbers.is_some_and(|numbers| numbers >= OLDEST_GIT) {
        true => Ok(version),
        false => {
            Err(Error::usage(format!("{version} is too old")).hint("install git 2.31 or later"))
        }
    }
}

fn configuration(config: &Config, root: &Path) -> Result<String> {
    Options::default().or_gates(config.gates.as_ref()).check(config)?;
    config.check_files(root)?;
    let files: Vec<_> = config
        .user_file
        .iter()
        .chain(&config.file)
        .map(|file| file.display().to_string())
        .collect();
    Ok(if files.is_empty() { "none, so the defaults apply".into() } else { files.join(", then ") })
}

/// `repo` with the sandbox that `config` asks for, if that starts.
pub async fn sandbox(repo: &Repo, config: &Config) -> Result<Repo> {
    repo.for_run(&new_id()).confined(&config.sandbox()?, &config.worktrees()?, false).await
}

fn worktrees(config: &Config) -> Result<String> {
    let folder = config.worktrees()?;
    let probe =
        files::private_folder(&folder).ok().and_then(|()| tempfile::tempfile_in(&folder).ok());
    probe.map(|_| folder.display().to_string()).ok_or_else(|| {
        Error::usage(format!("cannot write in {}", folder.display()))
            .hint("set `worktrees` under [paths] to a folder that you can write to")
    })
}

fn call(spec: &AgentSpec, args: &[&str], folder: &Path) -> Call {
    let first = spec.command[1..].iter().map(String::as_str);
    tool(folder, &spec.command[0], &first.chain(args.iter().copied()).collect::<Vec<_>>())
}

async fn version(spec: &AgentSpec, folder: &Path) -> Result<String> {
    if !AgentKind::BUILT_IN.contains(&spec.kind) {
        // Starting an unknown program might start a paid turn.
        return Ok(format!("{} is there; it was not started", spec.command[0]));
    }
    match call(spec, &["--version"], folder).text().await {
        Ok(version) => Ok(headline(&version, 60)),
        Err(error) => Err(Error::usage(headline(&error.message, 300))
            .hint(format!("install {} again", spec.kind))),
    }
}

/// Only a warning, since an older one may work.
fn too_old(kind: AgentKind, version: &str) -> Option<Error> {
    let found = regex!(r"(\d+)\.(\d+)\.(\d+)").captures(version)?;
    let oldest @ [major, minor, patch] = kind.oldest_version()?;
    ([1, 2, 3].map(|at| found[at].parse().unwrap_or(u32::MAX)) < oldest).then(|| {
        Error::usage(format!(
            "{} is older than {major}.{minor}.{patch}, the oldest that spar is tested with, and may refuse its flags",
            &found[0]
        ))
        .hint(format!("update {kind}"))
    })
}

async fn login(spec: &AgentSpec, check: &[&str], folder: &Path) -> Result<String> {
    let answer = call(spec, check, folder).succeeds().await?.then(|| "has a login".into());
    answer.ok_or_else(|| {
        Error::usage(
            "says that it is not logged in, which is fine if it has a key or provider of its own",
        )
        .hint(spec.kind.profile().login)
    })
}
