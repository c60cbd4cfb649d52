//! The issues that daemons follow.

use jiff::Timestamp;

use super::{Entry, Journal, from_json, runs::RunRow, to_json, writer::entry};
use crate::{
    error::Result,
    model::{
        cost::{Spend, TurnCost},
        followed::Followed,
    },
};

impl Journal {
    pub fn identity(&self) -> Result<String> {
        Ok(self.one("SELECT id FROM identity", [], |row| row.get(0))?.unwrap_or_default())
    }

    /// Oldest first.
    pub fn issues(&self) -> Result<Vec<Followed>> {
        self.all("SELECT followed FROM issues ORDER BY followed ->> '$.number'", [], |row| {
            from_json(row, 0)
        })
    }

    pub fn run_of_issue(&self, issue: &Followed) -> Result<Option<RunRow>> {
        issue.item.as_ref().map_or(Ok(None), |item| self.run_of_item(item))
    }

    /// The issues that a daemon means to take, and that have no run.
    pub fn waiting_issues(&self) -> Result<Vec<Followed>> {
        let mut waiting = Vec::new();
        for issue in
            self.issues()?.into_iter().filter(|issue| !issue.is_withdrawn && !issue.is_over)
        {
            if self.run_of_issue(&issue)?.is_none() {
                waiting.push(issue);
            }
        }
        Ok(waiting)
    }

    pub fn issue_of(&self, run: &str) -> Result<Option<Followed>> {
        let sql = "SELECT followed FROM issues JOIN runs ON item = order_key WHERE id = ?";
        self.one(sql, [run], |row| from_json(row, 0))
    }

    /// What the turns of daemons' runs that have ended `since` cost.
    pub fn spent_on_issues(&self, since: Timestamp) -> Result<Spend> {
        let sql = "SELECT usage FROM turns WHERE usage IS NOT NULL AND (run, request) IN (
                       SELECT run, mail ->> '$.reply_to' FROM mail WHERE at > ?1 AND run IN (
                           SELECT id FROM runs WHERE order_key GLOB 'issue *'
                           AND (SELECT at FROM mail WHERE run = runs.id ORDER BY seq DESC LIMIT 1) > ?1))";
        let turns: Vec<TurnCost> = self.all(sql, [since.to_string()], |row| from_json(row, 0))?;
        Ok(Spend::of(turns.iter()))
    }
}

impl Entry {
    pub fn forget_issue(issue: &Followed) -> Self {
        entry!("DELETE FROM issues WHERE address = ?", issue.address)
    }

    pub fn issue(issue: &Followed) -> Self {
        entry!("REPLACE INTO issues VALUES (?, ?, ?)", issue.address, issue.item, to_json(issue))
            .synced()
    }
}
