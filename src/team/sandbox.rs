//! Finding out, at no cost, that an agent's own sandbox cannot start. Its model would not say so.

use std::{path::Path, time::Duration};

use spar_actors::agents::AgentSpec;

use crate::{
    error::{Error, Result},
    repo::tool,
};

const PATIENCE: Duration = Duration::from_secs(30);

/// Says whether it has one that was seen to work. Any other failure of the check is left to the turn.
pub async fn require_sandbox(spec: &AgentSpec, folder: &Path) -> Result<bool> {
    let is_off = spec.args.iter().chain(&spec.command).any(|arg| arg.contains("danger"));
    let Some(check) = spec.kind.sandbox_check().filter(|_| !is_off) else { return Ok(false) };
    // These may choose another kind of sandbox.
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
    let args: Vec<_> =
        args.chain(settings.map(String::as_str)).chain(rest.iter().copied()).collect();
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
