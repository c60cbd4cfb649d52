//! A run that this process leads.

use std::{path::PathBuf, rc::Rc};

use tokio_util::sync::DropGuard;
use tracing::Instrument;

use super::{control::Control, finish::finish, stop, workspace::Workspace};
use crate::{
    checks::{Checker, Settings},
    engine::{Allowance, Steps, replay},
    error::Result,
    journal::{Entry, Lease, Recorder},
    model::{
        job::Job,
        outcome::Outcome,
        state::RunState,
        stop::{Flow, Halt},
    },
    team::{Parts, TurnSource, Turns},
    workflows,
    workflows::Services,
    worktrees::{WorktreeId, Worktrees},
};

/// A run that this process is the lead of. If it is dropped, the run counts as interrupted.
#[must_use = "nothing happens until `lead` is awaited"]
pub struct Run {
    pub(crate) services: Services,
    /// Where its segment starts.
    pub(crate) start: RunState,
    workspace: Workspace,
    control: Control,
    _lease: Lease,
}

impl Run {
    /// `folder` holds its worktrees.
    pub(crate) fn new(
        workspace: &Workspace,
        (job, folder): (Job, PathBuf),
        start: RunState,
        lease: Lease,
        control: Control,
    ) -> Result<Self> {
        let (repo, journal, job) =
            (workspace.repo.for_run(&job.run), workspace.journal.clone(), Rc::new(job));
        let recorder = Recorder::new(&journal, &job.run, control.observer.clone())?;
        recorder.stamp().attempt = start.attempt;
        let worktrees =
            Rc::new(Worktrees::new(repo.clone(), job.clone(), recorder.clone(), folder));
        let checker = Rc::new(Checker::new(
            repo.clone(),
            Settings::of(&job),
            worktrees.get(WorktreeId::Check),
            journal.run_folder(&job.run),
            Some(recorder.clone()),
            control.cancel.clone(),
        ));
        let turns = Turns::new(Parts {
            job: job.clone(),
            repo: repo.clone(),
            journal: journal.clone(),
            recorder: recorder.clone(),
            worktrees: worktrees.clone(),
            checker: checker.clone(),
            source: TurnSource::of(&job, control.script.clone())?,
            cancel: control.cancel.clone(),
            permit: control.permit.clone(),
        })?;
        let steps =
            Steps::new(journal.clone(), recorder.clone(), start.segment, control.cancel.clone())?;
        let services = Services {
            steps: steps.into(),
            allowance: Allowance::new(start.attempt, start.last_attempt),
            turns: turns.into(),
            base_lock: Rc::default(),
            job,
            checker,
            worktrees,
            repo,
            journal,
            recorder,
        };
        Ok(Self { services, start, workspace: workspace.clone(), control, _lease: lease })
    }

    /// What `spar tail` and [`Workspace::resume`] know it by.
    pub fn id(&self) -> &str {
        &self.services.job.run
    }

    /// The branch that it works on.
    pub fn branch(&self) -> Option<&str> {
        self.services.job.branch.as_deref()
    }

    /// Takes the run through its workflow. A stuck or failed run is an [`Outcome`] too: an error
    /// means that it was refused before any turn, or could not record its own end.
    pub async fn lead(mut self) -> Result<Outcome> {
        let span = tracing::info_span!("run", id = self.id());
        let _stoppable = self.listen_for_stop()?;
        // Only a replay takes more than one segment at a time.
        let (run, ended) = loop {
            let mut run = self.start.clone();
            let advance = workflows::advance(&self.services, &mut run).instrument(span.clone());
            let ended = Box::pin(advance).await;
            self.services.turns.team().dismiss_all().await;
            match self.replay_next_segment().await {
                Ok(true) => {}
                Err(halt) if !matches!(ended, Err(Halt::Refused(_))) => break (run, Err(halt)),
                _ => break (run, ended),
            }
        };
        let is_in_batch = self.control.permit.is_some();
        let outcome =
            Box::pin(finish(&self.services, run, ended, is_in_batch).instrument(span)).await?;
        let job = &self.services.job;
        // The run has its outcome, and the next one tries again.
        if let Err(error) = self.workspace.trim_pool(&job.run, job.limits.pool.into()).await {
            tracing::warn!(%error, "cannot remove idle worktrees");
        }
        Ok(outcome)
    }

    /// Lets this team be stopped by itself, until the guard is dropped.
    pub(crate) fn listen_for_stop(&self) -> Result<Option<DropGuard>> {
        let folder = self.services.journal.run_folder(self.id());
        let listen = |_| stop::listen(&folder, self.control.cancel.clone());
        self.control.permit.as_ref().map(listen).transpose()
    }

    /// When a replay's segment has ended: halts if it strayed from the recording, and otherwise moves
    /// on to the next recorded segment, with what a person brought to it. Says whether there is one.
    async fn replay_next_segment(&mut self) -> Flow<bool> {
        let Services { job, journal, recorder, steps, allowance, .. } = &mut self.services;
        let (segment, cancel) = (self.start.segment, &self.control.cancel);
        let Some(replay) = job.options.replay.as_ref().filter(|_| !cancel.is_cancelled()) else {
            return Ok(false);
        };
        if let Some(difference) = replay::first_difference(journal, replay, &job.run, segment)? {
            return Err(Halt::stuck(format!("the replay differs at step {difference}")));
        }
        let next = journal.segment_start(&replay.of, segment + 1)?;
        let Some(next) = next.filter(|_| !replay.goes_live(Some(segment))) else {
            return Ok(false);
        };
        recorder.record(Vec::new(), vec![Entry::segment_start(&job.run, &next)]).await?;
        recorder.stamp().attempt = next.attempt;
        *steps =
            Steps::new(journal.clone(), recorder.clone(), next.segment, cancel.clone())?.into();
        *allowance = Allowance::new(next.attempt, next.last_attempt);
        self.start = next;
        Ok(true)
    }
}
