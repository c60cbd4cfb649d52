//! `spar review`

use std::path::PathBuf;

use spar_actors::secrets::redact;

use super::{
    Global,
    change::{Change, ChangeArgs},
    leading::Console,
    outcome::{Format, conclude, conclude_review},
    output::{Exit, print, print_json},
    project,
};
use crate::{
    api::Workspace,
    error::{Error, Result},
    inputs::{specialists, text},
    model::{
        job::{Job, JobKind, Subject},
        limits::Dollars,
        options::Options,
    },
    views,
    workflows::panel::route::route,
};

const EXAMPLES: &str = "\
Examples:
  spar review                      this branch against the default branch
  spar review --staged
  spar review '#45' --post         a pull request, which gets a comment
  spar review v1.2..HEAD --prove
  spar review --format sarif > review.sarif";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
    /// Post the report on the pull request
    #[arg(long, conflicts_with = "route")]
    post: bool,
    /// Print who would review what, and call no agent
    #[arg(long)]
    route: bool,
    /// Run the tests that reviewers attach to their findings; that is their code, run as you
    #[arg(long)]
    prove: bool,
    /// What the change is for [default: its commit messages]
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The plan that the change was made from
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The agent that reviews
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// Start no further turn once the review has cost this much
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
    /// How to print the review
    #[arg(long, default_value = "terminal", conflicts_with = "json", ignore_case = true)]
    format: Format,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (repo, mut config) = project(global).await?;
    if args.post && args.change.pull_request().is_none() {
        return Err(Error::usage("--post needs a pull request")
            .hint("name one, as in `spar review '#45' --post`"));
    }
    let change = args.change.resolve(&repo, &mut config, "review").await?;
    if args.route {
        let route =
            route(&change.files, &specialists::load(repo.root())?, &config.review.hot_paths, false);
        if global.json { print_json(&route) } else { print(&views::review::route(&route)) }?;
        return Ok(Exit::Success);
    }

    let ticket = change.describe(&repo, args.message).await?;
    let Change { base, head, pull, .. } = change;
    let plan = args.plan.map(|file| text::read_file("the plan", &file).map(redact)).transpose()?;
    let kind = JobKind::Review(Subject {
        plan,
        prove: args.prove,
        post_to: pull.filter(|_| args.post).map(|pull| pull.place),
        ..Subject::new("review", ticket, head)
    });
    let options = Options { cost_usd: args.cost_usd, ..Options::for_review() };
    config.roles.reviewer = args.reviewer.or(config.roles.reviewer);
    let job = Job::new(&repo, config, kind, base.into(), options).await?;
    if args.prove && job.checks.test.is_none() {
        return Err(Error::usage("--prove needs a test command, and none was found")
            .hint("set `test` under [checks] in spar.toml"));
    }
    let console = Console::gather(global)?;
    let workspace = Workspace::of(repo).await?;
    let run = workspace.begin(job, console.control()).await?;
    let outcome = console.follow(&workspace, run).await?;
    let Some(review) = &outcome.review else {
        if matches!(args.format, Format::Terminal) {
            return conclude(&outcome, global);
        }
        // Stdout is for the format that was asked for.
        views::terminal::say(&views::summary::summary(&outcome));
        return Ok(outcome.result.into());
    };
    conclude_review(review, &outcome, args.format, global)
}
