//! Bringing a worktree to the state that the next step starts from.
//!
//! No step trusts what it finds there. That one rule covers a crash, a failed turn, a check that
//! leaves litter and an agent that strays.

use std::{cell::RefCell, collections::HashSet, path::PathBuf, rc::Rc};

use spar_actors::secrets::redact;

use super::{place, place::WorktreeId};
use crate::{
    digest::digest,
    error::Result,
    journal::Recorder,
    model::{
        git::Snapshot,
        job::Job,
        work::{DOCUMENTS, Work, file_name, path_of},
    },
    repo::{Dirt, Repo, Worktree},
};

pub struct Worktrees {
    repo: Repo,
    job: Rc<Job>,
    recorder: Recorder,
    brief: String,
    /// That of the run's set in the pool, or else its own.
    folder: PathBuf,
    /// The digests of the documents that this lead has put in a worktree.
    documents: RefCell<HashSet<String>>,
}

impl Worktrees {
    pub fn new(repo: Repo, job: Rc<Job>, recorder: Recorder, folder: PathBuf) -> Self {
        Self { brief: job.brief(), repo, job, recorder, folder, documents: RefCell::default() }
    }

    /// As it is, if it exists at all.
    pub fn get(&self, id: WorktreeId) -> Worktree {
        place::worktree(&self.repo, &self.folder, self.job.branch.as_deref(), id)
    }

    /// Whether a reader has left `work` as it was given.
    pub async fn is_intact(&self, id: WorktreeId, work: &Work) -> Result<bool> {
        let (worktree, head) = (self.get(id), &work.files.head);
        // An agent that has removed its checkout's `.git` has changed it.
        let dirt = if worktree.exists() { worktree.dirt(head).await? } else { Dirt::Edited };
        let is_same = |&document| {
            let text = worktree.attachment(&file_name(document));
            text.is_ok_and(|text| text.as_deref() == work.document(document))
        };
        Ok(dirt != Dirt::Edited && DOCUMENTS.iter().all(is_same))
    }

    /// The worktree `id`, showing exactly `work`. What else was there is saved under a ref first.
    pub async fn check_out(&self, id: WorktreeId, work: &Work) -> Result<Worktree> {
        let worktree = self.get(id);
        worktree.open(&work.files.head).await?;
        if !id.holds_work() {
            worktree.show(&work.files).await?;
        } else if worktree.is_free().await? {
            // The branch has work of its own only if the run was resumed.
            if worktree.branch().is_some() && worktree.branch_at(&work.files.head).await?.is_none()
            {
                self.save_strays(&worktree, Some(&work.files), work).await?;
            }
            worktree.take(&work.files).await?;
        } else {
            let found = worktree.unlike(&work.files).await?;
            self.save_strays(&worktree, found.as_ref(), work).await?;
            if found.is_some() {
                worktree.reset(&work.files).await?;
            }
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

    pub async fn remove(&self) -> Result<()> {
        place::remove(&self.repo, &self.folder).await
    }

    /// Those that exist, but the branch's. Whatever was someone's work there is saved first.
    pub async fn spares(&self, work: &Work) -> Result<Vec<(WorktreeId, Worktree)>> {
        let mut spares = Vec::new();
        for id in WorktreeId::all_in(&self.folder).into_iter().filter(|id| *id != WorktreeId::Main)
        {
            let worktree = self.get(id);
            if id.holds_work() && worktree.exists() && !worktree.is_free().await? {
                self.check_out(id, work).await?;
            }
            spares.push((id, worktree));
        }
        // Workflow 1 had one for proofs.
        self.repo.worktree(self.folder.join("proof"), None).remove().await?;
        Ok(spares)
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
            place::require_branch_free(&self.repo, &self.job, &self.folder).await?;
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
