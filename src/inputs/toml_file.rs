//! Reading a TOML file, with errors that name the line and the nearest known key.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::{nearest, text};
use crate::{
    error::{Error, Result},
    macros::regex,
};

/// `source` came from `path`.
pub fn parse<T: DeserializeOwned>(path: &Path, source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let number = line_at(source, error.span().map_or(0, |span| span.start));
        let line = source.lines().nth(number - 1).unwrap_or_default();
        let message = format!("{}, in `{}`", error.message(), text::headline(line, 100));
        unknown(error.message())
            .unwrap_or_else(|| Error::usage(message).hint(advice(line)))
            .at(format_args!("{}:{number}", path.display()))
    })
}

/// Text that is pasted from a page brings characters that only look like TOML's.
fn advice(line: &str) -> &'static str {
    if line.contains(|c: char| !c.is_ascii() && (c.is_whitespace() || c == '\u{200b}')) {
        "that line has a no-break or other special space; type a plain one"
    } else if line.contains(['“', '”', '‘', '’']) {
        "that line has curly quotes; type straight ones"
    } else {
        "correct that line"
    }
}

/// The number of the line that holds the byte `offset`.
fn line_at(source: &str, offset: usize) -> usize {
    source.get(..offset).unwrap_or_default().matches('\n').count() + 1
}

/// Serde's complaint about an unknown key or value, in a user's terms.
pub fn unknown(message: &str) -> Option<Error> {
    let found =
        regex!("^unknown (field|variant|value) `(.*?)`, expected (.*)").captures(message)?;
    let known: Vec<_> = found[3].split('`').skip(1).step_by(2).collect();
    let what = if &found[1] == "field" { "key" } else { "value" };
    let guess = nearest(&found[2], known.iter().copied()).unwrap_or_default();
    let error = Error::usage(format!("unknown {what} `{}`; the nearest is `{guess}`", &found[2]));
    Some(error.hint(format!("the {what}s here are {}", known.join(", "))))
}
