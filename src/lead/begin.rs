//! Beginning a run, and handing it to its workflow.

use jiff::Timestamp;
use tracing::Instrument;

use super::{Halt, Job, Run, WORKFLOW, Watch, Workspace, progress::Progress, workflow};
use crate::{
    error::{Context, Error, Result},
    files,
    journal::{Entry, Lease, runs::RunRow},
    model::outcome::{Outcome, State},
};

impl Workspace {
    /// Paid work should be resumed, not repeated by accident.
    pub fn refuse_if_interrupted(&self, ticket: &str) -> Result<()> {
        match self.journal.latest_run_on(ticket)? {
            Some(RunRow { state: State::Interrupted, id, .. }) => Err(Error::usage(format!(
                "ticket {ticket} has an interrupted run"
            ))
            .hint(format!("continue it with `spar resume {id}`, or start over with --fresh"))),
            _ => Ok(()),
        }
    }

    /// Makes the job's branch and records the run.
    pub async fn begin(self, mut job: Job, watch: Watch) -> Result<Run> {
        let lease = Lease::take(&self.journal.run_folder(&job.run))?
            .ok_or_else(|| Error::failure(format!("the id {} is taken", job.run)))?;
        if !job.options.dry_run {
            files::private_folder(&job.home).map_err(|error| {
                error
                    .into_usage()
                    .hint("set `worktrees` under [paths] to a folder that you can write to")
            })?;
            // Git reports a worktree by its real path.
            job.home = job.home.canonicalize().cannot_at("resolve", &job.home)?;
        }
        if let Some(subject) = &job.options.subject {
            self.repo.pin_step(&job.run, &subject.head.clone().into()).await?;
        } else if !job.options.dry_run {
            let suffix = job.options.branch_suffix.iter().map(|suffix| format!("-{suffix}"));
            let slug = job.ticket.slug() + &suffix.collect::<String>();
            let elsewhere = match &job.options.destination {
                Some(to) => self.repo.remote_branches(&to.remote).await?,
                None => Vec::new(),
            };
            job.branch = Some(self.repo.create_branch(&slug, &job.base.commit, &elsewhere).await?);
        }
        let row = RunRow {
            id: job.run.clone(),
            ticket: job.ticket.id.clone(),
            branch: job.branch.clone(),
            workflow: WORKFLOW,
            started: Timestamp::now(),
            state: State::Running,
        };
        let recorded =
            job.options.replay.as_ref().map(|replay| self.journal.segment_start(&replay.of, 1));
        let start = recorded.transpose()?.flatten().unwrap_or_else(|| Progress::new(&job));
        let mut entries = vec![
            Entry::run(&row),
            job.entry()?,
            Entry::segment_start(&job.run, start.segment, &start),
        ];
        entries.extend(job.options.item.iter().map(|key| Entry::item(&job.run, key)));
        let run = Run::new(self, job, start, lease, watch)?;
        run.recorder.record(Vec::new(), entries).await?;
        Ok(run)
    }
}

impl Run {
    /// Takes a new or resumed run through its workflow, to its outcome.
    pub async fn lead(mut self) -> Result<Outcome> {
        let span = tracing::info_span!("run", id = self.job.run);
        let _stoppable = self.listen_for_stop()?;
        // Only a replay takes more than one segment at a time.
        let (progress, ended) = loop {
            let mut progress = self.start.clone();
            let ended = workflow::run(&self, &mut progress).instrument(span.clone()).await;
            self.team.dismiss_all().await;
            match self.replay_next_segment().await {
                Ok(true) => {}
                Ok(false) => break (progress, ended),
                Err(halt) => {
                    break (
                        progress,
                        if matches!(ended, Err(Halt::Refused(_))) { ended } else { Err(halt) },
                    );
                }
            }
        };
        self.finish(progress, ended).instrument(span).await
    }
}
