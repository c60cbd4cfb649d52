//! `spar verify`

use super::{
    Global,
    change::{Change, ChangeArgs},
    leading::Console,
    outcome::{Format, conclude},
    output::{Exit, print, print_json},
    project,
};
use crate::{
    api::Workspace,
    error::Result,
    model::{job::Job, options::Options},
    views,
};

const EXAMPLES: &str = "\
Examples:
  spar verify                      this branch against the default branch
  spar verify HEAD~1 --mutate
  spar verify '#45' --format markdown
  spar verify --format sarif > verify.sarif

It runs the change's own code, in the sandbox. It exits 1 if a check fails, the bar is lowered or a
leftover is found.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
    /// Undo each hunk of the source in turn, and list those that no test needs
    #[arg(long)]
    mutate: bool,
    /// Let tests that fail on the base go on failing
    #[arg(long)]
    no_new_failures: bool,
    /// List lost tests, but pass all the same
    #[arg(long)]
    allow_lost: bool,
    /// Permit a leftover, or an objection other than a lost test, where this glob matches
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// How to print the evidence
    #[arg(long, default_value = "terminal", conflicts_with = "json", ignore_case = true)]
    format: Format,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (repo, mut config) = project(global).await?;
    let Args { change, mutate, no_new_failures, allow_lost, allow, format } = args;
    let change = change.resolve(&repo, &mut config, "verify").await?;
    let ticket = change.describe(&repo, None).await?;
    let Change { base, head, files, .. } = change;
    let options = Options { mutate, no_new_failures, allow_lost, allow, ..Options::for_review() };
    let job = Job::to_verify(&repo, config, (base, head), ticket, options).await?;
    let console = Console::gather(global)?;
    let workspace = Workspace::of(repo).await?;
    let run = workspace.begin(job, console.control()).await?;
    let outcome = console.follow(&workspace, run).await?;
    match format {
        Format::Terminal => return conclude(&outcome, global),
        Format::Markdown => print(&views::verify::markdown(&outcome)),
        Format::Sarif => print_json(&views::verify::sarif(&outcome, &files)),
    }?;
    Ok(outcome.result.into())
}
