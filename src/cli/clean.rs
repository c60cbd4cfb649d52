//! `spar clean`

use std::io::{IsTerminal, stdin};

use serde_json::json;

use super::{
    Global, here,
    output::{Exit, print, print_json},
};
use crate::{
    api::{Cleanup, Workspace},
    error::Result,
    inputs::text::{counted, headline},
    views::terminal::{Paint, Tone, say, table},
};

const EXAMPLES: &str = "\
Examples:
  spar clean                         list what can go, and ask
  spar clean --yes --older-than 7d

Branches are never deleted, and nor is work that is on no branch.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also remove the mail and transcripts of runs that ended this long ago, such as 7d or 3months
    #[arg(long, value_name = "SPAN", default_value = "30d")]
    older_than: humantime::Duration,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Only list
    #[arg(short = 'n', long, conflicts_with = "yes")]
    dry_run: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, age) = (Workspace::existing(&here()?).await?, *args.older_than);
    let all = match &workspace {
        Some(workspace) => workspace.survey(age).await?,
        None => Vec::new(),
    };
    if !all.is_empty() && !global.json {
        print(
            &table(
                Paint::Stdout,
                ["RUN", "TICKET", "TO REMOVE", "KEPT, BECAUSE"],
                all.iter().map(row).collect(),
            )
            .concat(),
        )?;
    }
    let going: Vec<_> = all.iter().filter(|one| one.worktree.is_some() || one.record).collect();
    let mut cleaned = Vec::new();
    match workspace.filter(|_| !going.is_empty()) {
        None => say("There is nothing to remove."),
        Some(workspace) if args.yes || (!args.dry_run && agrees()) => {
            for one in going {
                cleaned.extend(workspace.tidy(one, age).await?.then_some(&one.run));
            }
            say(&format!("Cleaned up after {}.", counted(cleaned.len(), "run")));
        }
        Some(_) => say("Nothing was removed. `spar clean --yes` removes these."),
    }
    if global.json {
        print_json(&json!({"runs": all, "cleaned": cleaned}))?;
    }
    Ok(Exit::Success)
}

fn row(one: &Cleanup) -> [String; 4] {
    let parts = [one.worktree.as_ref().map(|_| "worktree"), one.record.then_some("record")];
    let going = parts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    [
        (Tone::Plain, &*one.run),
        (Tone::Strong, &headline(&one.ticket, 32)),
        (Tone::Plain, &going),
        (Tone::Doubt, one.kept.unwrap_or_default()),
    ]
    .map(|(tone, text)| Paint::Stdout.text(tone, text))
}

fn agrees() -> bool {
    stdin().is_terminal() && {
        say("\nRemove these? [y/N]");
        stdin()
            .lines()
            .next()
            .and_then(Result::ok)
            .is_some_and(|answer| ["y", "yes"].contains(&&*answer.trim().to_lowercase()))
    }
}
