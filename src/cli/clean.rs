//! `spar clean`

use std::io::{IsTerminal, stdin};

use indicatif::HumanBytes;
use serde_json::json;

use super::{
    Global, here,
    output::{Exit, print, print_json},
};
use crate::{
    api::Workspace,
    clean::{Cleaner, Cleanup, PoolEntry},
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
    let workspace = Workspace::existing(&here()?).await?;
    let age = *args.older_than;
    let (all, pool) = match &workspace {
        Some(workspace) => {
            let cleaner = Cleaner { workspace };
            (cleaner.survey(age).await?, cleaner.survey_pool().await?)
        }
        None => Default::default(),
    };
    if !global.json {
        let runs = ["RUN", "TICKET", "TO REMOVE", "SIZE", "KEPT, BECAUSE"];
        let sets = ["POOL", "LAST RUN", "TO REMOVE", "SIZE", "KEPT, BECAUSE"];
        let tables = [
            (runs, Vec::from_iter(all.iter().map(run_row))),
            (sets, pool.iter().map(pool_row).collect()),
        ];
        let tables = tables.into_iter().filter(|(_, rows)| !rows.is_empty());
        print(
            &tables
                .map(|(heads, rows)| table(Paint::Stdout, heads, rows).concat())
                .collect::<Vec<_>>()
                .join("\n"),
        )?;
    }
    let going: Vec<_> = all.iter().filter(|one| one.has_work()).collect();
    let idle: Vec<_> = pool.iter().filter(|set| set.kept.is_none()).collect();
    let mut cleaned = Vec::new();
    match workspace.filter(|_| !going.is_empty() || !idle.is_empty()) {
        None => say("There is nothing to remove."),
        Some(workspace) if args.yes || (!args.dry_run && agrees()) => {
            let cleaner = Cleaner { workspace: &workspace };
            let mut freed = 0;
            for one in cleaner.tidy(&going, age).await? {
                cleaned.push(&one.run);
                freed += one.worktree.as_ref().map_or(0, |_| one.bytes);
            }
            for set in idle {
                freed += if cleaner.tidy_pool(set).await? { set.bytes } else { 0 };
            }
            say(&format!(
                "Cleaned up after {}. That freed {}.",
                counted(cleaned.len(), "run"),
                HumanBytes(freed)
            ));
        }
        Some(_) => say("Nothing was removed. `spar clean --yes` removes these."),
    }
    if global.json {
        print_json(&json!({"runs": all, "pool": pool, "cleaned": cleaned}))?;
    }
    Ok(Exit::Success)
}

fn run_row(one: &Cleanup) -> [String; 5] {
    let parts = [
        one.worktree.as_ref().map(|_| "worktree"),
        one.refs.then_some("refs"),
        one.record.then_some("record"),
    ];
    let going = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    row([&one.run, &headline(&one.ticket, 32), &going], one.bytes, one.kept)
}

fn pool_row(set: &PoolEntry) -> [String; 5] {
    let name = set.folder.file_name().unwrap_or_default().to_string_lossy();
    let going = match set.kept {
        Some(_) => "",
        None if name.contains("-caches-") => "package caches",
        None => "worktrees",
    };
    row([&name, set.run.as_deref().unwrap_or_default(), going], set.bytes, set.kept)
}

fn row([first, second, going]: [&str; 3], bytes: u64, kept: Option<&str>) -> [String; 5] {
    [
        (Tone::Plain, first),
        (Tone::Strong, second),
        (Tone::Plain, going),
        (Tone::Plain, &HumanBytes(bytes).to_string()),
        (Tone::Doubt, kept.unwrap_or_default()),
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
