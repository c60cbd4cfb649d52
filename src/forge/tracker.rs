//! Tickets that are named by a key, and not by a file.

use std::path::Path;

use super::Reference;
use crate::{
    error::{Error, Result},
    inputs::{config::Config, text},
    macros::regex,
    model::task::{Origin, Ticket},
    repo::Repo,
};

/// The ticket that a tracker has for `name`; `None` if that is a file, or no tracker's key.
pub async fn fetch_ticket(repo: &Repo, config: &Config, name: &Path) -> Result<Option<Ticket>> {
    let Some(key) = name.to_str().filter(|&key| key != "-" && !name.exists()) else {
        return Ok(None);
    };
    let Some((name, tracker)) =
        config.trackers.iter().find(|(_, tracker)| tracker.pattern.matches(key))
    else {
        return match Reference::parse(key) {
            Some(reference) => reference.ticket(repo, config).await.map(Some),
            None if regex!(r"^[A-Z][A-Z\d]+-\d+$").is_match(key) => Err(Error::usage(format!(
                "cannot read the ticket {key}: it is no file, and no tracker's key"
            ))
            .hint(
                "to fetch it from a tracker, add one under [trackers]; see docs/guides/github.md",
            )),
            None => Ok(None),
        };
    };
    // The key is an argument, so the shell never reads it as code.
    let printed = repo.tool("sh", &["-c", &tracker.command, name, key]).attempt().await?.map_err(
        |refusal| {
            let why = Some(text::headline(&refusal.stderr, 400)).filter(|why| !why.is_empty());
            let why =
                why.unwrap_or("its command failed without a word; the key may be unknown".into());
            Error::usage(format!("the tracker `{name}` could not print {key}: {why}"))
                .hint(format!("check `command` under [trackers.{name}]"))
        },
    )?;
    let text = text::read("the ticket", printed.as_bytes());
    let id = key
        .split_once("://")
        .map_or(key, |(_, address)| address.split_once('/').unwrap_or_default().1);
    let ticket = text.and_then(|text| Ticket::parse(&text, Some(id)));
    // spar cannot tell who may write there.
    Ok(Some(Ticket { origin: Origin::Stranger, ..ticket.map_err(|error| error.at(key))? }))
}
