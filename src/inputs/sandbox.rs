//! The `[sandbox]` table, as a run stores it.

use super::config::Config;
use crate::{
    error::{Error, Result},
    model::sandbox::{SandboxSettings, Wrapper},
};

impl Config {
    /// With paths that mean the same from any worktree.
    pub fn sandbox(&self) -> Result<SandboxSettings> {
        let mut settings = self.sandbox.clone();
        for path in settings.read.iter_mut().chain(&mut settings.write) {
            *path = crate::files::resolved(&self.path(path)).components().collect();
        }
        let words = match &settings.wrapper {
            Some(Wrapper::Words(words)) => words.clone(),
            // It is for a shell.
            Some(Wrapper::Line(line)) if line.contains("$@") => return Ok(settings),
            Some(Wrapper::Line(line)) => shlex::split(line).ok_or_else(|| {
                Error::usage("`wrapper` under [sandbox] has a quote that is not closed")
            })?,
            None => Vec::new(),
        };
        // It starts in a worktree, whose copy of a script is an agent's to rewrite.
        let own = |(at, word): (usize, String)| match self.path(word.as_ref()) {
            file if file.is_file() && (at > 0 || word.contains('/')) => {
                file.to_string_lossy().into()
            }
            _ => word,
        };
        settings.wrapper = (!words.is_empty())
            .then(|| Wrapper::Words(words.into_iter().enumerate().map(own).collect()));
        Ok(settings)
    }
}
