//! A run's worktrees, and bringing one to the state that the next step starts from.
//!
//! No step trusts what it finds there. That one rule covers a crash, a failed turn, a check that
//! leaves litter and an agent that strays.

use std::{cell::RefCell, collections::BTreeMap, fs};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;

use super::{RECENT, Run, file_name, path_of};
use crate::{
    digest::digest,
    error::{Error, Result},
    inputs::plan::MAX_TASKS,
    lead::{
        Flow, Job,
        progress::{DOCUMENTS, Work},
    },
    model::{check::CheckRun, git::Snapshot},
    repo::{Repo, Worktree},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeId {
    /// On the run's branch.
    Main,
    /// A throwaway checkout for one who only reads. The critic's is the first.
    Review(u32),
    /// For whichever worker of a parallel stage needs one next.
    Slot(u32),
    /// For the checks that decide, and for proofs. No agent is ever started in it.
    Check,
}

impl WorktreeId {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Review(_))
    }

    /// Whether what turns up there may be someone's work.
    fn holds_work(self) -> bool {
        matches!(self, Self::Main | Self::Slot(_))
    }
}

impl Job {
    pub(in crate::lead) fn worktree(&self, repo: &Repo, seat: WorktreeId) -> Worktree {
        match seat {
            WorktreeId::Main => repo.worktree(self.home.join("work"), self.branch.as_deref()),
            WorktreeId::Review(number) => {
                repo.worktree(self.home.join(format!("review-{number}")), None).without_hooks()
            }
            WorktreeId::Check => repo.worktree(self.home.join("check"), None),
            WorktreeId::Slot(number) => {
                repo.worktree(self.home.join(format!("slot-{number}")), None)
            }
        }
    }

    /// Removes the run's last worktree, with the ignored files that were moved out of it.
    pub(in crate::lead) async fn remove_worktree(
        &self,
        repo: &Repo,
        seat: WorktreeId,
    ) -> Result<()> {
        let worktree = self.worktree(repo, seat);
        worktree.remove().await?;
        // The folder stays if anything else is in it.
        let _ = (fs::remove_dir_all(worktree.aside()), fs::remove_dir(&self.home));
        Ok(())
    }

    /// Moving a branch that the user has checked out would change their checkout.
    pub(in crate::lead) async fn require_branch_free(&self, repo: &Repo) -> Result<()> {
        let Some(branch) = &self.branch else { return Ok(()) };
        match repo.holder(branch).await? {
            Some(holder) if holder != self.worktree(repo, WorktreeId::Main).path() => {
                Err(Error::usage(format!("{branch} is checked out in {}", holder.display()))
                    .hint("commit what you have there, switch to another branch, and resume"))
            }
            _ => Ok(()),
        }
    }
}

impl Run {
    pub(in crate::lead) fn worktree(&self, seat: WorktreeId) -> Worktree {
        self.job.worktree(&self.repo, seat)
    }

    /// The worktree at `worktree`, showing exactly `work`. What else was there is saved under a ref first.
    pub(in crate::lead) async fn hold(&self, seat: WorktreeId, work: &Work) -> Result<Worktree> {
        let worktree = self.worktree(seat);
        worktree.open(&work.files.head).await?;
        let was_seen = self.was_just_seen(seat, &work.files);
        let is_right = if seat.holds_work() {
            let found = worktree.unlike(&work.files).await?;
            self.save_strays(&worktree, found.as_ref(), work).await?;
            found.is_none()
        } else {
            was_seen || worktree.shows(&work.files).await?
        };
        if !is_right {
            worktree.reset(&work.files).await?;
        }
        for path in worktree.sync_submodules().await? {
            self.warn(format!(
                "Edits in the submodule {path} can be on no branch here, and were moved to {}.",
                worktree.rescued().display()
            ))
            .await?;
        }
        worktree.attach("brief.md", Some(&self.brief))?;
        for document in DOCUMENTS {
            worktree.attach(&file_name(document), work.document(document))?;
            self.documents.borrow_mut().extend(work.document(document).map(|text| digest(&text)));
        }
        work.reports.iter().try_for_each(|(name, text)| worktree.attach(name, Some(text)))?;
        Ok(worktree)
    }

    /// Whether a reader has only just left `files` at `worktree`. Any use of a worktree spends that knowledge.
    fn was_just_seen(&self, seat: WorktreeId, files: &Snapshot) -> bool {
        let mut left_clean = self.left_clean.borrow_mut();
        if !seat.is_read_only() {
            left_clean.clear();
        }
        left_clean
            .remove(&seat)
            .is_some_and(|(when, seen)| when.elapsed() < RECENT && seen == *files)
    }

    /// Removes every worktree but the branch's.
    pub(in crate::lead) async fn remove_spare_worktrees(&self, work: &Work) -> Result<()> {
        let numbers = (0..self.job.limits.workers.get()).take(MAX_TASKS);
        for seat in numbers
            .flat_map(|number| [WorktreeId::Review(number), WorktreeId::Slot(number)])
            .chain([WorktreeId::Check])
        {
            let worktree = self.worktree(seat);
            if seat.holds_work() && worktree.exists() {
                worktree.open(&work.files.head).await?;
                self.save_strays(&worktree, worktree.unlike(&work.files).await?.as_ref(), work)
                    .await?;
            }
            worktree.remove().await?;
        }
        // Workflow 1 had one for proofs.
        self.repo.worktree(self.job.home.join("proof"), None).remove().await
    }

    /// Does `work` on all of `items`, at most `workers` at a time, each with a worktree's number that no
    /// other has just then. None is dropped when another halts: a turn that is paid for runs to its end.
    pub(in crate::lead) async fn side_by_side<I, T>(
        &self,
        items: &[I],
        work: impl AsyncFn(&I, u32) -> T,
    ) -> Vec<T> {
        let width = items.len().clamp(1, self.job.limits.workers.get() as usize);
        let free = RefCell::new((0..width as u32).rev().collect::<Vec<_>>());
        let seated = async |(at, item)| {
            let number = free.borrow_mut().pop().expect("a seat for each that runs at once");
            let result = work(item, number).await;
            free.borrow_mut().push(number);
            (at, result)
        };
        let results: BTreeMap<usize, T> = stream::iter(items.iter().enumerate())
            .map(seated)
            .buffer_unordered(width)
            .collect()
            .await;
        results.into_values().collect()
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
            let draft = worktree.attachment(&file_name(document)).ok().flatten().map(redact);
            let is_own = |text: &String| {
                self.documents.borrow().contains(&digest(text))
                    || Some(text.as_str()) == work.document(document)
            };
            if draft.as_ref().is_some_and(|text| !is_own(text)) {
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
                let name = self.repo.put_aside(&self.job.run, stray).await?;
                self.warn(format!(
                    "Edits that were no part of a finished step were put aside as {name}."
                ))
                .await?;
            }
        }
        Ok(())
    }

    /// Like [`hold`](Self::hold), and set up for an agent.
    pub(in crate::lead) async fn ready(&self, seat: WorktreeId, work: &Work) -> Flow<Worktree> {
        let worktree = self.hold(seat, work).await?;
        if seat.is_read_only() {
            self.checker.prepare_for_reader(&worktree).await?;
        } else if let Some(setup) = self.checker.prepare_for_agent(&worktree, &work.files).await?
            // On any other files, the team may have broken it, and then has to mend it.
            && work.files.tree == self.job.base.commit.tree
        {
            return Err(setup_failure(&setup).into());
        }
        Ok(worktree)
    }
}

pub fn setup_failure(setup: &CheckRun) -> Error {
    let CheckRun { command, ran, .. } = setup;
    Error::usage(format!("the setup command `{command}` {}:\n{}", ran.ending, ran.excerpt))
        .hint("fix it, or set `setup` under [checks] in spar.toml")
}
