//! Doing keyed work once: a batch's item, or one review of a calibration.

use crate::{
    api::{Control, ResumeOptions, Workspace},
    error::Result,
    journal::runs::RunRow,
    model::{
        job::Job,
        outcome::{Outcome, State},
    },
};

impl Workspace {
    /// The outcome of the run for the item `key`. One that was cut short is resumed, and if
    /// there is none, `job` begins.
    pub(super) async fn run_item(
        &self,
        key: &str,
        job: impl Future<Output = Result<Job>>,
        mut options: ResumeOptions,
        control: Control,
    ) -> Result<Outcome> {
        let Some(row) = self.journal.run_of_item(key)? else {
            let mut job = job.await?;
            job.options.item = Some(key.into());
            return self.begin(job, control).await?.lead().await;
        };
        if let Some(outcome) = self.final_outcome(&row, &options)? {
            return self.as_it_stands(outcome).await;
        }
        options.allow = self.new_permissions(&row, &options)?;
        self.resume(&row.id, options, control).await?.lead().await
    }

    /// The outcome of `row`, unless it was cut short or `options` give it more to do.
    pub(super) fn final_outcome(
        &self,
        row: &RunRow,
        options: &ResumeOptions,
    ) -> Result<Option<Outcome>> {
        let Some(outcome) = self.journal.outcome(&row.id)? else { return Ok(None) };
        let has_more = !outcome.result.is_final()
            || (options.pr && outcome.pull_request.is_none())
            || (outcome.result == State::Stuck && !self.new_permissions(row, options)?.is_empty());
        Ok((!has_more).then_some(outcome))
    }

    fn new_permissions(&self, row: &RunRow, options: &ResumeOptions) -> Result<Vec<String>> {
        let allowed = self.journal.job(&row.id)?.protection.allowed;
        Ok(options.allow.iter().filter(|glob| !allowed.contains(glob)).cloned().collect())
    }
}
