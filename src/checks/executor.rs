//! Running one of a project's commands under a keeper: a check, or a commit with its hooks.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use spar_actors::{
    process::{Ending, Launch, Log, Stream, Timeouts, Watcher, time_awake},
    sandbox::Policy,
    secrets::redacted,
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Aborted, Checked, Settings, excerpt::Excerpt};
use crate::{
    ecosystems::{Environment, is_noise},
    error::{Context, Error, Result},
    files,
    journal::{Observer, Recorder},
    model::{
        check::Ran,
        git::TreeId,
        mail::{Mail, Notice},
    },
    repo::{Repo, Worktree, fixed_args},
};

/// How often a command is started, if its keeper keeps being killed.
pub const STARTS: usize = 3;
/// No runner's line about one test is longer.
const MAX_LINE: usize = 2000;

/// A command, all its input, and what it may reach.
#[derive(Clone)]
pub struct Script {
    command: Vec<String>,
    stdin: String,
    policy: Option<Policy>,
}

impl Script {
    pub fn shell(line: &str) -> Self {
        // On one stream, errors stay beside the output that led to them.
        Self::new(["sh", "-c", &format!("exec 2>&1\n{line}")], "")
    }

    /// One of spar's own scripts, given its `text`.
    pub fn file(text: &str, args: &[&str]) -> Self {
        Self::new(["sh", "-c", text, "sh"].into_iter().chain(args.iter().copied()), "")
    }

    /// Commits what is staged, with the hooks. The lead signs the commit that it makes from this one.
    pub fn commit(message: &str) -> Self {
        let commit = ["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"];
        Self::new(["git"].into_iter().chain(fixed_args()).chain(commit), message)
    }

    fn new<'a>(command: impl IntoIterator<Item = &'a str>, stdin: &str) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            stdin: stdin.into(),
            policy: None,
        }
    }

    pub fn confined(self, policy: Option<Policy>) -> Self {
        Self { policy, ..self }
    }

    pub fn launch(
        self,
        worktree: &Worktree,
        mut environment: Environment,
    ) -> (Launch, Option<Policy>) {
        let Self { command, stdin, policy } = self;
        environment.under(policy.as_ref(), worktree);
        (
            Launch {
                command,
                folder: worktree.path().into(),
                env: environment.into_pairs(),
                stdin,
                ..Launch::default()
            },
            policy,
        )
    }
}

/// Who is told of each command as it starts and ends.
#[derive(Clone)]
pub enum Progress {
    Journal(Recorder),
    /// For checks that belong to no run.
    Observer(Observer),
}

/// Runs one command at a time, in a worktree that is ready for it.
#[derive(Clone)]
pub struct Executor {
    pub repo: Repo,
    pub settings: Rc<Settings>,
    /// The run's own, for logs.
    pub folder: PathBuf,
    pub progress: Progress,
    pub cancel: CancellationToken,
}

impl Executor {
    pub(super) async fn announce(&self, name: &str, command: &str) -> Result<Announced> {
        let (name, command) = (name.to_owned(), command.to_owned());
        self.post(Notice::CheckStart { name: name.clone(), command: command.clone() }).await?;
        Ok(Announced { name, command, started: time_awake() })
    }

    pub async fn post(&self, mail: impl Into<Mail>) -> Result<()> {
        match &self.progress {
            Progress::Journal(recorder) => return recorder.post(mail).await,
            Progress::Observer(observer) => observer(&mail.into()),
        }
        Ok(())
    }

    pub async fn warn(&self, text: String) -> Result<()> {
        match &self.progress {
            Progress::Journal(recorder) => recorder.warn(text).await,
            Progress::Observer(_) => self.post(Notice::Warning { text }).await,
        }
    }

    /// How it went, and where its whole output is; `None` if its keeper was killed. `read` gets
    /// each line, without colours or secrets.
    pub(super) async fn run(
        &self,
        name: &str,
        (launch, policy): (Launch, Option<Policy>),
        timeouts: Timeouts,
        read: impl FnMut(&str),
    ) -> Checked<Option<(Ran, PathBuf)>> {
        let (mut output, log) = Output::create(&self.folder, name, read)?;
        let started = time_awake();
        let is_confined = policy.is_some();
        let ending =
            self.repo.launcher().run(launch, policy, timeouts, &self.cancel, &mut output).await;
        let (took, excerpt) = (time_awake() - started, output.excerpt.text());
        match ending.cannot("start a keeper")? {
            Ending::Cancelled => Err(Aborted::Cancelled),
            Ending::Lost => Ok(None),
            // A sandbox that does not start says nothing about the code.
            Ending::NotStarted(why) if is_confined => {
                let error =
                    Error::failure(format!("cannot start `{name}`: {why}\n{excerpt}").trim_end());
                Err(error.hint("`spar doctor` tries the sandbox. Mend it, then resume").into())
            }
            ending => Ok(Some((Ran { ending, took, excerpt }, log))),
        }
    }
}

pub fn killed(name: &str) -> Aborted {
    Error::failure(format!("the keeper of `{name}` was killed {STARTS} times")).into()
}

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

/// Work that the user is shown as a check, though it is no single command.
pub(super) struct Announced {
    name: String,
    command: String,
    started: std::time::Duration,
}

impl Announced {
    pub fn ended(self, tree: &TreeId, passed: bool) -> Notice {
        let Self { name, command, started } = self;
        let seconds = (time_awake() - started).as_secs_f64();
        Notice::Check { name, command, tree: tree.clone(), passed, cached: false, seconds }
    }
}
