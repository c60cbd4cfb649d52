//! Each run's job, which is stored without secrets.

use serde_json::{Value, json};
use spar_actors::secrets;

use super::{Entry, Journal, from_json, runs::no_runs, writer::entry};
use crate::{
    error::{Context, Result},
    model::job::Job,
};

/// The fields that are run, and so get their secrets back from the environment.
const COMMANDS: [&str; 4] = ["cast", "roles", "checks", "first_checks"];
const TEXTS: [&str; 3] = ["conventions", "overrides", "specialists"];

impl Journal {
    pub fn job(&self, run: &str) -> Result<Job> {
        let json =
            self.one("SELECT job FROM jobs WHERE run = ?", [run], |row| from_json(row, 0))?;
        let mut json = with_kind(json.ok_or_else(no_runs)?);
        reveal(&mut json);
        serde_json::from_value(json).cannot(format_args!("read the job of run {run}"))
    }

    /// It leaves the ticket's text in SQLite, since a list of runs asks for many.
    pub fn title(&self, run: &str) -> Result<String> {
        let sql = "SELECT coalesce(job ->> '$.ticket.title',
                                   (SELECT value ->> 'title' FROM json_each(job, '$.kind')))
                   FROM jobs WHERE run = ?";
        Ok(self.one(sql, [run], |row| row.get(0))?.unwrap_or_default())
    }
}

impl Entry {
    pub fn job(job: &Job) -> Result<Self> {
        let mut json = serde_json::to_value(job).cannot("store the job")?;
        redact(&mut json);
        Ok(entry!("REPLACE INTO jobs VALUES (?, ?)", job.run, json.to_string()))
    }
}

pub(super) fn redact(settings: &mut Value) {
    for field in COMMANDS.iter().chain(&TEXTS) {
        settings.get_mut(field).into_iter().for_each(secrets::redact_json);
    }
}

pub(super) fn reveal(settings: &mut Value) {
    for field in COMMANDS {
        settings.get_mut(field).into_iter().for_each(secrets::reveal_json);
    }
}

/// Before format 3, every job had a ticket, and its options told its kind.
fn with_kind(mut job: Value) -> Value {
    let Some(ticket) = job.get("ticket").and_then(Value::as_object) else { return job };
    let options = &job["options"];
    job["kind"] = match options["subject"].as_object() {
        Some(subject) => {
            json!({"review": Value::from_iter(subject.clone().into_iter().chain(ticket.clone()))})
        }
        None if options["dry_run"] == true => json!({"dry_run": ticket}),
        None if options["has_plan"] == true => json!({"plan": ticket}),
        None => json!({"ticket": ticket}),
    };
    job
}
