//! What `spar batch` is given: ticket files, folders, batch files and JSON Lines.

mod file;
mod lines;

use std::{
    collections::HashMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::ticket::slug;
use crate::{
    error::{Error, Result},
    files,
    model::task::Ticket,
};

/// The most runs in one batch.
pub const MAX_RUNS: usize = 100_000;
/// Which files of a folder are tickets.
const TICKET_ENDINGS: [&str; 3] = ["md", "markdown", "txt"];

#[derive(Default)]
pub struct Backlog {
    pub items: Vec<TicketEntry>,
    /// Each with where it was written.
    pub pairs: Vec<(Pair, String)>,
    pub trials: Option<NonZeroU32>,
    /// All that is wrong with the input, so that one go puts it right.
    pub faults: Vec<Error>,
}

/// One ticket of a batch.
pub struct TicketEntry {
    pub ticket: Ticket,
    pub repo: Option<PathBuf>,
    pub base: Option<String>,
    pub verify: Option<String>,
    /// Besides those in the ticket's front matter.
    pub depends_on: Vec<String>,
    /// Whether it came from a tracker, where its text changes with every comment.
    pub is_tracked: bool,
    /// Where it was written, such as `batch.toml:12`.
    pub place: String,
}

/// A role that a pair leaves out is the configuration's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub name: String,
    pub implementer: Option<String>,
    pub critic: Option<String>,
}

impl Pair {
    /// The pair of a batch that lists none.
    pub fn of(implementer: Option<String>, critic: Option<String>) -> Self {
        let name = match (implementer.as_deref(), critic.as_deref()) {
            (None, None) => "default".into(),
            (one, other) => {
                format!("{}-vs-{}", one.unwrap_or("default"), other.unwrap_or("default"))
            }
        };
        Self { name, implementer, critic }
    }
}

impl TicketEntry {
    pub fn new(ticket: Ticket, place: impl ToString) -> Self {
        Self {
            ticket,
            repo: None,
            base: None,
            verify: None,
            depends_on: Vec::new(),
            is_tracked: false,
            place: place.to_string(),
        }
    }

    pub fn tracked(ticket: Ticket, place: impl ToString) -> Self {
        Self { is_tracked: true, ..Self::new(ticket, place) }
    }
}

impl Backlog {
    /// Reads one input. `clones` is the folder that holds SWE-bench's repositories.
    pub fn read(&mut self, path: &Path, clones: Option<&Path>) {
        let read = match files::ending(path).as_str() {
            _ if path.is_dir() => self.read_folder(path),
            "toml" => file::read(self, path),
            "jsonl" | "ndjson" | "json" => lines::read(self, path, clones),
            _ if path == Path::new("-") => lines::read(self, path, clones),
            _ => ticket_file(path).map(|item| self.items.push(item)),
        };
        self.faults.extend(read.err());
    }

    pub fn add(&mut self, item: Result<TicketEntry>) {
        match item {
            Ok(item) => self.items.push(item),
            Err(fault) => self.faults.push(fault),
        }
    }

    fn read_folder(&mut self, folder: &Path) -> Result<()> {
        let is_ticket = |path: &PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            TICKET_ENDINGS.contains(&files::ending(path).as_str())
                && !name.starts_with('.')
                && name != "readme"
        };
        let files: Vec<_> = files::list(folder)?.into_iter().filter(is_ticket).collect();
        if files.is_empty() {
            return Err(Error::usage(format!("{} holds no ticket", folder.display()))
                .hint("a ticket's name ends in .md or .txt; sub-folders are not read"));
        }
        for file in &files {
            self.add(ticket_file(file));
        }
        Ok(())
    }

    /// Outcomes are told apart by ticket and pair, so neither may share a name.
    pub fn check_names(&mut self) {
        let tickets = self.items.iter().map(|item| ("ticket", item.ticket.id.clone(), &item.place));
        // A pair's slug is in the names of branches and files.
        let pairs = self.pairs.iter().map(|(pair, place)| ("pair", slug(&pair.name), place));
        let mut seen = HashMap::new();
        for (what, name, place) in tickets.chain(pairs) {
            if let Some(first) = seen.insert((what, name.clone()), place) {
                let twice = Error::usage(format!("the {what} `{name}` is also at {first}"));
                self.faults.push(twice.at(place));
            }
        }
    }
}

fn ticket_file(path: &Path) -> Result<TicketEntry> {
    Ok(TicketEntry::new(Ticket::read("the ticket", path)?, path.display()))
}

/// A hidden check that is blank would pass on anything.
fn verify(command: Option<String>) -> Result<Option<String>> {
    match command {
        Some(blank) if blank.trim().is_empty() => Err(Error::usage("`verify` is empty")),
        command => Ok(command),
    }
}
