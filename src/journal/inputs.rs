//! Each run's inbox. An input is kept from when it arrives, so that a crash cannot lose one.

use serde_json::Value;

use super::{Entry, Journal, from_json, jobs, writer::entry};
use crate::{
    error::{Context, Result},
    model::input::Input,
};

impl Journal {
    /// Those that no segment has taken up yet, oldest first, each with its number.
    pub fn waiting_inputs(&self, run: &str) -> Result<Vec<(i64, Input)>> {
        let sql = "SELECT number, input FROM inputs WHERE run = ? AND segment IS NULL ORDER BY 1";
        let read = |(number, mut json): (i64, Value)| {
            json.get_mut("reload").into_iter().for_each(jobs::reveal);
            Ok((number, serde_json::from_value(json).cannot("read an input of the run")?))
        };
        let rows = self.all(sql, [run], |row| Ok((row.get(0)?, from_json(row, 1)?)))?;
        rows.into_iter().map(read).collect()
    }
}

impl Entry {
    pub fn input(run: &str, input: &Input) -> Result<Self> {
        let mut json = serde_json::to_value(input).cannot("store an input")?;
        json.get_mut("reload").into_iter().for_each(jobs::redact);
        Ok(entry!("INSERT INTO inputs (run, input) VALUES (?, ?)", run, json.to_string()).synced())
    }

    pub fn input_taken(number: i64, segment: u32) -> Self {
        entry!("UPDATE inputs SET segment = ? WHERE number = ?", segment, number)
    }
}
