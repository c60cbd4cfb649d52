//! Ending a run, and leaving the repository and the journal in order.

use std::fs;

use spar_mailbox_schemas::Mode;

use super::{
    Flow, Halt, Run, handover,
    progress::{Progress, Stop},
    run::WorktreeId,
};
use crate::{
    error::{Error, Result},
    journal::Entry,
    model::{
        git::Commit,
        mail::Notice,
        outcome::{Outcome, State},
    },
    repo::Worktree,
};

impl Run {
    pub(super) async fn finish(self, mut progress: Progress, ended: Flow<()>) -> Result<Outcome> {
        progress.attempt = self.recorder.stamp().attempt;
        let mut question = None;
        let (mut result, mut reason, mut hint) = match ended {
            Ok(()) => (State::Success, None, None),
            Err(Halt::Stuck(reason)) => (State::Stuck, Some(reason), None),
            Err(Halt::Question { reason, question: asked }) => {
                question = Some(asked);
                (State::Stuck, Some(reason), None)
            }
            Err(Halt::Interrupted(reason)) => (State::Interrupted, Some(reason), None),
            Err(Halt::Error(error)) => (State::Error, Some(error.message), error.hint),
            Err(Halt::Refused(error)) => return self.forget().await.and(Err(error)),
        };
        let needs_person = reason
            .iter()
            .chain(&question)
            .cloned()
            .reduce(|reason, question| format!("{reason}\n\n{question}"));
        let needs_person = needs_person.filter(|_| result != State::Interrupted);
        let left = self.release_branch(&progress, needs_person.as_deref(), result).await;
        let handover = (needs_person.is_some() && left.is_ok() && self.job.branch.is_some())
            .then(|| handover::folder(&self.job));
        let mut entries = Vec::new();
        match left.clone() {
            Ok(tip) => entries.push(Entry::segment_stop(
                &self.job.run,
                progress.segment,
                &Stop { progress: progress.clone(), tip },
            )),
            // With no stop on record, a resume treats this like a crash and loses nothing.
            Err(error) if result == State::Error => tracing::warn!(%error, "cannot tidy up"),
            Err(error) => (result, reason, hint) = (State::Error, Some(error.message), error.hint),
        }
        let mut outcome =
            Outcome { handover, hint, question, ..self.outcome(progress, result, reason)? };
        if let (Some(to), Ok(tip), true) = (&self.job.options.destination, left, result.is_final())
        {
            // First, so that a lead that dies while it pushes knows the tip for its own.
            self.recorder.record(Vec::new(), std::mem::take(&mut entries)).await?;
            outcome = self.publish(to, outcome, &tip).await;
        }
        entries.push(Entry::outcome(&outcome));
        let end = Notice::End { result: outcome.result, reason: outcome.reason.clone() };
        self.recorder.record(vec![end.into()], entries).await?;
        Ok(outcome)
    }

    /// Puts the branch at the team's work, whatever else has moved it, and lets go of it.
    async fn release_branch(
        &self,
        progress: &Progress,
        needs_person: Option<&str>,
        result: State,
    ) -> Result<Commit> {
        self.settle_open_turns().await?;
        let mut tip = progress.work.files.head.clone();
        // An interrupted run will want its other worktrees again, set up as they are.
        let spares = async {
            if result == State::Interrupted {
                Ok(())
            } else {
                self.remove_spare_worktrees(&progress.work).await
            }
        };
        let Some(branch) = &self.job.branch else {
            spares.await?;
            // It stays if anything is in it.
            let _ = fs::remove_dir(&self.job.home);
            return Ok(tip);
        };
        let (spares, released) = tokio::join!(spares, async {
            self.hold(WorktreeId::Main, &progress.work).await?.release(&tip).await
        });
        spares.and(released)?;
        if let Some(reason) = needs_person {
            tip = handover::add(&self.repo, &self.job, progress, reason).await?;
        }
        tip = self.join_pushed(tip).await?;
        if tip != progress.work.files.head {
            self.repo.pin_step(&self.job.run, &tip.clone().into()).await?;
            self.repo.set_tip(branch, &tip).await?;
        }
        let diff_gate = progress.gates.iter().find(|gate| gate.result.gate == Mode::Diff);
        let approved = diff_gate.and_then(|gate| gate.result.approved.as_deref());
        if result == State::Success && approved != Some(&*tip.tree) {
            return Err(Error::failure(format!(
                "{branch} does not hold a tree that the critic approved"
            )));
        }
        if result == State::Success && !progress.has_passed(&self.job) {
            return Err(Error::failure(format!(
                "{branch} does not hold a tree that passed the checks"
            )));
        }
        self.free_worktree(result).await.map(|()| tip)
    }

    /// A batch would fill the disk otherwise. All the work is on the branch by now.
    async fn free_worktree(&self, result: State) -> Result<()> {
        match self.permit.is_some() && result != State::Interrupted {
            true => self.job.remove_worktree(&self.repo, WorktreeId::Main).await,
            false => Ok(()),
        }
    }

    /// Removes every trace of a run that no agent has worked on.
    async fn forget(&self) -> Result<()> {
        for seat in [WorktreeId::Main, WorktreeId::Review(0), WorktreeId::Check] {
            self.worktree(seat).remove().await?;
        }
        if let Some(branch) = &self.job.branch {
            self.repo.delete_branch(branch, &self.job.base.commit).await?;
        }
        self.recorder.record(Vec::new(), vec![Entry::forget_run(&self.job.run)]).await?;
        // Empty folders do no harm if they stay.
        let _ = (fs::remove_dir(&self.job.home), fs::remove_dir_all(self.folder()));
        Ok(())
    }

    fn outcome(
        &self,
        progress: Progress,
        result: State,
        reason: Option<String>,
    ) -> Result<Outcome> {
        let (job, evidence) = (&self.job, progress.evidence());
        Ok(Outcome {
            base: progress.base(job).id.clone(),
            pull_request: None,
            run: job.run.clone(),
            ticket: job.ticket.id.clone(),
            result,
            reason,
            branch: job.branch.clone(),
            attempts: progress.attempt,
            findings: progress.remarks(),
            review: progress.panel.review.filter(|_| job.options.subject.is_some()),
            gates: progress.gates.into_iter().map(|gate| gate.result).collect(),
            tasks: progress.graph.results(),
            usage: self.journal.bill(&job.run)?,
            log_entries: progress.log_entries,
            checks: if job.options.dry_run { Vec::new() } else { job.check_commands() },
            warnings: [self.journal.warnings(&job.run)?, evidence.warnings()].concat(),
            evidence,
            confident: job.options.confident,
            dry_run: job.options.dry_run,
            worktree: Some(self.worktree(WorktreeId::Main))
                .filter(Worktree::exists)
                .map(|main| main.path().into()),
            tree: Some(progress.work.files.tree),
            seconds: self.journal.seconds(&job.run)?,
            handover: None,
            hint: None,
            question: None,
            replay_of: job.options.replay.as_ref().map(|replay| replay.of.clone()),
            live_from: job.options.replay.as_ref().and_then(|replay| replay.live_from.clone()),
            not_found: job.not_found(),
        })
    }
}
