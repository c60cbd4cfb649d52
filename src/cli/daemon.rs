//! `spar daemon`

use super::{
    Global,
    many::{BatchConsole, Teams},
    output::{Exit, print_json, report},
    project,
    run::{GateArgs, WorkArgs},
};
use crate::{
    api::Workspace,
    daemon::{self, News, Settings},
    doctor,
    error::Result,
    model::{limits::Dollars, roles::Roles},
    views::terminal::{plain, say},
};

const EXAMPLES: &str = "\
Examples:
  spar daemon --label ready
  spar daemon --label ready --gates auto --cost-usd 20 --once

It never merges, and never forces a push. Its sandbox is `all`, unless it is turned off or --sandbox names another. See docs/guides/github.md.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("pr", |arg| arg.hide(true)))]
#[command(mut_arg("base", |arg| arg.value_name("BRANCH").help("The remote's branch that the work is for [default: its default branch]")))]
pub struct Args {
    /// Take the open issues that have this label; if repeated, all of them
    #[arg(long = "label", value_name = "NAME", required = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    labels: Vec<String>,
    /// Do all that is due, and exit
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    teams: Teams,
    /// Start no further turn once the last 24 hours have cost this much [default: 50]
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
    #[command(flatten)]
    gates: GateArgs,
    #[command(flatten)]
    work: WorkArgs,
}

pub async fn run(
    Args { labels, once, teams, cost_usd, gates, work }: Args,
    global: &Global,
) -> Result<Exit> {
    let (repo, mut config) = project(global).await?;
    config.choose_pair(work.implementer.clone(), work.critic.clone());
    config.daemon.cost_usd = cost_usd.unwrap_or(config.daemon.cost_usd);
    config.expect_strangers();
    let mode = config.sandbox_mode();
    let options = work.options(gates.options());
    // A daemon that can run no issue must claim none.
    let roles = Roles::choose(&config)?;
    options.clone().or_gates(config.gates.as_ref()).check(&config)?;
    config.check_files(repo.root())?;
    repo.require_committer(&repo.base("HEAD").await?.commit).await?;
    doctor::sandbox(&repo, &config).await?;

    let workspace = Workspace::of(repo).await?;
    let teams = teams.count(&config.limits);
    let powers = roles.powers(mode).join(".\n");
    say(&plain(&format!(
        "Taking issues labelled {}, {teams} at a time. The sandbox is {mode}: {powers}.\n",
        labels.join(" and ")
    )));
    let console = BatchConsole::gather(None, teams, None)?;
    // Whoever reads these lines may be gone, and that is no reason to stop.
    let tell = |news: News| match news {
        News::Waiting(issue) => say(&plain(&format!("#{}: spar {}", issue.number, issue.waiting))),
        News::Ended(outcome) if global.json => _ = print_json(outcome),
        News::Ended(outcome) => say(&crate::views::summary::in_a_line(outcome)),
        News::Trouble(error) => _ = report(error),
    };
    console.progress.finish();
    let base = Some(work.base().to_owned()).filter(|base| base != "HEAD");
    daemon::serve(
        &workspace,
        &config,
        &Settings { labels, base, options, once },
        &console.scheduler,
        &tell,
    )
    .await?;
    Ok(if console.cancel.is_cancelled() { Exit::Interrupted } else { Exit::Success })
}
