//! The command line. Each command has a file that parses, calls and prints.

mod batch;
mod build;
mod calibrate;
mod change;
mod clean;
mod completions;
mod daemon;
mod demo;
mod detach;
mod doctor;
mod help;
mod hook;
mod init;
mod land;
mod leading;
mod many;
mod open;
mod outcome;
mod output;
#[cfg(test)]
mod reference;
mod replay;
mod report;
mod resume;
mod review;
mod run;
mod say;
mod schema;
mod serve;
mod show;
mod signals;
mod status;
mod stop;
mod summary;
mod tail;
mod validate;
mod verify;
mod wait;
mod watch;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use spar_actors::mesh;
use tracing_subscriber::{filter::Targets, prelude::*};

use self::output::Exit;
use crate::{
    api::{Workspace, run_helper},
    error::{Context, Result},
    inputs::config::Config,
    journal::{
        Journal,
        runs::{RunRow, no_runs},
    },
    model::sandbox::SandboxChoice,
    repo::Repo,
};

/// A filter for diagnostics, such as `debug` or `spar_actors=trace`.
const LOG_FILTER: &str = "SPAR_LOG";

/// Takes a ticket to a reviewed git branch, with an implementer and an adversarial critic.
#[derive(Parser)]
#[command(
    name = "spar",
    version,
    after_help = "New here? Try `spar demo`: it needs no agent, key or network.\n`spar COMMAND --help` shows a command's flags, with examples."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Print only JSON on stdout
    #[arg(long, global = true)]
    json: bool,
    /// Read this file instead of spar.toml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to confine agents and checks, whatever spar.toml says
    #[arg(long, global = true, value_name = "MODE", ignore_case = true)]
    sandbox: Option<SandboxChoice>,
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "FOLDER")]
    folder: Option<PathBuf>,
    /// Print diagnostics on stderr; twice for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Set in the process that --detach starts
    #[arg(long, hide = true)]
    in_background: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Take one ticket to a reviewed branch
    Run(run::Args),
    /// Carry out a plan that you already have
    Build(build::Args),
    /// Have a panel review a range of commits, or uncommitted changes
    Review(review::Args),
    /// Check a branch for failing, lost or rewritten tests, with no agent
    Verify(verify::Args),
    /// Verify a chat's changes when its agent wants to stop
    Hook(hook::Args),
    /// Run many tickets, with one pair of agents or several
    Batch(batch::Args),
    /// Merge the outcomes of batches or shards, and compare the pairs
    Summary(summary::Args),
    /// Take a batch's runs from a shared queue
    Serve(serve::Args),
    /// Turn labelled issues into pull requests, and keep those green
    Daemon(daemon::Args),
    /// Score critics on changes whose defects are known
    Calibrate(calibrate::Args),
    /// Give a run a remark, an answer or one more wish, in any state
    Say(say::Args),
    /// Wait for a run to end, then print and exit as it did
    Wait(wait::Args),
    /// Open a shell in a run's work, to try it or to take over
    Open(open::Args),
    /// Merge a run's approved work into the branch that it started from
    Land(land::Args),
    /// Continue an interrupted, stuck or failed run
    Resume(resume::Args),
    /// Stop a run so that it can be resumed
    Stop(stop::Args),
    /// List the runs, newest first, or show where one stands
    Status(status::Args),
    /// Show a run's mail
    Tail(tail::Args),
    /// Show one message, or the prompt or output behind it
    Show(show::Args),
    /// Watch the teams full screen, and talk to them
    #[command(after_help = "Examples:\n  spar watch")]
    Watch,
    /// Write a run up as Markdown, a Mermaid diagram or a page
    Report(report::Args),
    /// Repeat a run from its recorded replies, on a new branch
    Replay(replay::Args),
    /// Print the JSON Schema of a message, or of spar.toml
    Schema(schema::Args),
    /// Check a message on stdin
    Validate(validate::Args),
    /// Run the real pipeline on a sample project, with scripted replies
    #[command(after_help = "Examples:\n  spar demo")]
    Demo,
    /// Write a spar.toml for this project, or install the hook or the skill
    Init(init::Args),
    /// Try the agents and checks, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Free the worktrees of finished runs, and the records of old ones
    Clean(clean::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// The `spar` program.
pub fn main() -> ExitCode {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start");
    let result = runtime.and_then(|runtime| runtime.block_on(start()));
    result.unwrap_or_else(|error| output::report(&error)).into()
}

/// spar's own processes are told apart before the parser is built, to keep them small and quick.
async fn start() -> Result<Exit> {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == mesh::SUBCOMMAND) {
        start_diagnostics(args.count() as u8);
    }
    if let Some(served) = run_helper().await {
        return served.map(|()| Exit::Success);
    }
    let matches = help::grouped(Cli::command()).get_matches();
    let Cli { command, global } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    start_diagnostics(global.verbose);
    if command.detaches() && !global.in_background {
        return detach::start().await;
    }
    Box::pin(dispatch(command, &global)).await
}

impl Command {
    fn detaches(&self) -> bool {
        match self {
            Self::Run(run::Args { team, .. }) | Self::Build(build::Args { team, .. }) => {
                team.detach.detach
            }
            Self::Say(say::Args { go_on, .. }) | Self::Resume(resume::Args { go_on, .. }) => {
                go_on.detach.detach
            }
            _ => false,
        }
    }
}

async fn dispatch(command: Command, global: &Global) -> Result<Exit> {
    if let Some(folder) = &global.folder {
        std::env::set_current_dir(folder).map_err(|error| {
            crate::error::Error::usage(format!("cannot enter {}: {error}", folder.display()))
        })?;
    }
    match command {
        Command::Run(args) => Box::pin(run::run(args, global)).await,
        Command::Build(args) => Box::pin(build::run(args, global)).await,
        Command::Review(args) => Box::pin(review::run(args, global)).await,
        Command::Verify(args) => Box::pin(verify::run(args, global)).await,
        Command::Hook(args) => Box::pin(hook::run(&args, global)).await,
        Command::Batch(args) => Box::pin(batch::run(args, global)).await,
        Command::Summary(args) => summary::run(&args, global),
        Command::Serve(args) => Box::pin(serve::run(args, global)).await,
        Command::Daemon(args) => Box::pin(daemon::run(args, global)).await,
        Command::Calibrate(args) => Box::pin(calibrate::run(args, global)).await,
        Command::Say(args) => Box::pin(say::run(args, global)).await,
        Command::Wait(args) => wait::run(&args, global).await,
        Command::Open(args) => Box::pin(open::run(args, global)).await,
        Command::Land(args) => Box::pin(land::run(args, global)).await,
        Command::Resume(args) => Box::pin(resume::run(args, global)).await,
        Command::Stop(args) => stop::run(&args, global).await,
        Command::Status(args) => status::run(&args, global).await,
        Command::Tail(args) => tail::run(&args, global).await,
        Command::Show(args) => show::run(&args, global).await,
        Command::Watch => watch::run(global).await,
        Command::Report(args) => report::run(&args, global).await,
        Command::Replay(args) => Box::pin(replay::run(args, global)).await,
        Command::Schema(args) => schema::run(&args),
        Command::Validate(args) => validate::run(&args, global),
        Command::Demo => Box::pin(demo::run(global)).await,
        Command::Init(args) => init::run(&args, global).await,
        Command::Doctor(args) => Box::pin(doctor::run(&args, global)).await,
        Command::Clean(args) => clean::run(&args, global).await,
        Command::Completions(args) => completions::run(&args),
    }
}

fn start_diagnostics(verbose: u8) {
    let level = [None, Some("spar=debug"), Some("spar=trace")][usize::from(verbose.min(2))];
    let Some(filter) = level.map(String::from).or_else(|| std::env::var(LOG_FILTER).ok()) else {
        return;
    };
    // Actors inherit the variable, and get the flag.
    mesh::ACTOR_ARGS.get_or_init(|| vec!["-v".into(); verbose.into()]);
    let layer =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry()
        .with(layer)
        .with(filter.parse::<Targets>().unwrap_or_default())
        .init();
}

/// A length of time on the command line.
fn span(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or(humantime::parse_duration(text).ok()).ok_or("give a span such as 90s or 10m")
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().cannot("find the current folder")
}

impl Global {
    fn config(&self, root: &Path) -> Result<Config> {
        Ok(Config { sandbox_flag: self.sandbox, ..Config::load(root, self.config.as_deref())? })
    }
}

/// The repository that we are in, and its configuration.
async fn project(global: &Global) -> Result<(Repo, Config)> {
    let repo = Repo::discover(&here()?).await?;
    let config = global.config(repo.root())?;
    // Before any ticket is read. A file that is missing is reported by what needs it.
    let _ = repo.learn_secrets(&config.paths.copy);
    Ok((repo, config))
}

/// For commands that also work outside a repository.
async fn project_root() -> Result<PathBuf> {
    let folder = here()?;
    Ok(Repo::discover(&folder).await.map_or(folder, |repo| repo.root().into()))
}

/// The run that the user named, or the latest.
async fn find_run(name: Option<&str>) -> Result<(Workspace, RunRow)> {
    let workspace = Workspace::existing(&here()?).await?.ok_or_else(no_runs)?;
    let row = workspace.journal.find_run(name)?;
    Ok((workspace, row))
}

/// Finds a run. With no name, it is the one that `latest` finds, if it finds any.
async fn find_run_or(
    name: Option<&str>,
    latest: fn(&Journal) -> Result<Option<RunRow>>,
) -> Result<(Workspace, RunRow)> {
    let (workspace, row) = find_run(name).await?;
    let row = if name.is_none() { latest(&workspace.journal)?.unwrap_or(row) } else { row };
    Ok((workspace, row))
}
