//! `spar wait`

use std::time::Duration;

use super::{
    Global, find_run_or,
    outcome::conclude,
    output::{Exit, print, print_json},
    span,
};
use crate::{
    error::Result,
    journal::Journal,
    views::{status, status::RunStatus},
};

const EXAMPLES: &str = "\
Examples:
  spar wait
  spar wait app-1 --timeout 10m --json

If the time runs out, it prints where the run stands and exits 124. The run goes on, as it does after Ctrl-C.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest, except finished reviews]
    run: Option<String>,
    /// How long to wait at most, such as 10m, or a number of seconds
    #[arg(long, value_name = "SPAN", value_parser = span)]
    timeout: Option<Duration>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run_or(args.run.as_deref(), Journal::latest_to_resume).await?;
    // The limit is on the run, and not on reading how it ended.
    let has_ended = tokio::time::timeout(
        args.timeout.unwrap_or(Duration::MAX),
        workspace.until_leaderless(&row.id),
    )
    .await
    .is_ok();
    if has_ended {
        return conclude(&workspace.wait(&row.id).await?, global);
    }
    let run = RunStatus::read(&workspace.journal, workspace.journal.find_run(Some(&row.id))?)?;
    if global.json { print_json(&run) } else { print(&status::table(&[run])) }?;
    Ok(Exit::TimedOut)
}
