//! What confines an agent. That its own sandbox cannot start is found out at no cost, since its model would not say so.

use std::{path::Path, time::Duration};

use spar_actors::{
    agents::{AgentKind, AgentSpec},
    process::Ending,
    sandbox::Policy,
};

use crate::{
    error::{Error, Result},
    model::sandbox::SandboxMode,
    repo::{Repo, Worktree, tool},
};

const PATIENCE: Duration = Duration::from_secs(30);

/// Starts the kind of sandbox that agents use on this system.
const OS_SANDBOX: &str = if cfg!(target_os = "macos") {
    "/usr/bin/sandbox-exec|-p|(version 1)(allow default)|true"
} else {
    "bwrap|--ro-bind|/|/|--unshare-net|--unshare-pid|--proc|/proc|true"
};

/// Whether it may run code as the critic. A `command` agent has whatever tools it has.
pub fn can_run_code(spec: &AgentSpec, repo: &Repo) -> bool {
    matches!(repo.sandbox_mode(), SandboxMode::Light | SandboxMode::All)
        || spec.kind == AgentKind::Command
        || spec.reviews_in_own_sandbox()
}

/// Says whether it has one that was seen to work. Any other failure of the check is left to the turn.
pub async fn require_sandbox(spec: &AgentSpec, folder: &Path) -> Result<bool> {
    let Some(args) = check_of(spec) else { return Ok(false) };
    match tokio::time::timeout(PATIENCE, tool(folder, &spec.command[0], &args).attempt()).await {
        Ok(Ok(Ok(_))) => Ok(true),
        Ok(Ok(Err(refusal))) => {
            spec.kind.sandbox_fault(&refusal.stderr).map_or(Ok(false), |fault| {
                Err(Error::failure(fault).hint("put that right, or choose another agent"))
            })
        }
        _ => Ok(false),
    }
}

/// Whether it has one, and that does not start inside spar's.
pub async fn cannot_nest(spec: &AgentSpec, worktree: &Worktree, policy: &Policy) -> Result<bool> {
    let command = match check_of(spec) {
        Some(args) => [&*spec.command[0]].into_iter().chain(args).map(Into::into).collect(),
        None if policy.is_open() && spec.turns_on_sandbox(&policy.home, worktree.path()) => {
            OS_SANDBOX.split('|').map(Into::into).collect()
        }
        None => return Ok(false),
    };
    let policy = policy.clone();
    let ran = tokio::time::timeout(PATIENCE, worktree.run(command, Vec::new(), Some(policy))).await;
    Ok(ran.ok().transpose()?.is_none_or(|(ending, _)| ending != Ending::Exited(0)))
}

/// The arguments with which it starts its sandbox, and ends.
fn check_of(spec: &AgentSpec) -> Option<Vec<&str>> {
    let is_off = spec.args.iter().chain(&spec.command).any(|arg| arg.contains("danger"));
    let check = spec.kind.sandbox_check().filter(|_| !is_off)?;
    // These settings may choose another kind of sandbox.
    let is_setting = |pair: &&[String]| {
        ["-c", "--config", "--enable", "--disable", "-p", "--profile"].contains(&&*pair[0])
    };
    let is_joined = |arg: &&String| {
        ["--config=", "--enable=", "--disable=", "--profile="]
            .iter()
            .any(|start| arg.starts_with(start))
    };
    let settings =
        spec.args.windows(2).filter(is_setting).flatten().chain(spec.args.iter().filter(is_joined));
    let (subcommand, rest) = check.split_at(1);
    let args = spec.command[1..].iter().map(String::as_str).chain(subcommand.iter().copied());
    Some(args.chain(settings.map(String::as_str)).chain(rest.iter().copied()).collect())
}
