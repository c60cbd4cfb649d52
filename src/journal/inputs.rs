//! Each run's inbox. An input is kept from when it arrives, so that a crash cannot lose one.

use std::fs::File;

use serde_json::Value;

use super::{Entry, Journal, from_json, jobs, writer::entry};
use crate::{
    error::{Context, Result},
    files,
    model::{input::Input, remark::Remark},
};

impl Journal {
    /// The inputs that no segment has taken up yet, oldest first, each with its number.
    pub fn waiting_inputs(&self, run: &str) -> Result<Vec<(i64, Input)>> {
        let sql = "SELECT number, input FROM inputs WHERE run = ? AND segment IS NULL ORDER BY 1";
        let read = |(number, mut json): (i64, Value)| {
            json.get_mut("reload").into_iter().for_each(jobs::reveal);
            Ok((number, serde_json::from_value(json).cannot("read an input of the run")?))
        };
        let rows = self.all(sql, [run], |row| Ok((row.get(0)?, from_json(row, 1)?)))?;
        rows.into_iter().map(read).collect()
    }

    /// Oldest first.
    pub fn remarks(&self, run: &str) -> Result<Vec<Remark>> {
        let sql = "SELECT number, input ->> '$.remark.text', segment IS NULL, input ->> '$.remark.is_urgent',
                          (SELECT count(*) FROM inputs AS later WHERE later.run = own.run
                           AND later.number > own.number AND later.input -> '$.answer' IS NOT NULL)
                   FROM inputs AS own WHERE run = ? AND input -> '$.remark' IS NOT NULL ORDER BY 1";
        self.all(sql, [run], |row| {
            Ok(Remark {
                number: row.get(0)?,
                text: row.get(1)?,
                waiting: row.get(2)?,
                is_urgent: row.get(3)?,
                later_answers: row.get::<_, u32>(4)? as usize,
            })
        })
    }

    pub fn waiting_remarks(&self, run: &str) -> Result<Vec<Remark>> {
        Ok(self.remarks(run)?.into_iter().filter(|remark| remark.waiting).collect())
    }

    /// A lead holds this from its last look for remarks until its outcome is recorded. So a remark
    /// reaches either a lead that will see it, or a run that has ended.
    pub async fn lock_inbox(&self, run: &str) -> Result<File> {
        files::lock(&self.run_folder(run).join("inbox.lock")).await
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
