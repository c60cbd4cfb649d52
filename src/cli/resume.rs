//! `spar resume`

use std::num::NonZeroU64;

use super::{
    Global, detach::Detach, find_run_or, leading::Console, outcome::conclude, output::Exit,
};
use crate::{api::ResumeOptions, error::Result, journal::Journal, model::limits::Dollars};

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
    /// Push the branch and open a draft pull request, if the run began without --pr
    #[arg(long)]
    pr: bool,
    /// Read the configuration again, as after correcting a check. Finished turns are kept
    #[arg(long)]
    reload: bool,
    #[command(flatten)]
    pub go_on: GoOnArgs,
}

/// The flags of the commands that have an ended run go on.
#[derive(clap::Args)]
pub struct GoOnArgs {
    /// A new cap on the cost of the whole run
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
    /// A new cap on the tokens of the whole run
    #[arg(long, value_name = "N")]
    tokens: Option<NonZeroU64>,
    /// Permit a change to protected paths, or a leftover, where this glob matches
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    #[command(flatten)]
    pub detach: Detach,
}

impl GoOnArgs {
    pub fn options(self, global: &Global) -> ResumeOptions {
        let Self { cost_usd, tokens, allow, .. } = self;
        ResumeOptions {
            cost_usd,
            tokens,
            allow,
            config: global.config.clone(),
            sandbox: global.sandbox,
            ..ResumeOptions::default()
        }
    }
}

pub async fn run(Args { run, answer, pr, reload, go_on }: Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run_or(run.as_deref(), Journal::latest_to_resume).await?;
    let console = Console::gather(global)?;
    let options = ResumeOptions { answer, pr, reload, ..go_on.options(global) };
    let resumed = workspace.resume(&row.id, options, console.control()).await?;
    conclude(&console.follow_resumed(&workspace, resumed).await?, global)
}
