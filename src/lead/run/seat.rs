//! A run's worktrees, and bringing one to the state that the next step starts from.
//!
//! No step trusts what it finds there. That one rule covers a crash, a failed turn, a check that
//! leaves litter and an agent that strays.

use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;
use spar_mailbox_schemas::Role;

use super::{Run, file_name, path_of};
use crate::{
    error::{Error, Result},
    inputs::plan::MAX_TASKS,
    lead::{
        Flow, Halt, Job,
        progress::{DOCUMENTS, Work},
    },
    repo::{Repo, Snapshot, Worktree, checks::Script},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seat {
    /// On the run's branch.
    Main,
    /// The critic's throwaway checkout.
    Review,
    /// For whichever worker of a parallel stage needs one next.
    Slot(u32),
}

impl Job {
    pub(in crate::lead) fn worktree(&self, repo: &Repo, seat: Seat) -> Worktree {
        match seat {
            Seat::Main => repo.worktree(self.home.join("work"), self.branch.as_deref()),
            Seat::Review => repo.worktree(self.home.join("review"), None),
            Seat::Slot(number) => repo.worktree(self.home.join(format!("slot-{number}")), None),
        }
    }

    /// Moving a branch that the user has checked out would change their checkout.
    pub(in crate::lead) async fn require_branch_free(&self, repo: &Repo) -> Result<()> {
        let Some(branch) = &self.branch else { return Ok(()) };
        match repo.holder(branch).await? {
            Some(holder) if holder != self.worktree(repo, Seat::Main).path() => {
                Err(Error::usage(format!("{branch} is checked out in {}", holder.display()))
                    .hint("commit what you have there, switch to another branch, and resume"))
            }
            _ => Ok(()),
        }
    }
}

impl Run {
    pub(in crate::lead) fn worktree(&self, seat: Seat) -> Worktree {
        self.job.worktree(&self.repo, seat)
    }

    /// The worktree at `seat`, showing exactly `work`. What else was there is saved under a ref first.
    pub(in crate::lead) async fn hold(&self, seat: Seat, work: &Work) -> Result<Worktree> {
        let worktree = self.worktree(seat);
        worktree.open(&work.files.head).await?;
        let found = worktree.unlike(&work.files).await?;
        if seat != Seat::Review {
            self.save_strays(&worktree, found.as_ref(), work).await?;
        }
        if found.is_some() {
            worktree.reset(&work.files).await?;
        }
        worktree.put_paper("brief.md", Some(&self.job.brief()))?;
        for document in DOCUMENTS {
            worktree.put_paper(&file_name(document), work.document(document))?;
        }
        work.reports.iter().try_for_each(|(name, text)| worktree.put_paper(name, Some(text)))?;
        Ok(worktree)
    }

    pub(in crate::lead) async fn remove_slots(&self, work: &Work) -> Result<()> {
        let slots =
            (0..self.job.limits.workers.get()).map(|number| self.worktree(Seat::Slot(number)));
        for worktree in slots.take(MAX_TASKS).filter(Worktree::exists) {
            worktree.open(&work.files.head).await?;
            self.save_strays(&worktree, worktree.unlike(&work.files).await?.as_ref(), work).await?;
            worktree.remove().await?;
        }
        Ok(())
    }

    async fn save_strays(
        &self,
        worktree: &Worktree,
        found: Option<&Snapshot>,
        work: &Work,
    ) -> Result<()> {
        let mut strays = vec![found.unwrap_or(&work.files).clone()];
        // Documents are only ever drafted in the branch's worktree.
        for document in DOCUMENTS.into_iter().filter(|_| worktree.branch().is_some()) {
            let draft = worktree.paper(&file_name(document)).ok().flatten().map(redact);
            if draft.is_some() && draft.as_deref() != work.document(document) {
                strays[0].tree = self
                    .repo
                    .edit_tree(&strays[0].tree, &[(path_of(document), draft.as_deref())])
                    .await?;
            }
        }
        if let Some(branch) = worktree.branch().filter(|_| found.is_some()) {
            self.job.require_branch_free(&self.repo).await?;
            strays.extend(self.repo.tip(branch).await?.map(Snapshot::from));
        }
        for stray in strays.iter().filter(|stray| **stray != work.files) {
            if !self.repo.is_kept(&self.job.run, stray, &work.files.head).await? {
                let name = self.repo.pin(&self.job.run, "saved", stray).await?;
                self.warn(format!(
                    "Edits that were no part of a finished step were put aside as {name}."
                ))
                .await?;
            }
        }
        Ok(())
    }

    /// Like [`hold`](Self::hold), and with the project's setup done, so that its checks can run.
    pub(in crate::lead) async fn ready(&self, seat: Seat, work: &Work) -> Flow<Worktree> {
        let worktree = self.hold(seat, work).await?;
        let Job { checks, copies, .. } = &self.job;
        if seat == Seat::Review
            || worktree.is_set_up()
            || (checks.setup.is_none() && copies.is_empty())
        {
            return Ok(worktree);
        }
        copies.iter().try_for_each(|path| worktree.copy_in(path))?;
        if let Some(setup) = &checks.setup {
            let timeouts = self.job.timeouts(Role::Lead);
            let (ran, _) = self
                .execute(&worktree, "setup", Script::shell(setup), timeouts, &work.files)
                .await?;
            if !ran.passed() {
                let error = Error::usage(format!(
                    "the setup command `{}` {}:\n{}",
                    redact(setup),
                    ran.ending,
                    ran.excerpt
                ));
                return Err(Halt::Error(
                    error.hint("fix it, or set `setup` under [checks] in spar.toml"),
                ));
            }
        }
        worktree.mark_set_up().await?;
        worktree.reset(&work.files).await?;
        Ok(worktree)
    }
}
