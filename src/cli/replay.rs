//! `spar replay`

use super::{Global, find_run, leading::Console, outcome::conclude, output::Exit};
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  spar replay
  spar replay app-1 --live-from gate/diff --critic codex";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest run]
    run: Option<String>,
    /// Call real agents from this step on: the start of its key, or the number of its message
    #[arg(long, value_name = "STEP")]
    live_from: Option<String>,
    /// The agent that writes from there on
    #[arg(long, value_name = "AGENT", requires = "live_from")]
    implementer: Option<String>,
    /// The agent that reviews from there on
    #[arg(long, value_name = "AGENT", requires = "live_from")]
    critic: Option<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    let mut config = global.config(workspace.repo.root())?;
    config.choose_pair(args.implementer, args.critic);
    let job = workspace.replay_job(&row, config, args.live_from.as_deref()).await?;
    let console = Console::gather(global)?;
    let run = workspace.begin(job, console.control()).await?;
    conclude(&console.follow(&workspace, run).await?, global)
}
