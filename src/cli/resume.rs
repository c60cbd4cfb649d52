//! `spar resume`

use std::num::NonZeroU64;

use super::{Global, find_run, leading::Console, outcome::conclude, output::Exit};
use crate::{
    api::{ResumeOptions, Resumed},
    error::Result,
    model::limits::Dollars,
};

const EXAMPLES: &str = "\
Examples:
  spar resume
  spar resume app-1 --answer 'Use the second approach.'
  spar resume app-1 --cost-usd 40
  spar resume app-1 --reload";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest, except finished reviews]
    run: Option<String>,
    /// Guidance for a stuck run, which also gets a fresh set of rounds
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    answer: Option<String>,
    /// A new cap on the cost of the whole run
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
    /// A new cap on the tokens of the whole run
    #[arg(long, value_name = "N")]
    tokens: Option<NonZeroU64>,
    /// Permit a change to protected paths, or a leftover, where this glob matches
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Push the branch and open a draft pull request, if the run began without --pr
    #[arg(long)]
    pr: bool,
    /// Read the configuration again, as after correcting a check. Finished turns are kept
    #[arg(long)]
    reload: bool,
}

pub async fn run(
    Args { run, answer, cost_usd, tokens, allow, pr, reload }: Args,
    global: &Global,
) -> Result<Exit> {
    let (workspace, row) = find_run(run.as_deref()).await?;
    let row =
        if run.is_none() { workspace.journal.latest_to_resume()?.unwrap_or(row) } else { row };
    let console = Console::gather()?;
    let options = ResumeOptions {
        answer,
        cost_usd,
        tokens,
        allow,
        pr,
        reload,
        config: global.config.clone(),
    };
    let outcome = match workspace.resume(&row.id, options, console.control()).await? {
        Resumed::Running(run) => console.follow(&workspace, *run).await?,
        Resumed::Finished(outcome) => *outcome,
    };
    conclude(&outcome, global)
}
