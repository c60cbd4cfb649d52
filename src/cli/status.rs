//! `spar status`

use super::{
    Global, here,
    output::{Exit, print, print_json},
};
use crate::{error::Result, lead::Workspace, views::status};

pub async fn run(global: &Global) -> Result<Exit> {
    let runs = match Workspace::existing(&here()?).await? {
        Some(workspace) => status::read(&workspace.journal)?,
        None => Vec::new(),
    };
    if global.json { print_json(&runs) } else { print(&status::table(&runs)) }?;
    Ok(Exit::Success)
}
