//! `spar land`

use super::{
    Global, find_run_or,
    leading::Console,
    outcome::conclude,
    output::{Exit, print},
};
use crate::{
    api::LandOptions,
    error::Result,
    journal::Journal,
    views::{summary, terminal::say},
};

const EXAMPLES: &str = "\
Examples:
  spar land
  spar land app-1 --squash

If that branch has moved, the merged tree is checked first, and the team gets any conflict or failure.
Nothing is pushed, and your uncommitted work is left as it is, but for the edits that --uncommitted took.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest that has a branch]
    run: Option<String>,
    /// Make one commit of the work
    #[arg(long)]
    squash: bool,
    /// The branch that gets the work [default: the one that the run started from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
}

pub async fn run(Args { run, squash, into }: Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run_or(run.as_deref(), Journal::latest_with_branch).await?;
    let console = Console::gather(global)?;
    let options =
        LandOptions { squash, into, config: global.config.clone(), sandbox: global.sandbox };
    let earlier = workspace.journal.landed(&row.id)?.map(|landed| landed.commit);
    let follow = async |run| console.follow(&workspace, run).await;
    let outcome = workspace.land_with(&row.id, &options, console.control(), follow).await?;
    if outcome.landed.is_some() && outcome.result == crate::State::Success && !global.json {
        if outcome.landed.as_ref().map(|landed| &landed.commit) == earlier.as_ref() {
            say("It had landed already, so nothing was changed.");
        }
        return print(&summary::landed(&outcome)).map(|_| Exit::Success);
    }
    let exit = conclude(&outcome, global)?;
    if exit != Exit::Success {
        say(&format!(
            "\nNothing was landed. When the run has succeeded, `spar land {}` again.",
            row.id
        ));
    }
    Ok(exit)
}
