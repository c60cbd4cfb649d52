//! `spar status`

use super::{
    Global, find_run, here,
    output::{Exit, print, print_json},
};
use crate::{
    api::Workspace,
    error::Result,
    views::{status, status::RunStatus, summary::summary},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spar status\n  spar status app-1\n  spar status --json")]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: all runs]
    run: Option<String>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (runs, below) = match (&args.run, Workspace::existing(&here()?).await?) {
        (Some(name), _) => {
            let (workspace, row) = find_run(Some(name)).await?;
            let has_ended = workspace.lead_of(&row.id)?.is_none() && row.branch.is_some();
            let outcome = if has_ended { Some(workspace.wait(&row.id).await?) } else { None };
            (
                vec![RunStatus::read(&workspace.journal, row)?],
                outcome.as_ref().map(summary).unwrap_or_default(),
            )
        }
        (None, Some(Workspace { journal, .. })) => {
            let runs = journal.runs()?.into_iter().map(|row| RunStatus::read(&journal, row));
            (runs.collect::<Result<_>>()?, status::issue_lines(&journal.waiting_issues()?))
        }
        (None, None) => Default::default(),
    };
    if global.json { print_json(&runs) } else { print(&(status::table(&runs) + &below)) }?;
    Ok(Exit::Success)
}
