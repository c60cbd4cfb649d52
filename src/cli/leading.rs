//! What the commands that lead a run share: signals, live progress and questions.

use std::{
    io::{IsTerminal, stderr, stdin},
    sync::Arc,
};

use serde_json::json;
use spar_actors::secrets::redact;
use tokio_util::sync::CancellationToken;

use super::{Global, detach, signals};
use crate::{
    api::{Control, ResumeOptions, Resumed, Run, Workspace},
    error::Result,
    model::{
        check::CheckKind,
        job::{Job, JobKind},
        outcome::Outcome,
        sandbox::SandboxMode,
    },
    views::{
        live::Live,
        terminal::{Paint, Tone, rows_of, say},
    },
};

/// The user's view of one run.
pub struct Console {
    live: Arc<Live>,
    cancel: CancellationToken,
    /// Set with --detach, to whether JSON is wanted.
    detached: Option<bool>,
}

impl Console {
    /// From here on, a signal stops the run cleanly.
    pub fn gather(global: &Global) -> Result<Self> {
        let live = Arc::new(Live::new());
        let shown = live.clone();
        let detached = global.in_background.then_some(global.json);
        Ok(Self { live, detached, cancel: signals::listen(move || shown.finish())? })
    }

    pub fn control(&self) -> Control {
        let live = self.live.clone();
        Control {
            cancel: self.cancel.clone(),
            is_detached: self.detached.is_some(),
            ..Control::new(move |mail| live.show(mail))
        }
    }

    /// Shows `run` until it ends. At a terminal, a question is put to the user and the run goes on.
    pub async fn follow(&self, workspace: &Workspace, mut run: Run) -> Result<Outcome> {
        introduce(&run.services.job, run.services.repo.sandbox_mode());
        if let Some(is_json) = self.detached {
            let id = run.id();
            let told = workspace.journal.warnings(run.id())?;
            let mut warnings = run.services.job.warnings.clone();
            warnings.retain(|warning| !told.contains(warning));
            for row in rows_of(
                Paint::Stderr,
                "warning",
                &Vec::from_iter(warnings.iter().map(|it| Paint::Stderr.text(Tone::Doubt, it))),
            ) {
                say(&row);
            }
            let last = if is_json {
                json!({"run": id, "branch": run.branch(), "warnings": warnings}).to_string()
            } else {
                format!("Run {id} goes on in the background. `spar wait {id}` waits for its end.")
            };
            detach::leave(&workspace.journal.run_folder(id), &(last + "\n"))?;
        }
        loop {
            self.live.start(workspace.journal.bill(run.id())?.total.cost_usd);
            let outcome = run.lead().await;
            self.live.finish();
            let outcome = outcome?;
            let Some(answer) = self.put_question(&outcome).await else { return Ok(outcome) };
            let options = ResumeOptions { answer: Some(answer), ..ResumeOptions::default() };
            run = match workspace.resume(&outcome.run, options, self.control()).await? {
                Resumed::Running(run) => *run,
                Resumed::Finished(outcome) => return Ok(*outcome),
            };
        }
    }

    pub async fn follow_resumed(&self, workspace: &Workspace, resumed: Resumed) -> Result<Outcome> {
        match resumed {
            Resumed::Running(run) => self.follow(workspace, *run).await,
            Resumed::Finished(outcome) => Ok(*outcome),
        }
    }

    /// Whether the user says yes to `question`. With no terminal, there is no one to object.
    pub async fn agrees(&self, question: &str) -> bool {
        if !stdin().is_terminal() {
            return true;
        }
        say(&format!("{question} [y/N]"));
        self.read_line().await.is_some_and(|answer| is_yes(&answer))
    }

    async fn put_question(&self, outcome: &Outcome) -> Option<String> {
        let question = outcome
            .question
            .as_ref()
            .filter(|_| stdin().is_terminal() && stderr().is_terminal())?;
        let invitation = Paint::Stderr
            .text(Tone::Strong, "Your answer, on one line (or just Enter, to decide later):");
        say(&format!("\n{}\n\n{invitation}", Paint::Stderr.text(Tone::Plain, question)));
        self.read_line().await
    }

    async fn read_line(&self) -> Option<String> {
        let (sender, typed) = tokio::sync::oneshot::channel();
        // Not a blocking task: the runtime would wait for that one when Ctrl-C ends the process.
        std::thread::spawn(move || sender.send(stdin().lines().next()));
        let answer = self.cancel.run_until_cancelled(typed).await?.ok()??.ok()?;
        Some(answer).filter(|answer| !answer.trim().is_empty())
    }
}

pub fn is_yes(answer: &str) -> bool {
    ["y", "yes"].contains(&&*answer.trim().to_lowercase())
}

/// Says what spar chose, and what the agents may do, before any of them starts.
fn introduce(job: &Job, sandbox: SandboxMode) {
    let paint = Paint::Stderr;
    let mut agents = Vec::new();
    let proofs = if let JobKind::Review(subject) = &job.kind { Some(subject.prove) } else { None };
    if job.options.replay.as_ref().is_some_and(|replay| replay.live_from.is_none()) {
        agents.push("none: the replies are recorded".into());
    } else if let Some((roles, _)) = job.roles.as_ref().zip(proofs) {
        agents.push(format!("{} reviews, read-only", roles.reviewer.agent.name));
    } else if let (Some(roles), JobKind::Setup(_)) = (&job.roles, &job.kind) {
        agents.push(format!("{} proposes them, and spar tries them", roles.implementer.agent.name));
    } else if let Some(roles) = &job.roles {
        agents.push(roles.pairing());
        agents.extend(roles.powers(sandbox));
    }
    let checks = job
        .checks
        .setup
        .iter()
        .map(|setup| (CheckKind::Setup, setup.clone()))
        .chain(job.required_checks());
    let checks = checks
        .filter(|_| proofs != Some(false))
        .map(|(name, command)| format!("{name}: {}", redact(command)))
        .collect();
    let sandbox = Vec::from_iter((sandbox != SandboxMode::Off).then(|| sandbox.to_string()));
    let branch = job
        .branch
        .iter()
        .map(|branch| format!("{branch}, from {}", job.base.commit.short()))
        .collect();
    say(&paint.text(Tone::Strong, format!("{}: {}", job.kind.id(), job.kind.title())));
    for (label, lines) in [
        ("run", vec![job.run.clone()]),
        ("branch", branch),
        ("agents", agents),
        ("checks", checks),
        ("services", job.services.keys().cloned().collect()),
        ("sandbox", sandbox),
    ] {
        let lines: Vec<_> = lines.iter().map(|line| paint.text(Tone::Plain, line)).collect();
        for row in rows_of(paint, label, &lines) {
            say(&row);
        }
    }
    say("");
}
