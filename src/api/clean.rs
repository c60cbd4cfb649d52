//! `spar clean`: what finished runs have left, and which of it can go without losing work.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::Serialize;

use super::Workspace;
use crate::{
    error::Result,
    files,
    journal::{Entry, Lease, runs::RunRow},
    model::{
        outcome::State,
        work::{DOCUMENTS, file_name},
    },
    worktrees,
    worktrees::WorktreeId,
};

/// What is to be done about one run.
#[derive(PartialEq, Serialize)]
pub struct Cleanup {
    pub run: String,
    pub ticket: String,
    /// To be removed.
    pub worktree: Option<PathBuf>,
    /// Whether its mail, prompts and transcripts are to be removed.
    pub record: bool,
    /// Why something stays that would otherwise go.
    pub kept: Option<&'static str>,
}

impl Workspace {
    /// Changes nothing. A record goes once its run has been quiet for `age`.
    pub(crate) async fn survey(&self, age: Duration) -> Result<Vec<Cleanup>> {
        let mut all = Vec::new();
        for row in self.journal.runs()? {
            if self.lead_of(&row.id)?.is_none() {
                all.extend(self.cleanup(&row, age).await?);
            }
        }
        Ok(all)
    }

    async fn cleanup(&self, row: &RunRow, age: Duration) -> Result<Option<Cleanup>> {
        let (_, Some(stop)) = self.journal.last_segment(&row.id)? else {
            return Ok(None);
        };
        if row.state == State::Interrupted || row.state.is_live() {
            return Ok(None);
        }
        let worktree =
            worktrees::worktree(&self.repo, &self.journal.job(&row.id)?, WorktreeId::Main);
        let last = self.journal.last_mail(&row.id)?.map_or(row.started, |mail| mail.at);
        let is_old = Timestamp::now().duration_since(last).unsigned_abs() >= age;
        let work = &stop.run.work;
        let is_edited = worktree.exists() && {
            let documents = DOCUMENTS.iter().map(|&document| {
                Ok(worktree
                    .attachment(&file_name(document))?
                    .is_none_or(|text| Some(&*text) == work.document(document)))
            });
            documents.collect::<Result<Vec<_>>>()?.contains(&false)
                || !worktree.shows_only(&work.files).await?
        };
        let kept = match is_edited {
            true => Some("its worktree has been changed since the run ended"),
            false
                if is_old
                    && row.branch.is_some()
                    && !self.repo.is_on_a_branch(&stop.tip).await? =>
            {
                Some("its work is on no branch")
            }
            false => None,
        };
        let worktree = (worktree.exists() && !is_edited).then(|| worktree.path().into());
        let cleanup = Cleanup {
            run: row.id.clone(),
            ticket: row.ticket.clone(),
            worktree,
            record: is_old && kept.is_none(),
            kept,
        };
        Ok((cleanup.worktree.is_some() || is_old || is_edited).then_some(cleanup))
    }

    /// Does what was `shown`, unless the run has changed since. Says whether it did.
    pub(crate) async fn tidy(&self, shown: &Cleanup, age: Duration) -> Result<bool> {
        let folder = self.journal.run_folder(&shown.run);
        let Some(_lease) = Lease::take(&folder)? else { return Ok(false) };
        let row = self.journal.find_run(Some(&shown.run))?;
        if self.cleanup(&row, age).await?.as_ref() != Some(shown) {
            return Ok(false);
        }
        if shown.worktree.is_some() {
            worktrees::remove(&self.repo, &self.journal.job(&row.id)?, WorktreeId::Main).await?;
        }
        if shown.record {
            // A run that did not succeed may have finished tasks that never reached its branch.
            if row.state == State::Success || row.branch.is_none() {
                self.repo.unpin_steps(&row.id).await?;
            }
            self.journal.writer()?.write([Entry::forget_run(&row.id)]).await?;
            files::remove_all(vec![folder]).await?;
        }
        Ok(true)
    }
}
