//! `spar report`

use std::path::PathBuf;

use super::{
    Global, find_run,
    output::{Exit, print, print_json, save},
};
use crate::{error::Result, views::report};

const EXAMPLES: &str = "\
Examples:
  spar report > report.md
  spar report app-1 --html run.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest run]
    run: Option<String>,
    /// Write one self-contained page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print only the Mermaid sequence diagram
    #[arg(long, conflicts_with_all = ["html", "json"])]
    mermaid: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    let repo = &workspace.repo;
    let journal = &workspace.journal;
    let job = workspace.job(&row.id)?;
    let story = report::story(repo, journal, &job, None).await?;
    if let Some(file) = &args.html {
        let page = report::html(&story, &report::diff(repo, journal, &job).await?)?;
        save(file, &page)?;
    }
    match args {
        _ if global.json => print_json(&story),
        Args { mermaid: true, .. } => print(&report::mermaid(&story)),
        Args { html: None, .. } => print(&report::markdown(&story)),
        _ => Ok(true),
    }?;
    Ok(Exit::Success)
}
