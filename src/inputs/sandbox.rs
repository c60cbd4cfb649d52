//! The `[sandbox]` table, as a run stores it.

use super::config::Config;
use crate::{
    error::{Error, Result},
    model::sandbox::{SandboxChoice, SandboxMode, SandboxSettings, Wrapper},
};

impl Config {
    pub fn sandbox_mode(&self) -> SandboxMode {
        self.sandbox.mode.mode(self.sandbox_flag, self.required_sandbox)
    }

    /// For a command that runs what other people send.
    pub fn expect_strangers(&mut self) {
        self.required_sandbox = Some(SandboxMode::All);
    }

    /// What a run that such a command resumes is to get, whatever it began with.
    pub fn sandbox_for_resuming(&self) -> Option<SandboxChoice> {
        let is_raised = self.required_sandbox.is_some() && self.sandbox_mode() == SandboxMode::All;
        self.sandbox_flag.or(is_raised.then_some(SandboxChoice::All))
    }

    /// With paths that mean the same from any worktree.
    pub fn sandbox(&self) -> Result<SandboxSettings> {
        let SandboxSettings { network, env, read, write, wrapper, .. } = self.sandbox.clone();
        let mode = Some(self.sandbox_mode());
        let mut settings = SandboxSettings { mode, network, env, read, write, wrapper };
        for path in settings.read.iter_mut().chain(&mut settings.write) {
            *path = crate::files::resolved(&self.path(path)).components().collect();
        }
        let words = match &settings.wrapper {
            Some(Wrapper::Words(words)) => words.clone(),
            // A line with `$@` is meant for a shell.
            Some(Wrapper::Line(line)) if line.contains("$@") => return Ok(settings),
            Some(Wrapper::Line(line)) => shlex::split(line).ok_or_else(|| {
                Error::usage("`wrapper` under [sandbox] has a quote that is not closed")
            })?,
            None => Vec::new(),
        };
        // The wrapper starts in a worktree, whose copy of a script is an agent's to rewrite.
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
