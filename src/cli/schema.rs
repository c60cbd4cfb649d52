//! `spar schema`

use std::str::FromStr;

use serde_json::{Value, json};
use spar_mailbox_schemas::Kind;

use super::output::{Exit, print};
use crate::{
    error::Result,
    inputs::config::{Config, FILE_NAME},
};

const EXAMPLES: &str = "\
Examples:
  spar schema review.findings
  spar schema spar.toml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A message's type, such as review.findings, or spar.toml [default: any message]
    #[arg(value_name = "TYPE", value_parser = schema_of)]
    schema: Option<Value>,
}

fn schema_of(name: &str) -> Result<Value, String> {
    if name == FILE_NAME {
        return Ok(Config::schema());
    }
    name.parse()
        .map(|kind| json!(Kind::schema(&[kind])))
        .map_err(|error: <Kind as FromStr>::Err| error.to_string())
}

pub fn run(args: &Args) -> Result<Exit> {
    let schema = args.schema.clone().unwrap_or_else(|| json!(Kind::schema(Kind::ALL)));
    print(&format!("{schema:#}\n"))?;
    Ok(Exit::Success)
}
