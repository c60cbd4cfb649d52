//! `spar validate`

use serde_json::json;
use spar_mailbox_schemas::Message;

use super::{
    Global,
    output::{Exit, print, print_json, report},
};
use crate::{
    error::{Error, Result},
    inputs::text,
};

const EXAMPLES: &str = "\
Examples:
  spar validate < reply.json
  spar validate --count-high < findings.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print how many of its findings are high or critical
    #[arg(long)]
    count_high: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit> {
    let message = text::read("the message on stdin", std::io::stdin()).and_then(|text| {
        Message::parse(&text).map_err(|invalid| Error::usage(invalid.to_string()))
    });
    let message = match message {
        Ok(message) => message,
        Err(error) => {
            report(&error);
            if global.json {
                print_json(&json!({"valid": false, "error": error.message}))?;
            }
            return Ok(Exit::No);
        }
    };
    let findings = match &message {
        Message::ReviewFindings(review) => &review.findings[..],
        Message::ReviseRequest(request) => &request.findings,
        _ => &[],
    };
    let kind = message.kind();
    let high = findings.iter().filter(|finding| finding.is_high()).count();
    match (args.count_high, global.json) {
        (true, _) => print(&format!("{high}\n")),
        (false, true) => print_json(&json!({"valid": true, "type": kind.tag(), "high": high})),
        (false, false) => print(&format!("a valid {kind}\n")),
    }?;
    Ok(Exit::Success)
}
