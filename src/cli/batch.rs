//! `spar batch`

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{
    Global, here,
    many::{BatchConsole, Teams},
    output::{Exit, print, print_json, require_writable, save},
    project,
    run::{GateArgs, WorkArgs},
    summary::Files,
};
use crate::{
    batch::{
        Batch, Ended, Settings,
        scoreboard::{
            Score, Scoreboard,
            format::{self, Format},
        },
        shard::Shard,
    },
    error::{Error, Result},
    forge::{self, fetch_ticket},
    inputs::{
        batch::{Backlog, Pair, TicketEntry},
        text::counted,
        ticket::slug,
    },
    model::limits::Dollars,
    queue::Address,
    views::terminal::{Paint, plain, say},
};

const EXAMPLES: &str = "\
Examples:
  spar batch tickets/ --teams 4 --cost-usd 50
  spar batch --label ready --pr
  spar batch batch.toml --summary pairs.html --summary junit.xml
  spar batch tickets/ --shard 2/4 --json > shard-2.jsonl
  spar batch tickets/ --queue nats://queue.example:4222/app

To resume a batch, run the same command again.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Tickets, folders of them, a batch file (.toml), JSON Lines (.jsonl), or - for JSON Lines on stdin
    #[arg(value_name = "INPUT", required_unless_present_any = ["labels", "search"])]
    inputs: Vec<PathBuf>,
    /// Take the open GitHub issues that have this label; if repeated, all of them
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// Take the GitHub issues that this search finds
    #[arg(long, value_name = "QUERY", conflicts_with = "labels", allow_hyphen_values = true)]
    search: Option<String>,
    #[command(flatten)]
    teams: Teams,
    /// How often each pair takes each ticket [default: the batch file's, or 1]
    #[arg(long, value_name = "N")]
    trials: Option<NonZeroU32>,
    /// Run only the Kth of N equal shares
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Have the machines that serve this NATS queue do the runs, each with its own --teams
    #[arg(long, value_name = "URL", conflicts_with = "pr")]
    queue: Option<String>,
    /// Start no further turn once the whole batch has cost this much
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
    /// Run everything again, even what an earlier batch finished
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    summaries: Files,
    /// Write the patches as SWE-bench predictions
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    /// The folder that has SWE-bench's repositories, each as owner__name [default: use this repository]
    #[arg(long, value_name = "FOLDER")]
    clones: Option<PathBuf>,
    #[command(flatten)]
    gates: GateArgs,
    #[command(flatten)]
    work: WorkArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let address = args.queue.as_deref().map(Address::parse).transpose()?;
    if address.is_some() && global.sandbox.is_some() {
        return Err(Error::usage("a queue's machines choose their own sandbox")
            .hint("give --sandbox to `spar serve`"));
    }
    require_outputs(&args)?;
    let backlog = gather(&args, global).await?;

    let settings = Settings {
        repo: here()?,
        base: args.work.base().into(),
        config_file: global.config.clone(),
        sandbox: global.sandbox,
        pair: Pair::of(args.work.implementer.clone(), args.work.critic.clone()),
        trials: args.trials,
        shard: args.shard,
        options: args.work.options(args.gates.options()),
        is_remote: address.is_some(),
        pr: args.work.pr,
        fresh: args.fresh,
    };
    let batch = Batch::plan(backlog, &settings).await?;
    let teams = args.teams.count(batch.limits());
    let how = address
        .as_ref()
        .map_or(format!("{teams} at a time"), |address| format!("through {address}"));
    say(&plain(&format!("{}, {how}.{}\n", counted(batch.size(), "run"), batch.powers())));

    let console = BatchConsole::gather(Some(batch.size()), teams, args.cost_usd)?;
    let mut board = Scoreboard::default();
    let mut earlier = 0;
    let mut printed = Ok(());
    let ended = |Ended { outcome, is_earlier }| {
        earlier += usize::from(is_earlier);
        board.add(Score::from(&outcome));
        // A full disk under stdout is no reason to stop the teams.
        printed =
            printed.clone().and(console.announce(&outcome, is_earlier, batch.is_matrix, global));
    };
    let led = match &address {
        Some(address) => {
            batch.dispatch(address, &console.scheduler.quota, &console.cancel, ended).await
        }
        None => batch.lead(&console.scheduler, ended).await,
    };
    console.progress.finish();
    led.and(printed)?;
    // So that no summary, here or of merged shards, takes part of a batch for the whole.
    for outcome in batch.unstarted() {
        if !board.has(&outcome) {
            board.add(Score::from(&outcome));
            if global.json {
                print_json(&outcome)?;
            }
        }
    }

    if board.scores().next().is_some() {
        show_scores(&board, global)?;
    }
    args.summaries.save(&board)?;
    if let Some(file) = &args.predictions {
        save_predictions(file, &batch, &board).await?;
    }
    if earlier > 0 {
        say(&format!(
            "{} had finished earlier; --fresh runs everything again.",
            counted(earlier, "run")
        ));
    }
    let open = batch.size() - board.scores().filter(|score| score.result.is_final()).count();
    if open > 0 {
        console.say_how_to_go_on(open, "run", if args.fresh { " without --fresh" } else { "" });
    }
    Ok(match board.scores().filter(|score| score.is_good()).count() {
        good if good == batch.size() => Exit::Success,
        _ if console.cancel.is_cancelled() => Exit::Interrupted,
        _ => Exit::No,
    })
}

/// Each file that the batch is to write must be writable, and none of its inputs.
fn require_outputs(args: &Args) -> Result<()> {
    for file in args.summaries.check()?.iter().chain(&args.predictions) {
        if args.inputs.iter().any(|input| {
            file.canonicalize().is_ok_and(|file| input.canonicalize().ok() == Some(file))
        }) {
            return Err(Error::usage(format!(
                "{} is an input, and would be overwritten",
                file.display()
            )));
        }
        require_writable(file)?;
    }
    Ok(())
}

/// With `--json`, stdout has only the outcomes.
fn show_scores(board: &Scoreboard, global: &Global) -> Result<()> {
    if global.json {
        say(&format!("\n{}", format::render(board, Format::Table, Paint::Stderr)?.trim_end()));
    } else {
        print(&format!("\n{}", format::render(board, Format::Table, Paint::Stdout)?))?;
    }
    Ok(())
}

async fn gather(args: &Args, global: &Global) -> Result<Backlog> {
    let mut backlog = Backlog::default();
    // A batch whose tickets all name their repositories can be run from anywhere.
    let project = project(global).await;
    for input in &args.inputs {
        let fetched = match &project {
            Ok((repo, config)) => fetch_ticket(repo, config, input).await.transpose(),
            Err(_) => None,
        };
        match fetched {
            Some(ticket) => {
                backlog.add(ticket.map(|ticket| TicketEntry::tracked(ticket, input.display())));
            }
            None => backlog.read(input, args.clones.as_deref()),
        }
    }
    if args.search.is_some() || !args.labels.is_empty() {
        let (repo, config) = project?;
        let forge = forge::of(&repo, &config).await?;
        let issues = match &args.search {
            Some(words) => forge.search(words).await?,
            None => forge.labelled(&args.labels).await?,
        };
        let tickets = forge::tickets(&repo, &config, issues).await?;
        backlog
            .items
            .extend(tickets.into_iter().map(|ticket| TicketEntry::tracked(ticket, "the forge")));
    }
    Ok(backlog)
}

/// SWE-bench takes one patch for each ticket, so a matrix gets a file for each pair and trial.
async fn save_predictions(file: &Path, batch: &Batch, board: &Scoreboard) -> Result<()> {
    let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for score in board.scores() {
        sets.entry((&score.pair, score.trial)).or_default().push(score);
    }
    for ((pair, trial), scores) in sets {
        let mut lines = String::new();
        for score in scores.into_iter().filter(|score| score.has_ended()) {
            let patch = match &score.change {
                Some((base, tree)) => batch.patch(&score.ticket, base, tree).await?,
                None => String::new(),
            };
            let name = format!("spar-{}", slug(pair));
            lines += &format!(
                "{}\n",
                json!({"instance_id": score.ticket, "model_name_or_path": name, "model_patch": patch})
            );
        }
        let own = file.with_extension(format!("{}-t{trial}.jsonl", slug(pair)));
        save(if batch.is_matrix { &own } else { file }, &lines)?;
    }
    Ok(())
}
