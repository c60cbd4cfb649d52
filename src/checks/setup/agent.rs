//! Setting up an agent's worktree, without touching what the agent has made there.

use std::{collections::BTreeSet, path::Path};

use super::{
    Inputs, Installer, Wanted, is_worth_a_clean_try,
    python::{Recipe, make_venv},
    record::{Record, is_copy, is_installed, removable, untracked_in},
    untracked::Keep,
};
use crate::{
    checks::{Checked, Trial, refusal::setup_failure, venv::Venvs},
    error::Result,
    files,
    model::{
        check::CheckRun,
        git::{Commit, Snapshot},
        work::ATTACHMENTS,
    },
    repo::Worktree,
    untrusted,
    worktrees::WorktreeId,
};

impl Installer {
    /// Makes `worktree`, which shows `files`, fit for an agent of a run that began at `base`.
    pub async fn prepare(
        &self,
        worktree: &Worktree,
        id: WorktreeId,
        files: &Snapshot,
        base: &Commit,
    ) -> Checked<()> {
        if id.is_read_only() {
            return Ok(self.prepare_for_reader(worktree).await?);
        }
        match self.prepare_for_writer(worktree, files).await? {
            // On any other files, the team may have broken it, and then has to mend it.
            Some(setup) if files.tree == base.tree => Err(setup_failure(&setup).into()),
            _ => Ok(()),
        }
    }

    /// Sets up a writer's worktree, which shows `files`: once, and again if the dependencies have
    /// changed. Returns setup's run if that failed, which may be for the agent to mend.
    pub async fn prepare_for_writer(
        &self,
        worktree: &Worktree,
        files: &Snapshot,
    ) -> Checked<Option<CheckRun>> {
        let wanted = self.setup_for(worktree);
        let copies = &self.settings.copies;
        let Some(mut record) = self.writers_record(worktree, &wanted, files).await? else {
            return Ok(None);
        };
        let is_first = !worktree.is_set_up();
        if is_first {
            worktree.copy_in(copies).await?;
        }
        record.write(worktree)?;
        // Untracked files may be the agent's, unless a package manager installed them.
        let mut earlier = if is_first { BTreeSet::new() } else { untracked_in(worktree).await? };
        earlier.retain(|path| !record.made.contains(path) && !is_installed(worktree.path(), path));
        let trial = Trial::new(files, &[]);
        let mut run = self.set_up(worktree, &wanted, &trial).await?;
        if !is_first && run.as_ref().is_some_and(is_worth_a_clean_try) {
            let own = record.made.iter().filter(|path| !is_copy(path, copies));
            let holds_more =
                |path: &&String| earlier.iter().any(|other| Path::new(other).starts_with(path));
            files::remove_all(
                own.filter(|path| !holds_more(path))
                    .map(|path| worktree.path().join(path))
                    .filter(|path| untrusted::obstacle(worktree.path(), path).is_none())
                    .collect(),
            )
            .await?;
            worktree.reset(files).await?;
            run = self.set_up(worktree, &wanted, &trial).await?;
        }
        // What setup changes must not be taken for the agent's work.
        if run.is_some() && worktree.tracked_changes(files).await?.is_some() {
            worktree.reset_tracked(files).await?;
        }
        record.made = &untracked_in(worktree).await? - &earlier;
        let failure = run.filter(|run| !run.ran.passed());
        if failure.is_none() {
            record = record.complete(worktree, &files.tree, wanted.setup, copies).await?;
        }
        Ok(record.write(worktree).map(|()| failure)?)
    }

    /// `None` if setup need not run. Until it has passed, the record fits no command, and only says
    /// what earlier ones made.
    async fn writers_record(
        &self,
        worktree: &Worktree,
        wanted: &Wanted,
        files: &Snapshot,
    ) -> Result<Option<Record>> {
        let mut next = self.new_record();
        let Some(mut record) = Record::read(worktree) else {
            return Ok((!self.has_nothing_to_do(wanted)).then_some(next));
        };
        let changes = self.changes(&record, wanted, &files.tree).await;
        let mut is_current = record.setup == wanted.setup && !changes.dependencies;
        // No agent of this run has been here yet, so the worktree must become like a new one.
        if record.run != self.folder {
            let is_unknown = matches!(wanted.inputs, Inputs::Unknown) && !changes.paths.is_empty();
            if !is_current || is_unknown || !self.may_trust(&record, worktree).await? {
                let mut all = removable(worktree, Keep::Nothing, BTreeSet::new()).await?;
                all.retain(|path| !path.starts_with(worktree.path().join(ATTACHMENTS)));
                files::remove_all([all, vec![worktree.environment_folder()]].concat()).await?;
                worktree.forget_set_up();
                worktree.run_checkout_hook(&files.head).await?;
                return Ok(Some(next));
            }
            worktree.copy_in(&self.settings.copies).await?;
            is_current = changes.paths.is_empty()
                || self.makes_the_same(&record, wanted, &changes, worktree);
            if is_current {
                record.run.clone_from(&self.folder);
                record.write(worktree)?;
            }
        }
        if !is_current
            && !record.is_intact(worktree, &self.settings.copies, Keep::Dependencies).await?
        {
            // The agent has changed the packages, so no other run is to have them.
            next.context.clear();
        } else if record.run == self.folder {
            next.context.clone_from(&record.context);
        }
        next.made = record.made;
        Ok((!is_current).then_some(next))
    }

    /// A reader installs nothing, but its Python must not be the user's either.
    async fn prepare_for_reader(&self, worktree: &Worktree) -> Result<()> {
        let Venvs { users, own } = Venvs::of(worktree);
        let is_elsewhere = self.repo.runs_elsewhere();
        if users.is_some() && !own.exists() && !is_elsewhere {
            make_venv(worktree, Recipe::Borrowing, false).await
        } else {
            Ok(())
        }
    }
}
