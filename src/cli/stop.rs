//! `spar stop`

use super::{
    Global, find_run,
    output::{Exit, print, print_json},
};
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  spar stop          the latest run, with the rest of its batch
  spar stop app-1    only that run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest that is running]
    run: Option<String>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    // With no name, a review that has come and gone must not hide the team that is working.
    let live = workspace.journal.live_runs()?.into_iter().next().filter(|_| args.run.is_none());
    let id = &live.unwrap_or(row).id;
    let was_running = workspace.stop(id, args.run.is_some()).await?;
    let state = workspace.journal.find_run(Some(id))?.state;
    match (global.json, was_running) {
        (true, _) => print_json(&serde_json::json!({"run": id, "state": state})),
        (false, true) if args.run.is_none() && workspace.journal.is_in_batch(id)? => {
            print("Stopped the batch. To go on, run its command again.\n")
        }
        (false, true) => print(&format!(
            "Stopped run {id}. Continue it with `spar resume {id}`, or take over with `spar open {id}`.\n"
        )),
        (false, false) => print(&format!("Run {id} is not running: its state is {state}.\n")),
    }?;
    Ok(Exit::Success)
}
