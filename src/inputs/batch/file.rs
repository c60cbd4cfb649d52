//! The batch file.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use toml::Spanned;

use super::{Backlog, Pair, TicketEntry, verify};
use crate::{
    error::{Error, Result},
    inputs::{text, toml_file},
    model::task::Ticket,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BatchFile {
    trials: Option<NonZeroU32>,
    tickets: Vec<Spanned<TicketTable>>,
    pairs: Vec<Spanned<Pair>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TicketTable {
    file: PathBuf,
    repo: Option<PathBuf>,
    base: Option<String>,
    verify: Option<String>,
    #[serde(default)]
    depends_on: Vec<String>,
}

pub fn read(backlog: &mut Backlog, path: &Path) -> Result<()> {
    let source = text::read_file("the batch file", path)?;
    let BatchFile { trials, tickets, pairs } = toml_file::parse(path, &source)?;
    let folder = path.parent().unwrap_or(path);
    let starts: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
    let place =
        |at: usize| format!("{}:{}", path.display(), starts.partition_point(|&end| end < at) + 1);
    for table in tickets {
        let place = place(table.span().start);
        let table = table.into_inner();
        let item = || {
            Ok(TicketEntry {
                ticket: Ticket::read("the ticket", &folder.join(table.file))?,
                repo: table.repo.map(|repo| folder.join(repo)),
                base: table.base,
                verify: verify(table.verify)?,
                depends_on: table.depends_on,
                place: place.clone(),
                is_tracked: false,
            })
        };
        backlog.add(item().map_err(|error: Error| error.at(&place)));
    }
    for pair in pairs {
        let place = place(pair.span().start);
        let pair = pair.into_inner();
        if pair.name.is_empty() || pair.name != text::headline(&pair.name, 60) {
            let fault = Error::usage("a pair's name is one line of 1 to 60 characters");
            backlog.faults.push(fault.at(&place));
        }
        backlog.pairs.push((pair, place));
    }
    if backlog.trials.zip(trials).is_some_and(|(earlier, own)| earlier != own) {
        return Err(Error::usage("its `trials` differs from an earlier file's").at(path.display()));
    }
    backlog.trials = trials.or(backlog.trials);
    Ok(())
}
