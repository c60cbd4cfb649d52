//! What the commands that lead a run share: signals, live progress and the outcome.

use std::{
    io::{IsTerminal, stderr, stdin},
    sync::Arc,
};

use spar_actors::secrets::redact;
use tokio_util::sync::CancellationToken;

use super::{
    Global,
    output::{Exit, print, print_json},
    review::Format,
    signals,
};
use crate::{
    error::Result,
    lead::{Amendments, Job, Resumed, Run, Watch, Workspace},
    model::{check::CheckKind, outcome::Outcome},
    views::{
        live::Live,
        summary::summary,
        terminal::{Paint, Tone, rows_of, say},
    },
};

/// The user's view of one run.
pub struct Console {
    live: Arc<Live>,
    cancel: CancellationToken,
}

impl Console {
    /// From here on, a signal stops the run cleanly.
    pub fn gather() -> Result<Self> {
        let live = Arc::new(Live::new());
        let shown = live.clone();
        Ok(Self { live, cancel: signals::listen(move || shown.finish())? })
    }

    pub fn watch(&self) -> Watch {
        let live = self.live.clone();
        Watch {
            observer: Arc::new(move |mail| live.show(mail)),
            cancel: self.cancel.clone(),
            permit: None,
        }
    }

    /// Shows `run` until it ends. At a terminal, a question is put to the user and the run goes on.
    pub async fn follow(self, mut run: Run) -> Result<Outcome> {
        introduce(&run.job);
        let repo = run.repo.clone();
        loop {
            self.live.start(run.cost()?);
            let outcome = run.lead().await;
            self.live.finish();
            let outcome = outcome?;
            let Some(answer) = self.put_question(&outcome).await else { return Ok(outcome) };
            let workspace = Workspace::open(repo.clone()).await?;
            let row = workspace.journal.find_run(Some(&outcome.run))?;
            let amendments = Amendments { answer: Some(answer), ..Amendments::default() };
            run = match workspace.resume(&row, amendments, self.watch()).await? {
                Resumed::Running(run) => *run,
                Resumed::Finished(outcome) => return Ok(*outcome),
            };
        }
    }

    async fn put_question(&self, outcome: &Outcome) -> Option<String> {
        let question = outcome
            .question
            .as_ref()
            .filter(|_| stdin().is_terminal() && stderr().is_terminal())?;
        let invitation = Paint::Stderr
            .text(Tone::Strong, "Your answer, on one line (or just Enter, to decide later):");
        say(&format!("\n{}\n\n{invitation}", Paint::Stderr.text(Tone::Plain, question)));
        let (sender, typed) = tokio::sync::oneshot::channel();
        // Not a blocking task: the runtime would wait for that one when Ctrl-C ends the process.
        std::thread::spawn(move || sender.send(stdin().lines().next()));
        let answer = self.cancel.run_until_cancelled(typed).await?.ok()??.ok()?;
        Some(answer).filter(|answer| !answer.trim().is_empty())
    }
}

/// Says what spar chose, and what the agents may do, before any of them starts.
fn introduce(job: &Job) {
    let paint = Paint::Stderr;
    let mut agents = Vec::new();
    let proofs = job.options.subject.as_ref().map(|subject| subject.prove);
    if job.options.replay.as_ref().is_some_and(|replay| replay.live_from.is_none()) {
        agents.push("none: the replies are recorded".into());
    } else if let Some((roles, _)) = job.roles.as_ref().zip(proofs) {
        agents.push(format!("{} reviews, read-only", roles.reviewer.agent.name));
    } else if let Some(roles) = &job.roles {
        agents.push(roles.pairing());
        agents.extend(roles.powers());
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
    let branch = job
        .branch
        .iter()
        .map(|branch| format!("{branch}, from {}", job.base.commit.short()))
        .collect();
    say(&paint.text(Tone::Strong, format!("{}: {}", job.ticket.id, job.ticket.title)));
    for (label, lines) in
        [("run", vec![job.run.clone()]), ("branch", branch), ("agents", agents), ("checks", checks)]
    {
        let lines: Vec<_> = lines.iter().map(|line| paint.text(Tone::Plain, line)).collect();
        rows_of(paint, label, &lines).for_each(|row| say(&row));
    }
    say("");
}

pub fn conclude(outcome: &Outcome, global: &Global) -> Result<Exit> {
    if let Some(review) = &outcome.review {
        return super::review::conclude(review, outcome, Format::Terminal, global);
    }
    if global.json { print_json(outcome) } else { print(&summary(outcome)) }?;
    Ok(outcome.result.into())
}
