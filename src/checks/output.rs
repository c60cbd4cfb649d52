//! Where a command's output goes: to its log, to an excerpt, and to whoever reads its results.

use std::path::{Path, PathBuf};

use spar_actors::{
    process::{Log, Stream, Watcher},
    secrets::redacted,
};
use uuid::Uuid;

use super::excerpt::Excerpt;
use crate::{
    ecosystems::is_noise,
    error::{Context, Result},
    files,
};

/// No runner's line about one test is longer.
const MAX_LINE: usize = 2000;

pub struct Output<F> {
    file: Log,
    pub excerpt: Excerpt,
    read: F,
}

impl<F> Output<F> {
    /// With the path of its new log, in a run's `folder`.
    pub fn create(folder: &Path, name: &str, read: F) -> Result<(Self, PathBuf)> {
        let folder = folder.join("checks");
        files::private_folder(&folder)?;
        let log = folder.join(format!("{name}-{}.log", &Uuid::new_v4().simple().to_string()[..8]));
        let file = Log::create(&log).cannot_at("create", &log)?;
        Ok((Self { file, excerpt: Excerpt::default(), read }, log))
    }
}

impl<F: FnMut(&str)> Watcher for Output<F> {
    fn line(&mut self, _: Stream, line: &str) {
        self.file.queue(line);
        let line = redacted(line);
        let line = &line[..line.floor_char_boundary(MAX_LINE)];
        let line =
            if line.contains('\x1b') { console::strip_ansi_codes(line) } else { line.into() };
        (self.read)(&line);
        if !is_noise(&line) {
            self.excerpt.push(&line);
        }
    }

    fn caught_up(&mut self) {
        self.file.flush();
    }
}
