//! Whether each agent starts and has a login, both by itself and inside the sandbox.

use std::path::Path;

use spar_actors::agents::{AgentKind, AgentSpec};
use spar_mailbox_schemas::Role;

use super::{Doctor, Health, patiently};
use crate::{
    error::{Error, Result},
    inputs::{config::Config, text::headline},
    macros::regex,
    model::{
        roles::{RoleAgent, Roles},
        sandbox::SandboxMode,
    },
    repo::{Call, Repo, tool},
    team::require_sandbox,
};

impl Doctor {
    /// Tries each agent that is configured or installed. One that has a role must work. `confined` has the sandbox.
    pub(super) async fn agents(&mut self, config: &Config, folder: &Path, confined: Option<&Repo>) {
        let roles = Roles::choose(config);
        let needed = roles.as_ref().map(Roles::names).unwrap_or_default();
        self.note("roles", Health::Error, roles.map(|roles| roles.pairing()));
        let built_in = AgentKind::BUILT_IN.map(|kind| kind.to_string());
        let others = built_in
            .iter()
            .filter(|&name| !config.agents.contains_key(name) && which::which(name).is_ok());
        for name in config.agents.keys().chain(others) {
            let if_failed = if needed.contains(name) { Health::Error } else { Health::Warning };
            let role = RoleAgent::new(config, name, Role::Implementer);
            let version = patiently(async { version(&role.clone()?.agent, folder).await }).await;
            self.note(name, if_failed, version.clone());
            let (Ok(role), Ok(version)) = (role, version) else { continue };
            let spec = &role.agent;
            if let Some(error) = too_old(spec.kind, &version) {
                self.note(name, Health::Warning, Err(error));
            }
            let mut login_check = spec.kind.profile().login_check;
            // Only a warning, because an agent with a provider of its own needs no login.
            if let Some(check) = &login_check
                && !self.note(name, Health::Warning, patiently(login(spec, check, folder)).await)
            {
                login_check = None;
            }
            if let Some(repo) = confined.filter(|_| AgentKind::BUILT_IN.contains(&spec.kind)) {
                let check = login_check.as_ref().map(|check| &check[..]);
                if let Some(tried) = patiently(start_confined(repo, &role, check)).await.transpose()
                {
                    self.note(name, if_failed, tried);
                }
            }
            // Where that cannot start inside spar's, it is turned off.
            if config.sandbox_mode() != SandboxMode::All
                && let Some(tried) = require_sandbox(spec, folder)
                    .await
                    .map(|works| works.then(|| "its sandbox starts".into()))
                    .transpose()
            {
                self.note(name, if_failed, tried);
            }
        }
    }
}

/// `None` if no sandbox holds agents. `login_check` has passed outside it.
async fn start_confined(
    repo: &Repo,
    role: &RoleAgent,
    login_check: Option<&[&str]>,
) -> Result<Option<String>> {
    let sandbox = repo.sandbox().filter(|it| it.mode() != SandboxMode::Off && it.confines_agents());
    let Some(sandbox) = sandbox else { return Ok(None) };
    let run = async |args, fault: &str| {
        let Some(said) = sandbox.try_agent(repo.launcher(), &role.agent, &role.needs, args).await?
        else {
            return Ok(());
        };
        Err(Error::usage(format!("{fault} inside spar's sandbox ({}): {said}", sandbox.mode()))
            .hint("name the folders that it needs in `state`, and its variables in `env`, under [agents.NAME]"))
    };
    run(&["--version"], "it does not start").await?;
    if let Some(check) = login_check {
        run(check, "it has no login").await?;
    }
    Ok(Some(format!("starts inside spar's sandbox ({})", sandbox.mode())))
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
