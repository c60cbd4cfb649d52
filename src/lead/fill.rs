//! Doing keyed work once: a batch's item, or one review of a calibration.

use super::{Amendments, Job, Resumed, Watch, Workspace};
use crate::{
    error::Result,
    journal::runs::RunRow,
    model::outcome::{Outcome, State},
};

impl Workspace {
    /// The outcome of the run that runs the item `key`. One that was cut short is resumed, and if
    /// there is none, `job` begins.
    pub(super) async fn run_item(
        &self,
        key: &str,
        job: impl Future<Output = Result<Job>>,
        mut amendments: Amendments,
        watch: Watch,
    ) -> Result<Outcome> {
        let Some(row) = self.journal.run_of_item(key)? else {
            let mut job = job.await?;
            job.options.item = Some(key.into());
            return self.clone().begin(job, watch).await?.lead().await;
        };
        if let Some(mut outcome) = self.settled(&row, &amendments)? {
            if let Some(branch) = &outcome.branch
                && self.repo.tip(branch).await?.is_none()
            {
                outcome.warnings.push(format!("{branch} has since been deleted."));
                outcome.branch = None;
            }
            return Ok(outcome);
        }
        amendments.allow = self.new_permissions(&row, &amendments)?;
        match self.clone().resume(&row, amendments, watch).await? {
            Resumed::Running(run) => run.lead().await,
            Resumed::Finished(outcome) => Ok(*outcome),
        }
    }

    /// The outcome of `row`, unless it was cut short or `amendments` give it more to do.
    pub(super) fn settled(&self, row: &RunRow, amendments: &Amendments) -> Result<Option<Outcome>> {
        let Some(outcome) = self.journal.outcome(&row.id)? else { return Ok(None) };
        let has_more = !outcome.result.is_final()
            || (amendments.pr && outcome.pull_request.is_none())
            || (outcome.result == State::Stuck
                && !self.new_permissions(row, amendments)?.is_empty());
        Ok((!has_more).then_some(outcome))
    }

    fn new_permissions(&self, row: &RunRow, amendments: &Amendments) -> Result<Vec<String>> {
        let allowed = Job::load(&self.journal, &row.id)?.protection.allowed;
        Ok(amendments.allow.iter().filter(|glob| !allowed.contains(glob)).cloned().collect())
    }
}
