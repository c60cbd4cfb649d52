//! JSON Lines, one line at a time, so that a large file takes little memory.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{text, toml_file};
use crate::error::{Error, Result};

/// The place and the object of each line that is not blank. `-` is stdin.
pub fn read(
    what: &str,
    path: &Path,
) -> Result<impl Iterator<Item = (String, Result<Value>)> + use<>> {
    let (name, source): (_, Box<dyn Read>) = if path == Path::new("-") {
        ("stdin".into(), Box::new(io::stdin()))
    } else {
        (path.display().to_string(), Box::new(text::open(what, path)?))
    };
    let mut source = Some(BufReader::new(source));
    let lines = std::iter::from_fn(move || {
        let mut bytes = Vec::new();
        let read = source.as_mut()?.take(text::MAX_TEXT as u64 + 1).read_until(b'\n', &mut bytes);
        let line = match read {
            Ok(0) => return None,
            Ok(_) => text::read("the line", &bytes[..]),
            Err(error) => Err(Error::usage(error.to_string())),
        };
        // What follows a line that is not text would only repeat the complaint.
        source.take_if(|_| line.is_err());
        Some(line)
    });
    let lines =
        (1..).zip(lines).filter(|(_, line)| !line.as_ref().is_ok_and(|l| l.trim().is_empty()));
    Ok(lines.map(move |(number, line)| (format!("{name}:{number}"), line.and_then(|l| object(&l)))))
}

fn object(line: &str) -> Result<Value> {
    let why = match serde_json::from_str(line.trim_end()) {
        Ok(object @ Value::Object(_)) => return Ok(object),
        Ok(_) => "it is not an object".into(),
        Err(error) => error.to_string().replace("line 1 ", ""),
    };
    Err(Error::usage(why).hint("JSON Lines has one whole object on each line"))
}

pub fn typed<T: DeserializeOwned>(json: Value) -> Result<T> {
    serde_json::from_value(json).map_err(|error| {
        toml_file::unknown(&error.to_string())
            .unwrap_or_else(|| Error::usage(text::headline(&error.to_string(), 200)))
    })
}
