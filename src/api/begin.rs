//! Giving a new job its branch and its record.

use jiff::Timestamp;

use super::{Control, Run, Workspace, branch::free_branch};
use crate::{
    engine::WORKFLOW,
    error::{Context, Error, Result},
    files,
    journal::{Entry, Lease, runs::RunRow},
    model::{
        job::{Job, JobKind},
        outcome::State,
        state::RunState,
    },
    workflows::Services,
};

impl Workspace {
    /// Records the run, and makes its branch.
    pub(crate) async fn begin(&self, mut job: Job, control: Control) -> Result<Run> {
        let confined = job.confine(&self.repo).await?;
        let lease = Lease::take(&self.journal.run_folder(&job.run))?
            .ok_or_else(|| Error::failure(format!("the id {} is taken", job.run)))?;
        if !matches!(job.kind, JobKind::DryRun(_)) {
            files::private_folder(&job.home).map_err(|error| {
                error
                    .into_usage()
                    .hint("set `worktrees` under [paths] to a folder that you can write to")
            })?;
            job.home = job.home.canonicalize().cannot_at("resolve", &job.home)?;
        }
        job.linked.save(&self.journal.run_folder(&job.run))?;
        if *job.start() != job.base.commit {
            self.repo.pin_step(&job.run, &job.start().clone().into()).await?;
        }
        if let Some(takeover) = &job.options.takeover {
            self.repo.mark_pushed(&job.run, &takeover.pushed).await?;
            self.repo.mark_on_remote(&job.run, &takeover.pushed).await?;
        }
        let elsewhere = match &job.options.destination {
            Some(to) => self.repo.remote_branches(&to.remote).await?,
            None => Vec::new(),
        };
        let folder = self.lease_worktrees(&job).await?;
        // The name is journaled before the branch is made, so a kill between the two leaves no stray
        // branch. Until then, the lock keeps the name from other teams.
        let _lock = self.repo.lock().await?;
        if let Some(ticket) = job.kind.ticket() {
            let suffix = job.options.branch_suffix.iter().map(|suffix| format!("-{suffix}"));
            let slug = ticket.slug() + &suffix.collect::<String>();
            let taken =
                [elsewhere, self.repo.branches().await?, self.journal.unfinished_branches()?];
            job.branch = Some(free_branch(&slug, &taken.concat()));
        }
        let row = RunRow {
            id: job.run.clone(),
            ticket: job.kind.id().into(),
            branch: job.branch.clone(),
            workflow: WORKFLOW,
            started: Timestamp::now(),
            state: State::Running,
        };
        let recorded =
            job.options.replay.as_ref().map(|replay| self.journal.segment_start(&replay.of, 1));
        let start = recorded.transpose()?.flatten().unwrap_or_else(|| RunState::new(&job));
        let mut entries =
            vec![Entry::run(&row), Entry::job(&job)?, Entry::segment_start(&job.run, &start)];
        entries.extend(job.options.item.iter().map(|key| Entry::item(&job.run, key)));
        let run = Run::new(self, confined, job, folder, start, lease, control)?;
        let Services { job, repo, recorder, .. } = &run.services;
        recorder.record(Vec::new(), entries).await?;
        if let Some(branch) = &job.branch
            && let Err(error) = repo.create_branch(branch, job.start()).await
        {
            return recorder
                .record(Vec::new(), vec![Entry::forget_run(&job.run)])
                .await
                .and(Err(error));
        }
        Ok(run)
    }
}
