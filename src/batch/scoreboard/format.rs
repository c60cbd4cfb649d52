//! The forms of a scoreboard: for a terminal, a program, a spreadsheet, a CI server or a browser.

use serde_json::json;

use super::{Scoreboard, export, page, view::comparison};
use crate::{error::Result, views::terminal::Paint};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Junit,
    Html,
}

/// `paint` is for the table.
pub fn render(board: &Scoreboard, format: Format, paint: Paint) -> Result<String> {
    match format {
        Format::Table => Ok(comparison(board, paint)),
        Format::Json => Ok(format!(
            "{}\n",
            json!({"pairs": board.pairs(), "runs": board.scores().collect::<Vec<_>>()})
        )),
        Format::Csv => export::csv(board),
        Format::Junit => export::junit(board),
        Format::Html => page::html(board),
    }
}
