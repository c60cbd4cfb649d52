//! `spar summary`

use std::path::{Path, PathBuf};

use super::{
    Global,
    output::{Exit, print, save},
};
use crate::{
    batch::scoreboard::{
        Score, Scoreboard,
        format::{self, Format},
    },
    error::{Error, Result},
    files::ending,
    inputs::json_lines,
    model::outcome::BatchOutcome,
    views::terminal::Paint,
};

const EXAMPLES: &str = "\
Examples:
  spar summary shard-*.jsonl
  spar summary shard-*.jsonl --format html > pairs.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What `spar batch --json` printed, or - for stdin
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// How to print it
    #[arg(long, default_value = "table", conflicts_with = "json", ignore_case = true)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Files {
    /// Also write the summary to a .json, .csv, .xml (JUnit) or .html file; may be repeated
    #[arg(long = "summary", value_name = "FILE")]
    summaries: Vec<PathBuf>,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit> {
    let mut board = Scoreboard::default();
    for file in &args.files {
        for (place, json) in json_lines::read("the outcomes", file)? {
            let outcome: BatchOutcome = json.and_then(json_lines::typed).map_err(|error| {
                error
                    .at(place)
                    .hint("each line must be an outcome, as `spar batch --json` prints it")
            })?;
            board.add(Score::from(&outcome));
        }
    }
    if board.scores().next().is_none() {
        return Err(
            Error::usage("there are no outcomes to add up").hint("`spar batch --json` prints them")
        );
    }
    let format = if global.json { Format::Json } else { args.format };
    print(&format::render(&board, format, Paint::Stdout)?)?;
    Ok(if board.scores().all(Score::is_good) { Exit::Success } else { Exit::No })
}

impl Files {
    /// The files, if each names a format.
    pub fn check(&self) -> Result<&[PathBuf]> {
        self.summaries
            .iter()
            .try_for_each(|file| format_of(file).map(drop))
            .map(|()| &self.summaries[..])
    }

    pub fn save(&self, board: &Scoreboard) -> Result<()> {
        let write =
            |file: &PathBuf| save(file, &format::render(board, format_of(file)?, Paint::Stdout)?);
        self.summaries.iter().try_for_each(write)
    }
}

fn format_of(file: &Path) -> Result<Format> {
    match ending(file).as_str() {
        "json" => Ok(Format::Json),
        "csv" => Ok(Format::Csv),
        "xml" => Ok(Format::Junit),
        "html" | "htm" => Ok(Format::Html),
        _ => Err(Error::usage(format!(
            "--summary {}: the name must end in .json, .csv, .xml or .html",
            file.display()
        ))),
    }
}
