//! Waiting for a run that another process leads.

use std::time::Duration;

use super::Workspace;
use crate::{
    error::{Error, Result},
    model::outcome::{Outcome, State},
};

const POLL: Duration = Duration::from_millis(50);

impl Workspace {
    pub(crate) async fn until_leaderless(&self, id: &str) -> Result<()> {
        while self.lead_of(id)?.is_some() && self.require_closed(id).is_ok() {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// The outcome of `run`, once it has no lead. If that was killed, the run counts as interrupted.
    pub async fn wait(&self, run: &str) -> Result<Outcome> {
        let id = self.journal.find_run(Some(run))?.id;
        self.until_leaderless(&id).await?;
        self.sweep().await?;
        let row = self.journal.run(&id)?.ok_or_else(|| {
            Error::usage(format!("run {id} was refused before any turn"))
                .hint("the command that started it says why")
        })?;
        let killed = Outcome::failed(&row.ticket, Error::failure("its lead was killed"));
        let outcome = self.journal.outcome(&id)?.unwrap_or(Outcome {
            result: State::Interrupted,
            branch: row.branch,
            usage: self.journal.bill(&id)?,
            warnings: self.journal.warnings(&id)?,
            remarks: self.journal.remarks(&id)?,
            run: id,
            ..killed
        });
        self.as_it_stands(outcome).await
    }
}
