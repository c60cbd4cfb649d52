//! `spar status`

use super::{
    Global, here,
    output::{Exit, print, print_json},
};
use crate::{
    api::Workspace,
    error::Result,
    views::{status, status::RunStatus},
};

pub async fn run(global: &Global) -> Result<Exit> {
    let runs = match Workspace::existing(&here()?).await? {
        Some(Workspace { journal, .. }) => journal
            .runs()?
            .into_iter()
            .map(|row| RunStatus::read(&journal, row))
            .collect::<Result<_>>()?,
        None => Vec::new(),
    };
    if global.json { print_json(&runs) } else { print(&status::table(&runs)) }?;
    Ok(Exit::Success)
}
