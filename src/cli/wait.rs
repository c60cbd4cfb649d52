//! `spar wait`

use std::time::Duration;

use super::{
    Global, find_run_or,
    outcome::conclude,
    output::{Exit, print, print_json},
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

fn span(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or(humantime::parse_duration(text).ok()).ok_or("give a span such as 90s or 10m")
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run_or(args.run.as_deref(), Journal::latest_to_resume).await?;
    // The limit is on the run, and not on reading how it ended.
    let _ = tokio::time::timeout(
        args.timeout.unwrap_or(Duration::MAX),
        workspace.until_leaderless(&row.id),
    )
    .await;
    if args.timeout.is_none() || workspace.lead_of(&row.id)?.is_none() {
        return conclude(&workspace.wait(&row.id).await?, global);
    }
    let run = RunStatus::read(&workspace.journal, workspace.journal.find_run(Some(&row.id))?)?;
    if global.json { print_json(&run) } else { print(&status::table(&[run])) }?;
    Ok(Exit::TimedOut)
}
