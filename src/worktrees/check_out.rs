//! Bringing a worktree to the state that the next step starts from.
//!
//! No step trusts what it finds there. That one rule covers a crash, a failed turn, a check that
//! leaves litter and an agent that strays.

use std::{fs, path::PathBuf, rc::Rc};

use spar_actors::secrets::redact;

use super::{place, place::WorktreeId, shown::Given};
use crate::{
    digest::digest,
    error::{Context, Result},
    files,
    journal::Recorder,
    model::{
        git::{Commit, Snapshot},
        job::Job,
        state::Unfinished,
        work::{DOCUMENTS, Work, file_name, path_of},
    },
    repo::{Repo, Worktree},
    sandbox::Use,
};

/// A note that the run which left a worktree's files has them elsewhere.
const FREE: &str = "free";

pub struct Worktrees {
    repo: Repo,
    job: Rc<Job>,
    recorder: Recorder,
    brief: String,
    /// The folder of the run's set in the pool, or else the run's own folder.
    folder: PathBuf,
}

impl Worktrees {
    pub fn new(
        repo: Repo,
        job: Rc<Job>,
        brief: String,
        recorder: Recorder,
        folder: PathBuf,
    ) -> Self {
        Self { brief, repo, job, recorder, folder }
    }

    /// As it is, if it exists at all.
    pub fn get(&self, id: WorktreeId) -> Worktree {
        place::worktree(&self.repo, &self.folder, self.job.branch.as_deref(), id)
    }

    /// Whether a reviewer has left `work` as it was given, but for the files that `may_change`.
    pub async fn is_intact(
        &self,
        id: WorktreeId,
        work: &Work,
        may_change: impl Fn(&str) -> bool,
    ) -> Result<bool> {
        let worktree = self.get(id);
        let is_same = |&document| {
            let text = worktree.attachment(&file_name(document));
            text.is_ok_and(|text| text.as_deref() == work.document(document))
        };
        Ok(worktree.exists()
            && worktree.head_id().as_deref() == Some(&work.files.head.id)
            && worktree
                .edited(&work.files.tree)
                .await?
                .is_some_and(|all| all.iter().all(|path| may_change(path)))
            && DOCUMENTS.iter().all(is_same))
    }

    /// The worktree `id`, showing exactly `work`. What else was there is saved under a ref first.
    pub async fn check_out(&self, id: WorktreeId, work: &Work) -> Result<Worktree> {
        let worktree = self.get(id);
        self.fill(&worktree, id, work).await?;
        if id == WorktreeId::Main {
            self.move_branch(&work.files.head).await?;
        }
        Ok(worktree)
    }

    /// Makes the run's own folder show `work`, for a person. Their untracked files stay.
    pub async fn show(&self, work: &Work) -> Result<Worktree> {
        let shown = place::shown(&self.repo.unconfined(), &self.job).used_for(Use::Reading);
        let files = &work.files;
        let is_new = !shown.exists();
        shown.open(files).await?;
        if !is_new {
            let found = shown.snapshot_tracked(files).await?;
            self.save_strays(&shown, WorktreeId::Main, work, found).await?;
            self.show_files(&shown, files).await?;
        }
        self.complete(&shown, work).await?;
        Given { files: files.clone(), is_opened: false }.write(&shown).map(|()| shown)
    }

    /// Changes the tracked files in the run's own folder. An untracked one that is in the way is moved out.
    pub async fn show_files(&self, shown: &Worktree, files: &Snapshot) -> Result<()> {
        for path in shown.rescue_from(&files.tree).await? {
            let path = path.display();
            let folder = shown.rescued();
            let text =
                format!("The work now has {path}, so yours was moved to {}.", folder.display());
            self.recorder.warn(text).await?;
        }
        shown.reset_tracked(files).await
    }

    /// `work` with what agents have left in their worktrees, as far as that merges.
    pub async fn unfinished(&self, work: &Work) -> Result<Option<Unfinished>> {
        let repo = &self.repo;
        let files = &work.files;
        let start = repo.commit_scratch(files, "The work").await?;
        let mut all = start.clone();
        let mut has_finished_turn = false;
        for id in WorktreeId::all_in(&self.folder).into_iter().filter(|id| id.holds_work()) {
            let worktree = self.get(id);
            if !worktree.exists() || worktree.note(FREE).exists() {
                continue;
            }
            worktree.open(files).await?;
            let found = worktree.snapshot(files).await?;
            // On an older commit, it is left from a task that has ended.
            if found.tree == files.tree || !repo.is_ancestor(&files.head, &found.head).await? {
                continue;
            }
            has_finished_turn |= repo.is_step(&self.job.run, &found).await?;
            let found = repo.commit_scratch(&found, "An agent's edits").await?;
            let merged = repo.merge(&start, [&all, &found], ["the work", "an agent"]).await?;
            if merged.conflicts.is_empty() {
                all = repo.commit_scratch(&files.with_tree(merged.tree), "Unfinished work").await?;
            }
        }
        if all.tree == files.tree {
            return Ok(None);
        }
        repo.pin_unfinished(&self.job.run, &all).await?;
        Ok(Some(Unfinished { tree: all.tree, has_finished_turn }))
    }

    /// Puts the run's branch at `commit`, unless the user has it checked out. A commit of theirs there is saved.
    pub async fn move_branch(&self, commit: &Commit) -> Result<()> {
        let Some(branch) = &self.job.branch else { return Ok(()) };
        let tip = self.repo.tip(branch).await?;
        if tip.as_ref() == Some(commit)
            || place::require_branch_free(&self.repo, &self.job).await.is_err()
        {
            return Ok(());
        }
        if let Some(tip) = tip {
            self.save(&tip.into(), commit).await?;
        }
        self.repo.set_tip(branch, commit).await
    }

    /// Says that the next run may replace the files of `id`, which are safe elsewhere.
    pub fn free(&self, id: WorktreeId) -> Result<()> {
        files::private_file(&self.get(id).note(FREE)).map(drop)
    }

    async fn fill(&self, worktree: &Worktree, id: WorktreeId, work: &Work) -> Result<()> {
        let files = &work.files;
        let free = worktree.note(FREE);
        let is_new = !worktree.exists();
        worktree.open(files).await?;
        if !is_new {
            if id.holds_work() && !free.exists() {
                self.save_strays(worktree, id, work, worktree.snapshot(files).await?).await?;
            }
            worktree.reset(files).await?;
        }
        if free.exists() {
            worktree.run_checkout_hook(&files.head).await?;
            files::remove_all(vec![free]).await?;
        }
        self.complete(worktree, work).await
    }

    /// Adds the submodules, the brief, the documents and the reports.
    async fn complete(&self, worktree: &Worktree, work: &Work) -> Result<()> {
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
            let note = worktree.note(&file_name(document));
            fs::write(&note, digest(&work.document(document))).cannot_at("write", &note)?;
        }
        work.reports.iter().try_for_each(|(name, text)| worktree.attach(name, Some(text)))
    }

    pub async fn remove(&self) -> Result<()> {
        place::remove(&self.repo, &self.folder).await
    }

    /// The worktrees that exist, apart from the branch's. Whatever was someone's work there is saved first.
    pub async fn spares(&self, work: &Work) -> Result<Vec<(WorktreeId, Worktree)>> {
        let mut spares = Vec::new();
        for id in WorktreeId::all_in(&self.folder).into_iter().filter(|id| *id != WorktreeId::Main)
        {
            let worktree = self.get(id);
            if id.holds_work() && worktree.exists() && !worktree.note(FREE).exists() {
                self.check_out(id, work).await?;
            }
            spares.push((id, worktree));
        }
        Ok(spares)
    }

    /// Saves the files that were `found`, the drafts and the commits, unless they are part of `work`.
    async fn save_strays(
        &self,
        worktree: &Worktree,
        id: WorktreeId,
        work: &Work,
        mut found: Snapshot,
    ) -> Result<()> {
        // Documents are only ever drafted in the branch's worktree.
        for document in DOCUMENTS.into_iter().filter(|_| id == WorktreeId::Main) {
            let draft = worktree.attachment(&file_name(document)).ok().flatten().map(redact);
            let is_own = |text: &String| {
                fs::read_to_string(worktree.note(&file_name(document))).ok() == Some(digest(text))
                    || Some(text.as_str()) == work.document(document)
            };
            if draft.as_ref().is_some_and(|text| !is_own(text)) {
                let edit = [(path_of(document), draft.as_deref())];
                found.tree = self.repo.edit_tree(&found.tree, &edit).await?;
            }
        }
        // What the lead last put there is a step's already.
        let is_own = found.tree == work.files.tree || worktree.was_given(&found.tree);
        let mut tips = worktree.own_tips();
        if !is_own {
            tips.remove(&*found.head.id);
            self.save(&found, &work.files.head).await?;
        }
        for tip in tips {
            if let Some(commit) = worktree.fetch(&tip).await? {
                self.save(&commit.into(), &work.files.head).await?;
            }
        }
        Ok(())
    }

    /// Keeps `stray` under a ref, unless `head` or one of the run's steps leads to it.
    async fn save(&self, stray: &Snapshot, head: &Commit) -> Result<()> {
        if self.repo.is_kept(&self.job.run, stray, head).await? {
            return Ok(());
        }
        let name = self.repo.put_aside(&self.job.run, stray).await?;
        let text = format!("Edits that were no part of a finished step were put aside as {name}.");
        self.recorder.warn(text).await
    }
}
