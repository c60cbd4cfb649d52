//! The files behind a message: a turn's prompt and transcript, or a check's output.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use spar_actors::turn::files;

use super::terminal::plain;
use crate::model::mail::Mail;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trail {
    Prompt,
    Transcript,
    Output,
}

impl Trail {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Transcript => "transcript",
            Self::Output => "check output",
        }
    }

    /// The mail's files that exist.
    pub fn paths(self, mail: &Mail) -> Vec<PathBuf> {
        let Some(place) = &mail.files else { return Vec::new() };
        let paths = match self {
            Self::Prompt => vec![place.join(files::PROMPT)],
            Self::Transcript => vec![place.join(files::STDOUT), place.join(files::STDERR)],
            Self::Output => vec![place.clone()],
        };
        paths.into_iter().filter(|path| path.is_file()).collect()
    }

    /// At most the last `limit` bytes of each of its files, safe for a terminal.
    pub fn read(self, mail: &Mail, limit: u64) -> Option<String> {
        self.paths(mail).iter().map(|path| end_of(path, limit)).reduce(|all, one| all + &one)
    }
}

pub fn end_of(path: &Path, limit: u64) -> String {
    let read = || {
        let mut file = File::open(path)?;
        let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
        let mut bytes =
            if skipped > 0 { b"[spar: earlier text not shown]\n".to_vec() } else { Vec::new() };
        file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    };
    plain(&String::from_utf8_lossy(&read().unwrap_or_default()))
}
