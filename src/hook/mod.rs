//! `spar hook`: verifying what an agent has changed in a chat, each time that it wants to stop.

mod answer;
mod base;
mod chat;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use spar_actors::process::Launcher;

pub use self::answer::{Answer, OUT_OF_TIME};
use self::{
    answer::Report,
    chat::{Chat, ChatFile},
};
use crate::{
    api::{Control, Workspace},
    error::{Error, Result},
    inputs::config::Config,
    model::{
        git::Snapshot, job::Job, options::Options, sandbox::SandboxChoice, stop::StopReason,
        task::Ticket,
    },
    repo::Repo,
};

/// The fields that Claude Code, Codex and Gemini CLI all send.
#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "hook_event_name")]
    pub kind: EventKind,
    session_id: String,
    cwd: Option<PathBuf>,
    /// Whether the agent has gone on because of a hook, with no word from the user since.
    #[serde(default)]
    stop_hook_active: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum EventKind {
    SessionStart,
    Stop,
    /// Gemini CLI's name for `Stop`.
    AfterAgent,
    #[serde(other)]
    Other,
}

/// What the command line gives the hook.
pub struct Hook {
    pub config: Option<PathBuf>,
    pub sandbox: Option<SandboxChoice>,
    /// Stopped when the time for checks is up.
    pub control: Control,
}

impl Hook {
    pub async fn answer(&self, event: &Event) -> Result<Answer> {
        if event.kind == EventKind::Other || Launcher::is_inside_a_run() {
            return Ok(Answer::default());
        }
        let Some(repo) = checkout_of(event).await else { return Ok(Answer::default()) };
        // With both the plugin and `init --hook`, two processes get each event, and one answers.
        let Some(file) = ChatFile::lock(&repo, &event.session_id)? else {
            return Ok(Answer::default());
        };
        match (event.kind, file.read()) {
            (EventKind::SessionStart, Some(chat)) => file.write(&chat).map(|()| Answer::default()),
            (EventKind::SessionStart, None) => {
                self.begin(&repo, &file).await.map(|()| Answer::default())
            }
            (_, Some(chat)) => Box::pin(self.stop(&repo, &file, chat, event)).await,
            (_, None) => self.begin_again(&repo, &file, "did not see this chat begin").await,
        }
    }

    async fn begin(&self, repo: &Repo, file: &ChatFile) -> Result<()> {
        file.write(&Chat::begin(repo, file, self.config.as_deref()).await?)?;
        ChatFile::remove_old(repo).await
    }

    async fn begin_again(&self, repo: &Repo, file: &ChatFile, why: &str) -> Result<Answer> {
        self.begin(repo, file).await?;
        Ok(Answer::tell(format!(
            "spar {why}, so it has not checked the work so far. It checks what changes from now on."
        )))
    }

    async fn stop(
        &self,
        repo: &Repo,
        file: &ChatFile,
        mut chat: Chat,
        event: &Event,
    ) -> Result<Answer> {
        let now = repo.checkout_files().await?;
        let report = match chat.history.report_on(&now.tree) {
            _ if now.tree == chat.start.files.tree => Report::default(),
            Some(known) => known,
            None => {
                repo.require_idle().map_err(|error| Error::usage(error.message))?;
                let Some(base) = base::without_the_chat(repo, &chat.start, &now).await? else {
                    let why = "cannot tell from git's reflog which commits are this chat's";
                    return self.begin_again(repo, file, why).await;
                };
                let report = Box::pin(self.verify(repo, &chat, base, &now)).await;
                report.unwrap_or_else(|error| Report::unknown(&error))
            }
        };
        let answer = chat.history.answer(&now.tree, report, event.stop_hook_active);
        file.write(&chat).map(|()| answer)
    }

    async fn verify(
        &self,
        repo: &Repo,
        chat: &Chat,
        base: Snapshot,
        now: &Snapshot,
    ) -> Result<Report> {
        if base.tree == now.tree {
            return Ok(Report::default());
        }
        let base = repo.commit_scratch(&base, "The files without the chat's changes").await?;
        let work = Snapshot { head: base.clone(), tree: now.tree.clone() };
        let head = repo.commit_scratch(&work, "The chat's changes").await?;
        let config = Config { sandbox_flag: self.sandbox, ..chat.config(repo)? };
        let current = Config::load(repo.root(), self.config.as_deref());
        let has_old_settings = !current.is_ok_and(|current| current.digest == config.digest);
        let options = Options { is_hook: true, no_new_failures: true, ..Options::for_review() };
        let ticket = Ticket::parse("The changes of a chat", None)?;
        let mut job = Job::to_verify(repo, config, (base, head), ticket, options).await?;
        job.notify = None;
        if has_old_settings {
            job.warnings.push(
                "spar's settings have changed since this chat began. They hold from the next chat."
                    .into(),
            );
        }
        let run = Workspace::of(repo.clone()).await?.begin(job, self.control.clone()).await?;
        let clone = run.services.checker.installer.clean.path().display().to_string();
        let mut outcome = run.lead().await?;
        // An agent that is shown a path in the clone would edit the file there.
        let in_checkout = |reason: StopReason| {
            reason.map(|text| text.replace(&format!("{clone}/"), "").replace(&clone, "."))
        };
        outcome.reason = outcome.reason.map(in_checkout);
        Ok(Report::of(&outcome))
    }
}

/// The user's checkout that the chat works in, if there is one.
async fn checkout_of(event: &Event) -> Option<Repo> {
    let current = Repo::discover(event.cwd.as_deref().unwrap_or(Path::new("."))).await.ok();
    // Claude Code's `cwd` follows its shell, which may have gone into a submodule or out of the project.
    let project = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    let project = match project.filter(|it| current.as_ref().is_none_or(|repo| repo.root() != it)) {
        Some(folder) => Repo::discover(&folder).await.ok(),
        None => None,
    };
    let is_other = |project: &Repo| {
        current.as_ref().is_none_or(|repo| repo.common_folder() != project.common_folder())
    };
    let repo = project.filter(is_other).or(current)?;
    // A repository of dotfiles is no project, and a run's own folder is reviewed when the run goes on.
    let is_home =
        std::env::home_dir().is_some_and(|home| crate::files::resolved(&home) == repo.root());
    (!is_home && !repo.worktree(repo.root().into(), None).exists()).then_some(repo)
}
