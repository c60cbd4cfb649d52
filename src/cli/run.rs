//! `spar run`

use std::{num::NonZeroU64, path::PathBuf};

use spar_mailbox_schemas::Document;

use super::{Global, detach::Detach, leading::Console, outcome::conclude, output::Exit, project};
use crate::{
    api::{NewRun, Workspace},
    error::Result,
    forge::fetch_ticket,
    inputs::{config::Config, word},
    model::{
        gates::Gates, job::JobKind, limits::Dollars, options::Options, outcome::Outcome,
        task::Ticket,
    },
    repo::Repo,
};

const EXAMPLES: &str = "\
Examples:
  spar run ticket.md
  spar run '#123' --pr
  spar run -m 'Reject an empty name in greet()' --gates auto --detach
  spar run -m 'Finish the CSV export' --uncommitted
  spar run ticket.md --implementer codex --critic claude --pause-after plan

The implementer runs commands on this machine as you. docs/reference/agents.md says what each agent may do.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A Markdown or text file, - for stdin, a GitHub issue, or a tracker's key
    #[arg(required_unless_present = "message")]
    ticket: Option<PathBuf>,
    /// The ticket's text, in place of a file
    #[arg(short, long, value_name = "TEXT", conflicts_with = "ticket", allow_hyphen_values = true)]
    message: Option<String>,
    #[command(flatten)]
    gates: GateArgs,
    /// Stop after the spec or plan gate, to read or edit the file and then resume
    #[arg(long, value_name = "GATE", value_parser = word::<Document>)]
    pause_after: Option<Document>,
    /// Start the real processes and send the reviews, but call no agent and make no branch
    #[arg(long, conflicts_with = "pr")]
    dry_run: bool,
    #[command(flatten)]
    pub team: TeamArgs,
}

#[derive(clap::Args)]
pub struct GateArgs {
    /// The gates to pass, or `auto` for a spec and a plan only if the worker asks [default: spec,plan,diff]
    #[arg(long, value_name = "LIST")]
    gates: Vec<Gates>,
}

/// The flags of every command that has teams write code.
#[derive(clap::Args, Default)]
pub struct WorkArgs {
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The agent that writes
    #[arg(long, value_name = "AGENT")]
    pub implementer: Option<String>,
    /// The agent that reviews
    #[arg(long, value_name = "AGENT")]
    pub critic: Option<String>,
    /// Never run the tests; lint and the critic still apply
    #[arg(long)]
    confident: bool,
    /// Start even though the checks fail on the base; they must pass at the end
    #[arg(long)]
    allow_failing_base: bool,
    /// Start even though tests fail on the base; those may go on failing
    #[arg(long)]
    no_new_failures: bool,
    /// Have the critic write acceptance tests first, which no writing agent sees
    #[arg(long)]
    blind_tests: bool,
    /// Undo each hunk of the source in turn, and list those that no test needs
    #[arg(long)]
    mutate: bool,
    /// Permit a change to protected paths, or a leftover, where this glob matches
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Start no further turn once a run has used this many tokens
    #[arg(long, value_name = "N")]
    tokens: Option<NonZeroU64>,
    /// Push the branch and open a draft pull request
    #[arg(long)]
    pub pr: bool,
}

/// The flags of the commands that start one team.
#[derive(clap::Args, Default)]
pub struct TeamArgs {
    #[command(flatten)]
    work: WorkArgs,
    /// Start no further turn once the run has cost this much
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
    /// The OpenSpec change that binds the work, or `none`
    #[arg(long, value_name = "NAME")]
    change: Option<String>,
    /// Start from the files in your checkout, which stays as it is. Your edits are reviewed with the rest
    #[arg(long, conflicts_with = "base")]
    uncommitted: bool,
    /// Start over, even if the ticket has an interrupted run
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    pub detach: Detach,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (repo, config) = project(global).await?;
    let ticket = match &args.ticket {
        Some(name) => match fetch_ticket(&repo, &config, name).await? {
            Some(ticket) => ticket,
            None => Ticket::read("the ticket", name)?,
        },
        None => Ticket {
            folder: Some(".".into()),
            ..Ticket::parse(args.message.as_deref().unwrap_or_default(), None)?
        },
    };
    let options = Options {
        source: args.ticket.and_then(|file| repo.locate(&file)),
        pause_after: args.pause_after,
        ..args.gates.options()
    };
    let kind = if args.dry_run { JobKind::DryRun(ticket) } else { JobKind::Ticket(ticket) };
    conclude(&args.team.lead(repo, config, kind, options, global).await?, global)
}

impl GateArgs {
    /// If the flag is repeated, its lists add up.
    pub fn options(&self) -> Options {
        self.gates.iter().fold(Options::default(), |options, gates| match gates {
            Gates::List(more) if !options.auto => {
                Options { gates: [&options.gates[..], more].concat(), ..options }
            }
            gates => options.with_gates(gates),
        })
    }
}

impl WorkArgs {
    pub fn base(&self) -> &str {
        self.base.as_deref().unwrap_or("HEAD")
    }

    pub fn options(&self, rest: Options) -> Options {
        let Self { confident, allow_failing_base, no_new_failures, mutate, blind_tests, .. } =
            *self;
        Options {
            confident,
            allow_failing_base,
            no_new_failures,
            mutate,
            blind_tests,
            allow: self.allow.clone(),
            tokens: self.tokens,
            ..rest
        }
    }
}

impl TeamArgs {
    /// Starts a team, and follows it to the end.
    pub async fn lead(
        self,
        repo: Repo,
        config: Config,
        kind: JobKind,
        options: Options,
        global: &Global,
    ) -> Result<Outcome> {
        let options =
            Options { cost_usd: self.cost_usd, change: self.change, ..self.work.options(options) };
        let base = self.work.base().into();
        let WorkArgs { implementer, critic, pr, .. } = self.work;
        let pair = [implementer, critic];
        let new = NewRun {
            kind,
            options,
            base,
            pair,
            config: Some(config),
            sandbox: global.sandbox,
            pr,
            fresh: self.fresh,
            uncommitted: self.uncommitted,
        };
        let workspace = Workspace::of(repo).await?;
        let console = Console::gather(global)?;
        let run = workspace.start(new, console.control()).await?;
        console.follow(&workspace, run).await
    }
}
