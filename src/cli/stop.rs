//! `spar stop`

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use tokio::time::{Instant, sleep};

use super::{
    Global, find_run,
    output::{Exit, print, print_json},
};
use crate::error::{Context, Error, Result};

/// Several times what a lead needs to stop its agents and tidy up.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest that is running]
    run: Option<String>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    // With no name, a review that has come and gone must not hide the team that is working.
    let live = workspace.journal.live_runs()?.into_iter().next().filter(|_| args.run.is_none());
    let id = &live.unwrap_or(row).id;
    let lead = workspace.lead_of(id)?;
    if let Some(lead) = lead {
        // A lead in another container has no id here, and 0 would mean our own process group.
        if lead.as_raw() <= 0 {
            return Err(Error::usage(format!(
                "the lead of run {id} is out of this machine's reach"
            )));
        }
        kill(lead, Signal::SIGTERM).cannot(format_args!("signal the lead, pid {lead}"))?;
        // It may be suspended, or gone already.
        let _ = kill(lead, Signal::SIGCONT);
        let deadline = Instant::now() + PATIENCE;
        while workspace.lead_of(id)? == Some(lead) {
            if Instant::now() > deadline {
                return Err(Error::failure(format!("the lead of run {id} has not stopped"))
                    .hint(format!("`kill -9 {lead}` is safe: the run can still be resumed")));
            }
            sleep(Duration::from_millis(20)).await;
        }
        workspace.sweep().await?;
    }
    let state = workspace.journal.find_run(Some(id))?.state;
    match (global.json, lead) {
        (true, _) => print_json(&serde_json::json!({"run": id, "state": state})),
        (false, Some(_)) => {
            print(&format!("Stopped run {id}. Continue it with `spar resume {id}`.\n"))
        }
        (false, None) => print(&format!("Run {id} is not running: its state is {state}.\n")),
    }?;
    Ok(Exit::Success)
}
