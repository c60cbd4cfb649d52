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
    let args: Vec<_> =
        spec.command[1..].iter().map(String::as_str).chain(check.iter().copied()).collect();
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
