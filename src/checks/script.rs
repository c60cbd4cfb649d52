//! Running one of a project's commands under a keeper: a check, or a commit with its hooks.

use std::{path::PathBuf, sync::LazyLock};

use spar_actors::{
    process::{Ending, Launch, Log, Stream, Tail, Timeouts, Watcher, time_awake},
    secrets::redacted,
};
use uuid::Uuid;

use super::{Aborted, Checked, Checker, environment::Environment, runners};
use crate::{
    error::{Context, Error},
    files,
    model::{check::Ran, git::Snapshot},
    repo::{Worktree, fixed_args},
};

/// How often a command is started, if its keeper keeps being killed.
pub const STARTS: usize = 3;
/// No runner's line about one test is longer.
const MAX_LINE: usize = 2000;

/// Every line of output meets this, so it takes the fast engine.
static FAILURE: LazyLock<regex::Regex> = LazyLock::new(|| {
    let words =
        r"(?-u)FAIL|(?i:\berror\b|\bfailed\b|panicked|assertion|traceback|not ok|not found$)";
    regex::Regex::new(words).expect("a valid pattern")
});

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

    pub(super) fn launch(self, worktree: &Worktree, environment: Environment) -> Launch {
        let Self { command, stdin } = self;
        Launch { command, folder: worktree.path().into(), env: environment.into_pairs(), stdin }
    }
}

impl Checker {
    /// Runs `script` to its own end in `worktree`, which shows `files`.
    pub async fn execute(
        &self,
        worktree: &Worktree,
        name: &str,
        script: Script,
        files: &Snapshot,
    ) -> Checked<Ran> {
        for _ in 0..STARTS {
            let launch = script.clone().launch(worktree, Environment::of(worktree));
            let ran = self.run(name, launch, self.settings.timeouts, |_| {}).await;
            if let Ok(Some((ran, _))) = ran {
                return Ok(ran);
            }
            worktree.open(&files.head).await?;
            worktree.reset(files).await?;
            ran?;
        }
        Err(killed(name))
    }

    /// How it went, and where its whole output is; `None` if its keeper was killed. `read` gets
    /// each line, without colours or secrets.
    pub(super) async fn run(
        &self,
        name: &str,
        launch: Launch,
        timeouts: Timeouts,
        read: impl FnMut(&str),
    ) -> Checked<Option<(Ran, PathBuf)>> {
        let folder = self.folder.join("checks");
        files::private_folder(&folder)?;
        let log = folder.join(format!("{name}-{}.log", &Uuid::new_v4().simple().to_string()[..8]));
        let file = Log::create(&log).cannot_at("create", &log)?;
        let mut output = Output { file, excerpt: Excerpt::default(), read };
        let (started, _writing) = (time_awake(), self.repo.writing());
        let ending = self.repo.launcher().run(launch, timeouts, &self.cancel, &mut output).await;
        let (took, excerpt) = (time_awake() - started, output.excerpt.text());
        match ending.cannot("start a keeper")? {
            Ending::Cancelled => Err(Aborted::Cancelled),
            Ending::Lost => Ok(None),
            ending => Ok(Some((Ran { ending, took, excerpt }, log))),
        }
    }
}

pub fn killed(name: &str) -> Aborted {
    Error::failure(format!("the keeper of `{name}` was killed {STARTS} times")).into()
}

struct Output<F> {
    file: Log,
    excerpt: Excerpt,
    read: F,
}

impl<F: FnMut(&str)> Watcher for Output<F> {
    fn line(&mut self, _: Stream, line: &str) {
        self.file.queue(line);
        let line = redacted(line);
        let line = &line[..line.floor_char_boundary(MAX_LINE)];
        let line =
            if line.contains('\x1b') { console::strip_ansi_codes(line) } else { line.into() };
        (self.read)(&line);
        if !runners::is_noise(&line) {
            self.excerpt.push(&line);
        }
    }

    fn caught_up(&mut self) {
        self.file.flush();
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
        let line = &line[..line.floor_char_boundary(Self::WIDTH)];
        self.tail.push(line);
        if self.first_failures.len() == Self::FAILURE_LINES {
            return;
        }
        if FAILURE.is_match(line) {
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
            .chain(["FAILED adds", "  got 3"])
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
