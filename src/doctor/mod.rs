//! `spar doctor`: all that a run needs, checked without calling a model.

mod agents;
mod checks;

use std::{path::Path, time::Duration};

pub use checks::Depth;
use serde::Serialize;

use crate::{
    api::new_id,
    error::{Error, Result},
    files, forge,
    inputs::config::Config,
    journal::Journal,
    macros::regex,
    model::{forge::ForgeKind, options::Options, sandbox::SandboxChoice},
    repo::{Repo, tool},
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
    let repo = if doctor.note("git", Health::Error, git(folder).await) {
        doctor.repository(folder).await
    } else {
        None
    };
    let root = repo.as_ref().map_or(folder, Repo::root);
    let config = Config::load(root, config_file).map(|config| Config { sandbox_flag, ..config });
    doctor.note(
        "config",
        Health::Error,
        config.clone().and_then(|config| configuration(&config, root)),
    );
    let confined = match (&repo, &config) {
        (Some(repo), Ok(config)) => Some(sandbox(repo, config).await),
        _ => None,
    };
    if let Ok(config) = &config {
        doctor.agents(config, folder, confined.as_ref().and_then(|repo| repo.as_ref().ok())).await;
        doctor.note("worktrees", Health::Error, worktrees(config));
    }
    if let Some(repo) = &repo {
        if let (Ok(config), Some(confined)) = (&config, confined)
            && doctor.sandbox(confined)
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
            Ok(format!("logged in, for {}", forge.api().project().path))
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
    fn sandbox(&mut self, confined: Result<Repo>) -> bool {
        let repo = match confined {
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
    if numbers.is_some_and(|numbers| numbers >= OLDEST_GIT) {
        Ok(version)
    } else {
        Err(Error::usage(format!("{version} is too old")).hint("install git 2.31 or later"))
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
