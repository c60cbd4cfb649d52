//! Tickets as JSON Lines: spar's own fields, or SWE-bench's.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Backlog, MAX_RUNS, TicketEntry, verify};
use crate::{
    error::{Error, Result},
    inputs::json_lines,
    model::task::Ticket,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    /// Text or a number.
    id: Option<Value>,
    text: Option<String>,
    file: Option<PathBuf>,
    repo: Option<PathBuf>,
    base: Option<String>,
    verify: Option<String>,
    #[serde(default)]
    depends_on: Vec<Value>,
}

/// Its other fields hold the answer, and are never read.
#[derive(Deserialize)]
struct Instance {
    instance_id: String,
    problem_statement: String,
    base_commit: Option<String>,
    /// `owner/name` on GitHub.
    repo: Option<String>,
    verify: Option<String>,
}

pub fn read(backlog: &mut Backlog, path: &Path, clones: Option<&Path>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    for (count, (place, json)) in json_lines::read("the tickets", path)?.enumerate() {
        if count == MAX_RUNS {
            return Err(Error::usage(format!("a batch has at most {MAX_RUNS} runs")).at(place));
        }
        let item = json.and_then(|json| match json.get("instance_id") {
            Some(_) => instance(json_lines::typed(json)?, clones, &place),
            None => own(json_lines::typed(json)?, folder, &place),
        });
        backlog.add(item.map_err(|error| error.at(&place)));
    }
    Ok(())
}

fn own(line: Line, folder: &Path, place: &str) -> Result<TicketEntry> {
    let ticket = match (line.text, line.file) {
        (Some(text), None) => Ticket::parse(&text, None)?.own(folder),
        (None, Some(file)) => Ticket::read("the ticket", &folder.join(file))?,
        _ => return Err(Error::usage("a line needs either `text` or `file`")),
    };
    let name = |key, id| match id {
        Value::String(id) => Ok(id),
        Value::Number(id) => Ok(id.to_string()),
        _ => Err(Error::usage(format!("{key} is text or a number"))),
    };
    let ticket = match line.id {
        None => ticket,
        Some(id) => ticket.named(&name("`id`", id)?)?,
    };
    let depends_on = line.depends_on.into_iter().map(|id| name("each of `depends_on`", id));
    let repo = line.repo.map(|repo| folder.join(repo));
    Ok(TicketEntry {
        repo,
        base: line.base,
        depends_on: depends_on.collect::<Result<_>>()?,
        verify: verify(line.verify)?,
        ..TicketEntry::new(ticket, place)
    })
}

fn instance(line: Instance, clones: Option<&Path>, place: &str) -> Result<TicketEntry> {
    let ticket = Ticket::parse(&line.problem_statement, None)?.named(&line.instance_id)?;
    let repo = clones.zip(line.repo).map(|(clones, name)| clones.join(name.replace('/', "__")));
    let verify = verify(line.verify)?;
    Ok(TicketEntry { repo, base: line.base_commit, verify, ..TicketEntry::new(ticket, place) })
}
