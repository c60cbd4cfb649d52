//! `spar say`

use serde_json::json;

use super::{
    Global, find_run_or,
    leading::Console,
    outcome::conclude,
    output::{Exit, print, print_json},
    resume::GoOnArgs,
};
use crate::{
    api::{Said, SayOptions},
    error::Result,
    inputs::text,
    journal::Journal,
    views::terminal::plain,
};

const EXAMPLES: &str = "\
Examples:
  spar say -m 'Accept a list of names too'
  spar say app-1 --now -m 'Stop: the old API must stay'
  spar say app-1 --detach -m - < remarks.md

A run that is working gets it at its next turn. One that has ended goes on, on the same branch.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest that has a branch]
    run: Option<String>,
    /// What to say, or - to read that from stdin
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    /// Interrupt the turn that is under way. Its edits are kept
    #[arg(long)]
    now: bool,
    /// Have a paused run pause again, once its spec or plan is revised
    #[arg(long)]
    pause: bool,
    #[command(flatten)]
    pub go_on: GoOnArgs,
}

pub async fn run(Args { run, message, now, pause, go_on }: Args, global: &Global) -> Result<Exit> {
    let message =
        if message == "-" { text::read("the remark on stdin", std::io::stdin())? } else { message };
    let (workspace, row) = find_run_or(run.as_deref(), Journal::latest_with_branch).await?;
    let console = Console::gather(global)?;
    let options = SayOptions { now, pause, resume: go_on.options(global) };
    match workspace.say(&row.id, &message, options, console.control()).await? {
        Said::Resumed(resumed) => {
            return conclude(&console.follow_resumed(&workspace, resumed).await?, global);
        }
        Said::Journaled if global.json => print_json(
            &json!({"run": row.id, "state": workspace.journal.find_run(Some(&row.id))?.state}),
        ),
        Said::Journaled => {
            let when = if now {
                "Any turn that is under way is interrupted for it"
            } else {
                "Its next turn gets it"
            };
            print(&plain(&format!("Told run {} ({}). {when}.\n", row.id, row.ticket)))
        }
    }?;
    Ok(Exit::Success)
}
