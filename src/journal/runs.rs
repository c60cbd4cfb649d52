//! Runs, with their segments and live actors.

use jiff::Timestamp;
use rusqlite::Row;
use serde::Serialize;
use spar_mailbox_schemas::Address;

use super::{Entry, Journal, from_json, to_json, writer::entry};
use crate::{
    error::{Error, Result},
    model::{
        outcome::{Outcome, State},
        review::Verdict,
        state::{RunState, Stop},
        stop::StopReason,
    },
};

#[derive(Clone, Debug)]
pub struct RunRow {
    pub id: String,
    pub ticket: String,
    pub branch: Option<String>,
    /// The version of the workflow whose steps it has recorded.
    pub workflow: u32,
    pub started: Timestamp,
    pub state: State,
}

impl RunRow {
    pub fn require_workflow(&self, known: u32) -> Result<()> {
        if self.workflow <= known {
            Ok(())
        } else {
            Err(Error::usage(format!("run {} was made by a newer spar", self.id))
                .hint("upgrade spar"))
        }
    }
}

#[derive(Debug, Serialize)]
pub struct ActorRow {
    pub name: String,
    pub pid: u32,
}

impl Journal {
    fn runs_where(&self, rest: &str, params: impl rusqlite::Params) -> Result<Vec<RunRow>> {
        let columns = "id, ticket, branch, workflow, json_quote(started), json_quote(state)";
        self.all(&format!("SELECT {columns} FROM runs {rest}"), params, |row: &Row| {
            Ok(RunRow {
                id: row.get(0)?,
                ticket: row.get(1)?,
                branch: row.get(2)?,
                workflow: row.get(3)?,
                started: from_json(row, 4)?,
                state: from_json(row, 5)?,
            })
        })
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<RunRow>> {
        self.runs_where("ORDER BY number DESC", [])
    }

    pub fn run(&self, id: &str) -> Result<Option<RunRow>> {
        Ok(self.runs_where("WHERE id = ?", [id])?.pop())
    }

    /// The runs whose leads have not said that they stopped.
    pub fn live_runs(&self) -> Result<Vec<RunRow>> {
        self.runs_where("WHERE state IN ('running', 'waiting') ORDER BY number DESC", [])
    }

    /// The branches of the runs that will go on by themselves or with a plain resume.
    pub fn unfinished_branches(&self) -> Result<Vec<String>> {
        let rest = "WHERE state IN ('running', 'waiting', 'interrupted')";
        Ok(self.runs_where(rest, [])?.into_iter().filter_map(|run| run.branch).collect())
    }

    /// The latest run on `ticket` that made a branch.
    pub fn latest_run_on(&self, ticket: &str) -> Result<Option<RunRow>> {
        let rest = "WHERE ticket = ? AND branch IS NOT NULL ORDER BY number DESC LIMIT 1";
        Ok(self.runs_where(rest, [ticket])?.pop())
    }

    /// The latest run that made a branch.
    pub fn latest_with_branch(&self) -> Result<Option<RunRow>> {
        Ok(self.runs_where("WHERE branch IS NOT NULL ORDER BY number DESC LIMIT 1", [])?.pop())
    }

    /// The run for the item `key` of a batch.
    pub fn run_of_item(&self, key: &str) -> Result<Option<RunRow>> {
        Ok(self.runs_where("WHERE order_key = ? ORDER BY number DESC LIMIT 1", [key])?.pop())
    }

    /// The latest run, passing over dry runs and reviews that reached a verdict.
    pub fn latest_to_resume(&self) -> Result<Option<RunRow>> {
        let rest = "WHERE branch IS NOT NULL OR state NOT IN ('success', 'stuck') ORDER BY number \
                    DESC LIMIT 1";
        Ok(self.runs_where(rest, [])?.pop())
    }

    /// The run that a user means: by id, by ticket, by a unique part of an id, or else the latest.
    pub fn find_run(&self, name: Option<&str>) -> Result<RunRow> {
        let Some(name) = name else {
            return self.runs_where("ORDER BY number DESC LIMIT 1", [])?.pop().ok_or_else(no_runs);
        };
        let exact =
            self.runs_where("WHERE id = ?1 OR ticket = ?1 ORDER BY number DESC LIMIT 1", [name])?;
        let mut found =
            if exact.is_empty() { self.runs_where("WHERE instr(id, ?)", [name])? } else { exact };
        match found.len() {
            0 => Err(Error::usage(format!("no run or ticket is called `{name}`"))),
            1 => Ok(found.remove(0)),
            count => Err(Error::usage(format!("`{name}` is part of the ids of {count} runs"))),
        }
        .map_err(|error| error.hint("`spar status` lists the runs"))
    }

    pub fn outcome(&self, run: &str) -> Result<Option<Outcome>> {
        Ok(self
            .one("SELECT outcome FROM runs WHERE id = ?", [run], |row| from_json(row, 0))?
            .flatten())
    }

    /// What a run that only reviews has concluded.
    pub fn verdict(&self, run: &str) -> Result<Option<Verdict>> {
        let sql = "SELECT outcome -> '$.review.verdict' FROM runs WHERE id = ?";
        Ok(self.one(sql, [run], |row| from_json(row, 0))?.flatten())
    }

    pub fn reason(&self, run: &str) -> Result<Option<StopReason>> {
        let sql = "SELECT outcome -> '$.reason' FROM runs WHERE id = ?";
        Ok(self.one(sql, [run], |row| from_json(row, 0))?.flatten())
    }

    pub fn is_in_batch(&self, run: &str) -> Result<bool> {
        Ok(!self.runs_where("WHERE id = ? AND order_key IS NOT NULL", [run])?.is_empty())
    }

    /// Where the run's last segment starts, and where it stopped if its lead lived to say.
    pub fn last_segment(&self, run: &str) -> Result<(RunState, Option<Stop>)> {
        let sql = "SELECT start, stop FROM legs WHERE run = ? ORDER BY number DESC LIMIT 1";
        self.one(sql, [run], |row| Ok((from_json(row, 0)?, from_json(row, 1)?)))?
            .ok_or_else(no_runs)
    }

    pub fn segment_start(&self, run: &str, number: u32) -> Result<Option<RunState>> {
        self.one("SELECT start FROM legs WHERE run = ? AND number = ?", (run, number), |row| {
            from_json(row, 0)
        })
    }

    pub fn actors(&self, run: &str) -> Result<Vec<ActorRow>> {
        let sql = "SELECT name, pid FROM actors WHERE run = ? ORDER BY rowid";
        self.all(sql, [run], |row| Ok(ActorRow { name: row.get(0)?, pid: row.get(1)? }))
    }
}

pub fn no_runs() -> Error {
    Error::usage("this repository has no runs yet").hint("start one with `spar run TICKET`")
}

impl Entry {
    pub fn run(run: &RunRow) -> Self {
        let sql = "INSERT INTO runs (id, ticket, branch, workflow, started, state) VALUES (?, ?, \
                   ?, ?, ?, ?)";
        entry!(
            sql,
            run.id,
            run.ticket,
            run.branch,
            run.workflow,
            run.started.to_string(),
            run.state.to_string()
        )
    }

    pub fn workflow(run: &str, version: u32) -> Self {
        entry!("UPDATE runs SET workflow = ? WHERE id = ?", version, run)
    }

    pub fn item(run: &str, key: &str) -> Self {
        entry!("UPDATE runs SET order_key = ? WHERE id = ?", key, run)
    }

    /// The runs stay, and no longer count for the item.
    pub fn forget_item(key: &str) -> Self {
        entry!("UPDATE runs SET order_key = NULL WHERE order_key = ?", key)
    }

    pub fn forget_branch(run: &str) -> Self {
        entry!("UPDATE runs SET branch = NULL WHERE id = ?", run)
    }

    pub fn forget_run(run: &str) -> Self {
        entry!("DELETE FROM runs WHERE id = ?", run)
    }

    pub fn state(run: &str, state: State) -> Self {
        entry!("UPDATE runs SET state = ?, outcome = NULL WHERE id = ?", state.to_string(), run)
    }

    /// Marks a run as interrupted, unless its lead recorded an outcome before it went.
    pub fn leaderless(run: &str) -> Self {
        entry!("UPDATE runs SET state = 'interrupted' WHERE id = ? AND outcome IS NULL", run)
    }

    pub fn outcome(outcome: &Outcome) -> Self {
        let sql = "UPDATE runs SET state = ?, outcome = ? WHERE id = ?";
        entry!(sql, outcome.result.to_string(), to_json(outcome), outcome.run).synced()
    }

    pub fn segment_start(run: &str, start: &RunState) -> Self {
        entry!("REPLACE INTO legs VALUES (?, ?, ?, NULL)", run, start.segment, to_json(start))
            .synced()
    }

    pub fn segment_stop(run: &str, stop: &Stop) -> Self {
        entry!(
            "UPDATE legs SET stop = ? WHERE run = ? AND number = ?",
            to_json(stop),
            run,
            stop.run.segment
        )
    }

    pub fn actor(run: &str, name: &Address, pid: u32) -> Self {
        entry!("REPLACE INTO actors VALUES (?, ?, ?)", run, name.to_string(), pid)
    }

    pub fn actor_gone(run: &str, pid: u32) -> Self {
        entry!("DELETE FROM actors WHERE run = ? AND pid = ?", run, pid)
    }

    pub fn actors_gone(run: &str) -> Self {
        entry!("DELETE FROM actors WHERE run = ?", run)
    }
}
