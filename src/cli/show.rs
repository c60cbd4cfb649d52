//! `spar show`

use super::{
    Global, find_run,
    output::{Exit, print, print_json},
    tail,
};
use crate::{
    error::{Error, Result},
    views::{terminal::say, trail::Trail},
};

const EXAMPLES: &str = "\
Examples:
  spar show 12
  spar show 12 app-1 --prompt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The message's number, as `spar tail` prints it
    #[arg(value_parser = clap::value_parser!(i64).range(1..))]
    seq: i64,
    /// A run's id, part of one, or a ticket's id [default: the latest run that has this message]
    run: Option<String>,
    /// The exact prompt of its turn
    #[arg(long, group = "trail")]
    prompt: bool,
    /// All that the agent printed in its turn
    #[arg(long, group = "trail")]
    transcript: bool,
    /// All that its check printed
    #[arg(long, group = "trail")]
    output: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    let seq = args.seq;
    let envelope = workspace.journal.message(args.run.as_ref().map(|_| &*row.id), seq)?;
    let envelope = envelope.ok_or_else(|| match args.run {
        Some(_) => Error::usage(format!("run {} has no message {seq}", row.id)),
        None => Error::usage(format!("no run has a message {seq}")),
    })?;
    if envelope.run != row.id {
        say(&format!("The latest run has no message {seq}, so this is from run {}.", envelope.run));
    }
    let trails = [
        (args.prompt, Trail::Prompt),
        (args.transcript, Trail::Transcript),
        (args.output, Trail::Output),
    ];
    let Some((_, trail)) = trails.into_iter().find(|(wanted, _)| *wanted) else {
        return tail::show(&envelope, false, true, global).map(|_| Exit::Success);
    };
    // The logs have a limit of their own.
    let text = trail.read(&envelope.mail, u64::MAX).ok_or_else(|| {
        Error::usage(format!(
            "message {seq}, a {}, has no {}",
            envelope.mail.message.tag(),
            trail.name()
        ))
        .hint("only a turn that an agent took has a prompt and a transcript, and only a check that ran has output")
    })?;
    if global.json { print_json(&text) } else { print(&text) }?;
    Ok(Exit::Success)
}
