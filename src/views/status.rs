//! The list of runs.

use jiff::Timestamp;
use serde::Serialize;

use super::terminal::{Paint, Tone, local};
use crate::{
    error::Result,
    journal::{
        Journal,
        runs::{ActorRow, State},
    },
};

#[derive(Serialize)]
pub struct RunStatus {
    run: String,
    ticket: String,
    state: State,
    actors: Vec<ActorRow>,
    branch: Option<String>,
    started: Timestamp,
    cost_usd: Option<f64>,
}

/// Newest first.
pub fn read(journal: &Journal) -> Result<Vec<RunStatus>> {
    let status = |row: crate::journal::runs::RunRow| {
        Ok(RunStatus {
            actors: journal.actors(&row.id)?,
            cost_usd: journal.bill(&row.id)?.total.cost_usd,
            run: row.id,
            ticket: row.ticket,
            state: row.state,
            branch: row.branch,
            started: row.started,
        })
    };
    journal.runs()?.into_iter().map(status).collect()
}

pub fn table(runs: &[RunStatus]) -> String {
    if runs.is_empty() {
        return "No runs yet. Start one with `spar run TICKET`.\n".into();
    }
    let cells = |run: &RunStatus| {
        let actors: Vec<_> =
            run.actors.iter().map(|actor| format!("{} ({})", actor.name, actor.pid)).collect();
        [
            (Tone::Plain, run.run.clone()),
            (Tone::Strong, run.ticket.clone()),
            (run.state.into(), run.state.to_string()),
            (Tone::Plain, local(run.started, "%b %d %H:%M")),
            (Tone::Plain, run.cost_usd.map_or("-".into(), |cost| format!("${cost:.2}"))),
            (Tone::Plain, run.branch.clone().unwrap_or("-".into())),
            (Tone::Quiet, actors.join(", ")),
        ]
    };
    let header = ["RUN", "TICKET", "STATE", "STARTED", "COST", "BRANCH", "ACTORS"]
        .map(|name| (Tone::Quiet, name.to_owned()));
    let rows: Vec<_> = [header].into_iter().chain(runs.iter().map(cells)).collect();
    let width = |column: usize| {
        rows.iter().map(|row| console::measure_text_width(&row[column].1)).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &[(Tone, String); 7]| {
        let pad = |((tone, text), &width): (&(Tone, String), &usize)| {
            console::pad_str(
                &Paint::Stdout.text(*tone, text),
                width,
                console::Alignment::Left,
                None,
            )
            .into_owned()
        };
        row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
