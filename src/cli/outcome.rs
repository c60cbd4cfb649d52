//! Printing how a run ended.

use serde_json::json;

use super::{
    Global,
    output::{Exit, print, print_json},
};
use crate::{
    error::{Error, Result},
    model::{outcome::Outcome, review::Review, stop::StopReason},
    views,
    views::summary::summary,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Terminal,
    Markdown,
    Sarif,
}

pub fn conclude(outcome: &Outcome, global: &Global) -> Result<Exit> {
    if let Some(reason) = outcome.reason.as_ref().filter(|_| outcome.refused) {
        if global.json {
            print_json(outcome)?;
        }
        return Err(outcome.hint.iter().fold(Error::usage(reason.clone()), Error::hint));
    }
    if let Some(review) = &outcome.review {
        return conclude_review(review, outcome, Format::Terminal, global);
    }
    match outcome.head {
        _ if global.json => print_json(outcome),
        Some(_) => print(&views::verify::terminal(outcome)),
        None => print(&summary(outcome)),
    }?;
    Ok(outcome.result.into())
}

pub fn conclude_review(
    review: &Review,
    outcome: &Outcome,
    format: Format,
    global: &Global,
) -> Result<Exit> {
    match format {
        _ if global.json => {
            let mut report = json!(review);
            report["run"] = json!(outcome.run);
            report["usage"] = json!(outcome.usage);
            report["warnings"] = json!(outcome.warnings);
            print_json(&report)
        }
        Format::Terminal => print(&views::review::terminal(review, outcome)),
        Format::Markdown => print(&views::review::markdown(review, outcome)),
        Format::Sarif => print_json(&views::sarif::sarif(review)),
    }?;
    if let Some(reason @ StopReason::NotPosted(_)) = &outcome.reason {
        let again = format!("`spar resume {}` posts it, with no new review", outcome.run);
        let hint = outcome.hint.iter().fold(again, |again, hint| format!("{hint}; then {again}"));
        return Err(Error::failure(reason.clone()).hint(hint));
    }
    if outcome.pull_request.is_some() {
        views::terminal::say("Posted the report on the pull request.");
    }
    Ok(outcome.result.into())
}
