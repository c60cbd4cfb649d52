//! A run that this process leads.

use std::{path::PathBuf, rc::Rc};

use tokio_util::sync::DropGuard;
use tracing::Instrument;

use super::{control::Control, finish::finish, input, stop, workspace::Workspace};
use crate::{
    checks::{Checker, Progress, Settings},
    engine::{Allowance, Steps, replay},
    error::Result,
    journal::{Entry, Lease, Recorder},
    model::{
        job::Job,
        outcome::{Outcome, State},
        remark::Remark,
        state::RunState,
        stop::{Flow, Halt},
    },
    repo::Repo,
    team::{Parts, TurnSource, Turns},
    workflows::{self, Services},
    worktrees::{WorktreeId, Worktrees},
};

/// A run that this process is the lead of. If it is dropped, the run counts as interrupted.
#[must_use = "nothing happens until `lead` is awaited"]
pub struct Run {
    pub(crate) services: Services,
    /// Where its segment starts.
    pub(crate) start: RunState,
    /// Whether its success is not the end yet, since `spar land` has more to do.
    pub(super) is_landing: bool,
    /// Whether its end is no news, and so is not for `[notify]`.
    pub(super) is_quiet: bool,
    workspace: Workspace,
    control: Control,
    _lease: Lease,
}

impl Run {
    /// `repo` is confined as `job` says, and `folder` holds its worktrees.
    pub(crate) fn new(
        workspace: &Workspace,
        repo: Repo,
        job: Job,
        folder: PathBuf,
        start: RunState,
        lease: Lease,
        control: Control,
    ) -> Result<Self> {
        let journal = workspace.journal.clone();
        let job = Rc::new(job);
        let recorder = Recorder::new(&journal, &job.run, control.observer.clone())?;
        recorder.stamp().attempt = start.attempt;
        let worktrees = Rc::new(Worktrees::new(
            repo.clone(),
            job.clone(),
            job.brief(),
            recorder.clone(),
            folder,
        ));
        let checker = Rc::new(Checker::new(
            repo.clone(),
            Settings::of(&job),
            worktrees.get(WorktreeId::Check),
            journal.run_folder(&job.run),
            Progress::Journal(recorder.clone()),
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
            Steps::new(journal.clone(), recorder.clone(), start.segment, control.cancel.clone());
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
        Ok(Self {
            services,
            start,
            is_landing: false,
            is_quiet: false,
            workspace: workspace.clone(),
            control,
            _lease: lease,
        })
    }

    /// What `spar tail` and [`Workspace::resume`] know it by.
    pub fn id(&self) -> &str {
        &self.services.job.run
    }

    /// The branch that it works on.
    pub fn branch(&self) -> Option<&str> {
        self.services.job.branch.as_deref()
    }

    pub(crate) fn remote_branch(&self) -> Option<&str> {
        self.services.job.remote_branch()
    }

    /// Takes the run through its workflow. A stuck or failed run is an [`Outcome`] too: an error
    /// means that it was refused before any turn, or could not record its own end.
    pub async fn lead(self) -> Result<Outcome> {
        let workspace = self.workspace.clone();
        let command = self.services.job.notify.clone();
        let is_landing = self.is_landing;
        let is_quiet = self.is_quiet;
        let mut outcome = self.lead_to_outcome().await?;
        if !(is_quiet || (is_landing && outcome.result == State::Success)) {
            workspace.notify(command.as_deref(), &mut outcome).await;
        }
        Ok(outcome)
    }

    async fn lead_to_outcome(mut self) -> Result<Outcome> {
        let span = tracing::info_span!("run", id = self.id());
        let _stoppable = self.listen_for_stop()?;
        let mut waiting = Vec::new();
        let (run, ended, inbox) = loop {
            let mut run = self.start.clone();
            let advance = workflows::advance(&self.services, &mut run).instrument(span.clone());
            let mut ended = Box::pin(advance).await;
            self.services.turns.team().dismiss_all().await;
            run.attempt = self.services.recorder.stamp().attempt;
            match self.replay_next_segment().await {
                Ok(true) => continue,
                Err(halt) if !matches!(ended, Err(Halt::Refused(_))) => ended = Err(halt),
                _ => {}
            }
            let inbox = self.services.journal.lock_inbox(self.id()).await?;
            match self.after_remarks(&run, &ended, &mut waiting)? {
                Some(next) => self.begin_segment(next).await?,
                None => break (run, ended, inbox),
            }
        };
        let outcome =
            Box::pin(finish(&self.services, run, ended, &self.control).instrument(span)).await?;
        drop(inbox);
        let job = &self.services.job;
        // The run has its outcome, and the next one tries again.
        if let Err(error) = self.workspace.trim_pool(job.limits.pool.into()).await {
            tracing::warn!(%error, "cannot remove idle worktrees");
        }
        Ok(outcome)
    }

    /// Where to go on from, if remarks wait. `before` are those that waited when this segment began, and
    /// they alone begin no other.
    fn after_remarks(
        &self,
        run: &RunState,
        ended: &Flow<()>,
        before: &mut Vec<Remark>,
    ) -> Result<Option<RunState>> {
        let Services { job, journal, turns, .. } = &self.services;
        let waiting = journal.waiting_remarks(&job.run)?;
        if waiting.is_empty() || waiting == std::mem::replace(before, waiting.clone()) {
            return Ok(None);
        }
        Ok(input::after_remark(job, run.clone(), ended, turns.take_untold_remark()?))
    }

    async fn begin_segment(&mut self, start: RunState) -> Result<()> {
        let Services { job, journal, recorder, steps, allowance, .. } = &mut self.services;
        recorder.record(Vec::new(), vec![Entry::segment_start(&job.run, &start)]).await?;
        recorder.stamp().attempt = start.attempt;
        let cancel = self.control.cancel.clone();
        *steps = Steps::new(journal.clone(), recorder.clone(), start.segment, cancel).into();
        *allowance = Allowance::new(start.attempt, start.last_attempt);
        self.start = start;
        Ok(())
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
        let Services { job, journal, .. } = &self.services;
        let segment = self.start.segment;
        let cancel = &self.control.cancel;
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
        self.begin_segment(next).await?;
        Ok(true)
    }
}
