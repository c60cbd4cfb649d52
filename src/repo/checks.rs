//! Running a project's own commands in a worktree: its checks, and a commit with its hooks.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use spar_actors::{
    process::{Ending, Launch, Log, Tail, Timeouts},
    secrets::redact,
};
use tokio_util::sync::CancellationToken;

use super::{Worktree, git::fixed_args};
use crate::{
    error::{Context, Result},
    files,
    inputs::regex,
};

/// How one command went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    pub took: Duration,
    /// The parts of its output that are most likely to explain a failure.
    pub excerpt: String,
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

/// A command, and all its input.
#[derive(Clone)]
pub struct Script {
    command: Vec<String>,
    stdin: String,
}

impl Script {
    pub fn shell(line: &str) -> Self {
        // On one stream, errors stay beside the output that led to them.
        Self {
            command: vec!["sh".into(), "-c".into(), format!("exec 2>&1\n{line}")],
            stdin: String::new(),
        }
    }

    /// Commits what is staged.
    pub fn commit(message: &str) -> Self {
        let commit = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
        let command =
            ["git"].into_iter().chain(fixed_args()).chain(commit).map(Into::into).collect();
        Self { command, stdin: message.replace('\0', "") }
    }
}

impl Worktree {
    /// Runs `script` under a keeper, with its whole output in `log`.
    pub async fn run(
        &self,
        script: Script,
        log: &Path,
        timeouts: Timeouts,
        cancel: &CancellationToken,
    ) -> Result<Ran> {
        log.parent().map_or(Ok(()), files::private_folder)?;
        let mut file = Log::create(log).cannot_at("create", log)?;
        let mut excerpt = Excerpt::default();
        let mut watcher = |line: &str| {
            file.push(line);
            excerpt.push(line);
        };
        let Script { command, stdin } = script;
        let launch = Launch { command, folder: self.path().into(), env: Vec::new(), stdin };
        let started = Instant::now();
        let ending = self
            .launcher()
            .run(launch, timeouts, cancel, &mut watcher)
            .await
            .cannot("start a keeper")?;
        Ok(Ran { ending, took: started.elapsed(), excerpt: excerpt.text() })
    }
}

/// The end of some output, and the first lines before that which speak of a failure.
struct Excerpt {
    tail: Tail,
    first_failures: Vec<String>,
    /// How many more lines belong to the last failure.
    following: usize,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self { tail: Tail::new(6000), first_failures: Vec::new(), following: 0 }
    }
}

impl Excerpt {
    const FAILURE_LINES: usize = 60;
    const WIDTH: usize = 400;

    fn push(&mut self, line: &str) {
        let line = redact(line);
        let line = console::strip_ansi_codes(&line[..line.floor_char_boundary(Self::WIDTH)]);
        self.tail.push(&line);
        if self.first_failures.len() == Self::FAILURE_LINES {
            return;
        }
        if regex!(r"FAIL|(?i:\berror\b|\bfailed\b|panicked|assertion|traceback|not ok)")
            .is_match(&line)
        {
            self.following = 6;
        }
        if let Some(left) = self.following.checked_sub(1) {
            self.following = left;
            self.first_failures.push(line.into());
        }
    }

    fn text(&self) -> String {
        let earlier = if self.tail.is_cut() { &self.first_failures[..] } else { &[] };
        [earlier, &[self.tail.text()]].concat().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_failure_survives_a_long_output() {
        let mut excerpt = Excerpt::default();
        let noise = || std::iter::repeat_n("test error_handling ... ok", 5000);
        noise()
            .chain(["\x1b[31mFAILED\x1b[0m adds", "  got 3"])
            .chain(noise())
            .chain(["1 failed"])
            .for_each(|line| excerpt.push(line));
        let text = excerpt.text();
        assert!(
            text.starts_with("FAILED adds\n  got 3\n")
                && text.ends_with("ok\n1 failed")
                && text.len() < 7000
        );
    }
}
