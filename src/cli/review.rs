//! `spar review`

use std::path::PathBuf;

use spar_actors::secrets::redact;

use super::{
    Global,
    leading::Console,
    outcome::{Format, conclude, conclude_review},
    output::{Exit, print, print_json},
    project,
};
use crate::{
    api::Workspace,
    error::{Error, Result},
    forge::{PullRequest, Reference},
    inputs::{specialists, text},
    model::{
        job::{Job, JobKind, Subject},
        limits::Dollars,
        options::Options,
        task::Ticket,
    },
    repo::Target,
    rules::route::route,
    views,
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
    /// A..B, the name of a base for HEAD, or a pull request [default: the default branch]
    #[arg(group = "target")]
    range: Option<String>,
    /// Review what is staged
    #[arg(long, group = "target")]
    staged: bool,
    /// Review all that is not committed, new files too
    #[arg(long, group = "target")]
    uncommitted: bool,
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
    let pull = match args.range.as_deref().and_then(Reference::parse) {
        Some(reference) => Some(PullRequest::fetch(&repo, &reference).await?),
        None if args.post => {
            return Err(Error::usage("--post needs a pull request")
                .hint("name one, as in `spar review '#45' --post`"));
        }
        None => None,
    };
    let target = match pull.as_ref().map(|pull| &pull.range).or(args.range.as_ref()) {
        Some(range) => Target::Range(range),
        None if args.staged => Target::Staged,
        None if args.uncommitted => Target::Uncommitted,
        None => Target::Branch,
    };
    let (base, head) = repo.resolve(&target).await?;
    let files = repo.file_diffs(&base.tree, &head.tree).await?;
    if files.is_empty() {
        return Err(Error::usage("there is no change to review").hint(match target {
            Target::Staged => "nothing is staged",
            Target::Uncommitted => "all is committed; name a range such as HEAD~1..HEAD",
            _ => "name a range such as HEAD~1..HEAD, or pass --staged or --uncommitted",
        }));
    }
    if args.route {
        let route =
            route(&files, &specialists::load(repo.root())?, &config.review.hot_paths, false);
        if global.json { print_json(&route) } else { print(&views::review::route(&route)) }?;
        return Ok(Exit::Success);
    }

    let description = match args.message.or(pull.as_ref().map(|pull| pull.description.clone())) {
        Some(text) => text,
        None => repo.messages(&base, &head).await?,
    };
    let Ticket { title, text, .. } = Ticket::parse(&description, None)
        .or_else(|_| Ticket::parse("A change with no description", None))?;
    let plan = args.plan.map(|file| text::read_file("the plan", &file).map(redact)).transpose()?;
    let kind = JobKind::Review(Subject {
        id: "review".into(),
        title,
        text,
        head,
        plan,
        prove: args.prove,
        by_critic: false,
        keeps_apart: false,
        post_to: pull.filter(|_| args.post).map(|pull| pull.place),
    });
    let options = Options { cost_usd: args.cost_usd, ..Options::for_review() };
    config.roles.reviewer = args.reviewer.or(config.roles.reviewer);
    let job = Job::new(&repo, config, kind, base.into(), options).await?;
    if args.prove && job.checks.test.is_none() {
        return Err(Error::usage("--prove needs a test command, and none was found")
            .hint("set `test` under [checks] in spar.toml"));
    }
    let console = Console::gather()?;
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
