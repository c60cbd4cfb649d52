//! Running one of a project's commands under a keeper: a check, or a commit with its hooks.

use std::{path::PathBuf, rc::Rc};

use spar_actors::process::{Ending, Timeouts, time_awake};
use tokio_util::sync::CancellationToken;

use super::{Aborted, Checked, Settings, output::Output, script::ConfinedLaunch};
use crate::{
    error::{Context, Error, Result},
    journal::{Observer, Recorder},
    model::{
        check::Ran,
        git::TreeId,
        mail::{Mail, Notice},
    },
    repo::Repo,
};

/// How often a command is started, if its keeper keeps being killed.
pub const STARTS: usize = 3;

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
        let name = name.to_owned();
        let command = command.to_owned();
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
        ConfinedLaunch { launch, policy }: ConfinedLaunch,
        timeouts: Timeouts,
        read: impl FnMut(&str),
    ) -> Checked<Option<(Ran, PathBuf)>> {
        let (mut output, log) = Output::create(&self.folder, name, read)?;
        let started = time_awake();
        let is_confined = policy.is_some();
        let ending =
            self.repo.launcher().run(launch, policy, timeouts, &self.cancel, &mut output).await;
        let took = time_awake() - started;
        let excerpt = output.excerpt.text();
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

/// Calls `start` again for as long as it gives `None`, which means that a keeper was killed.
pub async fn restarting<T>(name: &str, start: impl AsyncFn() -> Checked<Option<T>>) -> Checked<T> {
    for _ in 0..STARTS {
        if let Some(result) = start().await? {
            return Ok(result);
        }
    }
    Err(Error::failure(format!("the keeper of `{name}` was killed {STARTS} times")).into())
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
