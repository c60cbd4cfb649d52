//! Bringing a worktree to the state that the next step starts from.
//!
//! No step trusts what it finds there. That one rule covers a crash, a failed turn, a check that
//! leaves litter and an agent that strays.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    time::{Duration, Instant},
};

use spar_actors::secrets::redact;

use super::{place, place::WorktreeId};
use crate::{
    digest::digest,
    error::Result,
    inputs::plan::MAX_TASKS,
    journal::Recorder,
    model::{
        git::Snapshot,
        job::Job,
        work::{DOCUMENTS, Work, file_name, path_of},
    },
    repo::{Repo, Wear, Worktree},
};

/// The look at a checkout that ended one turn also begins the next, if that follows within this.
pub const RECENT: Duration = Duration::from_secs(1);

pub struct Worktrees {
    repo: Repo,
    job: Rc<Job>,
    recorder: Recorder,
    brief: String,
    /// What each reader's checkout showed when its last turn ended, until anything may write.
    left_clean: RefCell<HashMap<WorktreeId, (Instant, Snapshot)>>,
    /// The digests of the documents that this lead has put in a worktree.
    documents: RefCell<HashSet<String>>,
}

impl Worktrees {
    pub fn new(repo: Repo, job: Rc<Job>, recorder: Recorder) -> Self {
        let (left_clean, documents) = Default::default();
        Self { brief: job.brief(), repo, job, recorder, left_clean, documents }
    }

    /// As it is, if it exists at all.
    pub fn get(&self, id: WorktreeId) -> Worktree {
        place::worktree(&self.repo, &self.job, id)
    }

    /// Whether a reader has left `work` as it was given.
    pub async fn is_intact(&self, id: WorktreeId, work: &Work) -> Result<bool> {
        let (worktree, head) = (self.get(id), &work.files.head);
        // An agent that has removed its checkout's `.git` has changed it.
        let wear = if worktree.exists() { worktree.wear(head).await? } else { Wear::Edits };
        if wear == Wear::None {
            self.left_clean.borrow_mut().insert(id, (Instant::now(), head.clone().into()));
        }
        let is_same = |&document| {
            let text = worktree.attachment(&file_name(document));
            text.is_ok_and(|text| text.as_deref() == work.document(document))
        };
        Ok(wear != Wear::Edits && DOCUMENTS.iter().all(is_same))
    }

    /// The worktree `id`, showing exactly `work`. What else was there is saved under a ref first.
    pub async fn check_out(&self, id: WorktreeId, work: &Work) -> Result<Worktree> {
        let worktree = self.get(id);
        worktree.open(&work.files.head).await?;
        let was_seen = self.was_just_seen(id, &work.files);
        let is_right = if id.holds_work() {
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
            self.recorder
                .warn(format!(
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

    /// Whether a reader has only just left `files` in `id`. Any use of a worktree spends that knowledge.
    fn was_just_seen(&self, id: WorktreeId, files: &Snapshot) -> bool {
        let mut left_clean = self.left_clean.borrow_mut();
        if !id.is_read_only() {
            left_clean.clear();
        }
        left_clean.remove(&id).is_some_and(|(when, seen)| when.elapsed() < RECENT && seen == *files)
    }

    /// Removes every worktree but the branch's.
    pub async fn remove_spares(&self, work: &Work) -> Result<()> {
        let numbers = (0..self.job.limits.workers.get()).take(MAX_TASKS);
        for id in numbers
            .flat_map(|number| [WorktreeId::Review(number), WorktreeId::Slot(number)])
            .chain([WorktreeId::Check])
        {
            let worktree = self.get(id);
            if id.holds_work() && worktree.exists() {
                worktree.open(&work.files.head).await?;
                self.save_strays(&worktree, worktree.unlike(&work.files).await?.as_ref(), work)
                    .await?;
            }
            worktree.remove().await?;
        }
        // Workflow 1 had one for proofs.
        self.repo.worktree(self.job.home.join("proof"), None).remove().await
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
            place::require_branch_free(&self.repo, &self.job).await?;
            strays.extend(self.repo.tip(branch).await?.map(Snapshot::from));
        }
        for stray in strays.iter().filter(|stray| **stray != work.files) {
            if !self.repo.is_kept(&self.job.run, stray, &work.files.head).await? {
                let name = self.repo.put_aside(&self.job.run, stray).await?;
                self.recorder
                    .warn(format!(
                        "Edits that were no part of a finished step were put aside as {name}."
                    ))
                    .await?;
            }
        }
        Ok(())
    }
}
