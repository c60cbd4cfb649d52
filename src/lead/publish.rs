//! `--pr`: pushing a run's branch, and opening its draft pull request.

use super::Run;
use crate::{
    error::{Error, Result},
    model::{
        forge::Destination,
        git::Commit,
        outcome::{Outcome, State},
    },
    views::report::{self, Story},
};

impl Run {
    /// `tip`, on top of what this run has pushed, so that the next push needs no force. They part
    /// when a resumed run takes its handover commit off the branch.
    pub(super) async fn join_pushed(&self, tip: Commit) -> Result<Commit> {
        match self.repo.pushed(&self.job.run).await? {
            Some(pushed) if self.repo.is_ancestor(&pushed, &tip).await? => Ok(tip),
            Some(pushed) if pushed.tree == tip.tree => Ok(pushed),
            Some(pushed) => {
                self.repo.supersede(&pushed, &tip, "Go on from where the run had stopped").await
            }
            None => Ok(tip),
        }
    }

    /// `outcome`, with its pull request. A success that could not be sent is an error.
    pub(super) async fn publish(
        &self,
        to: &Destination,
        mut outcome: Outcome,
        tip: &Commit,
    ) -> Outcome {
        match self.send(to, &outcome, tip).await {
            Ok(address) => outcome.pull_request = Some(address),
            Err(error) if outcome.result == State::Success => {
                outcome.result = State::Error;
                outcome.reason = Some(format!(
                    "the work passed, but its pull request was not opened: {}",
                    error.message
                ));
                outcome.hint = error.hint;
            }
            Err(error) => {
                outcome.warnings.push(format!("The pull request was not opened: {}", error.message))
            }
        }
        outcome
    }

    async fn send(&self, to: &Destination, outcome: &Outcome, tip: &Commit) -> Result<String> {
        let (job, branch) = (&self.job, outcome.branch.as_deref().unwrap_or_default());
        self.repo.mark_pushed(&job.run, tip).await?;
        self.repo.push(&to.remote, tip, branch).await.map_err(|error: Error| {
            error.hint(format!(
                "if someone has pushed to {branch}, merge that into your own {branch}; spar never \
                 forces a push"
            ))
        })?;
        let base = self.repo.base(&outcome.base).await?.commit;
        let files =
            self.repo.file_diffs(&base.tree, outcome.tree.as_ref().unwrap_or(&tip.tree)).await;
        let story = Story::read(
            &self.journal,
            &self.journal.find_run(Some(&job.run))?,
            Some(outcome.clone()),
        )?;
        let (title, body) =
            report::pull_request(&story, job.ticket.issue.as_deref(), &files.unwrap_or_default());
        to.open(&self.repo, &job.run, branch, &title, &body).await
    }
}
