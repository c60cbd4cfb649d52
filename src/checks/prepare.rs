//! Bringing a worktree to where the checks of one tree can run in it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    Checked, Checker,
    python::Recipe,
    record::{Record, doomed, doomed_among, is_copy, is_installed, survey},
    setup::{Inputs, Wanted},
    trial::Trial,
    untracked::Keep,
    venv::Venvs,
};
use crate::{
    error::{Error, Result},
    files,
    model::{
        check::{CheckKind, CheckRun},
        git::{Commit, Snapshot},
        mail::PROOF,
        work::ATTACHMENTS,
    },
    repo::Worktree,
    rules::source::is_manifest,
    worktrees::WorktreeId,
};

pub struct Prepared {
    /// Its run, if it had one.
    pub setup: Option<CheckRun>,
    /// With what setup changed, as it would in a fresh clone.
    pub files: Snapshot,
}

impl Checker {
    /// Makes the clean worktree hold the trial's files, and no more than setup makes from those.
    pub(super) async fn prepare_clean(&self, trial: &Trial<'_>) -> Checked<Prepared> {
        let (worktree, files) = (&self.clean, trial.files);
        let (is_new, record) = (!worktree.exists(), Record::read(worktree));
        Record::forget(worktree);
        worktree.open(&files.head).await?;
        let is_bare = (!is_new || !files.is_committed()) && worktree.reset_tracked(files).await?;
        let wanted = self.setup_for(worktree);
        let (keep, changed) = match &record {
            Some(record) => {
                let changes = self.changes(record, &wanted, &files.tree).await;
                let kind = (trial.probe.is_some(), trial.is_rerun);
                (self.what_stays(record, &wanted, &changes, kind).await?, changes.paths)
            }
            None => (Keep::Nothing, Vec::new()),
        };
        let made = record.as_ref().map(|record| record.made.clone()).unwrap_or_default();
        let doomed_now = match is_bare {
            true => doomed_among(worktree, vec![ATTACHMENTS.into()], keep, made).await?,
            false if is_new => Vec::new(),
            false => doomed(worktree, keep, made).await?,
        };
        self.clear(files, (!is_new).then_some((keep, doomed_now))).await?;
        if let Some(mut record) = record.filter(|_| keep == Keep::AllThatSetupMade) {
            record.run.clone_from(&self.folder);
            record.write(worktree)?;
            return Ok(Prepared { setup: None, files: files.clone() });
        }
        touch_manifests(worktree.path(), &changed);
        let mut run = self.set_up(worktree, &wanted, trial).await?;
        // It may not be repeatable.
        if keep == Keep::Dependencies && run.as_ref().is_some_and(is_worth_a_clean_try) {
            worktree.reset_tracked(files).await?;
            self.clear(
                files,
                Some((Keep::Nothing, doomed(worktree, Keep::Nothing, BTreeSet::new()).await?)),
            )
            .await?;
            run = self.set_up(worktree, &wanted, trial).await?;
        }
        let edited = if run.is_some() { worktree.tracked_changes(files).await? } else { None };
        if run.as_ref().is_none_or(|run| run.ran.passed()) {
            let edits = match &edited {
                Some(tree) => self.repo.changed(&files.tree, tree).await?,
                None => Vec::new(),
            };
            let mut record = self.new_record();
            record.edits = !edits.iter().all(|path| is_manifest(path));
            if !self.has_nothing_to_do(&wanted) {
                record.made = survey(worktree).await?;
            }
            record
                .seal(worktree, &files.tree, wanted.setup, &self.settings.copies)
                .await?
                .write(worktree)?;
        }
        let tree = edited.unwrap_or_else(|| files.tree.clone());
        Ok(Prepared { setup: run, files: Snapshot { head: files.head.clone(), tree } })
    }

    /// Takes out of the clean worktree whatever the last trial added to `files`.
    pub async fn tidy(&self, files: &Snapshot) -> Checked<()> {
        let trial = Trial { probe: Some(PROOF), ..Trial::new(files, &[]) };
        self.prepare_clean(&trial).await.map(drop)
    }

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
    pub(super) async fn prepare_for_writer(
        &self,
        worktree: &Worktree,
        files: &Snapshot,
    ) -> Checked<Option<CheckRun>> {
        let (wanted, copies) = (self.setup_for(worktree), &self.settings.copies);
        let Some(mut record) = self.writers_record(worktree, &wanted, files).await? else {
            return Ok(None);
        };
        let is_first = !worktree.is_set_up();
        if is_first {
            copies.iter().try_for_each(|path| worktree.copy_in(path))?;
        }
        record.write(worktree)?;
        // These may be the agent's, unless a package manager installed them.
        let mut earlier = if is_first { BTreeSet::new() } else { survey(worktree).await? };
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
        record.made = &survey(worktree).await? - &earlier;
        let failure = run.filter(|run| !run.ran.passed());
        if failure.is_none() {
            record = record.seal(worktree, &files.tree, wanted.setup, copies).await?;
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
                let mut all = doomed(worktree, Keep::Nothing, BTreeSet::new()).await?;
                all.retain(|path| !path.starts_with(worktree.path().join(ATTACHMENTS)));
                files::remove_all([all, vec![worktree.environment_folder()]].concat()).await?;
                worktree.forget_set_up();
                worktree.run_checkout_hook(&files.head).await?;
                return Ok(Some(next));
            }
            self.settings.copies.iter().try_for_each(|path| worktree.copy_in(path))?;
            is_current =
                changes.paths.is_empty() || self.is_settled(&record, wanted, &changes, worktree);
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
        let is_elsewhere = self.repo.sandbox().is_some_and(|sandbox| sandbox.is_elsewhere());
        match users.is_some() && !own.exists() && !is_elsewhere {
            true => self.make_venv(worktree, Recipe::Borrowing, false).await,
            false => Ok(()),
        }
    }

    /// Removes from the clean worktree, unless it is new, what is not to stay. Then brings in what
    /// a new one would have.
    async fn clear(&self, files: &Snapshot, used: Option<(Keep, Vec<PathBuf>)>) -> Result<()> {
        let worktree = &self.clean;
        if let Some((keep, doomed)) = used {
            let _writing = (!doomed.is_empty()).then(|| self.repo.writing());
            files::remove_all(doomed).await?;
            if keep == Keep::Nothing {
                files::remove_all(vec![worktree.environment_folder()]).await?;
            }
            worktree.run_checkout_hook(&files.head).await?;
        }
        worktree.sync_submodules().await?;
        worktree.attachments_folder()?;
        self.settings.copies.iter().try_for_each(|path| worktree.copy_in(path))
    }

    async fn set_up(
        &self,
        worktree: &Worktree,
        wanted: &Wanted,
        trial: &Trial<'_>,
    ) -> Checked<Option<CheckRun>> {
        if self.has_nothing_to_do(wanted) {
            return Ok(None);
        }
        let (command, setup) = (wanted.command.as_deref(), &wanted.setup);
        if let Some(recipe) = setup.recipe {
            let needs_pip = command
                .is_some_and(|command| command.contains("pip") && !command.contains("uv pip"));
            self.make_venv(worktree, recipe, needs_pip).await?;
        }
        let run = match command {
            Some(command) => {
                Some(self.run_steadily(worktree, CheckKind::Setup, command, trial).await?)
            }
            None => None,
        };
        if worktree.path() != self.clean.path() {
            worktree.mark_set_up().await?;
        }
        Ok(run)
    }
}

/// uv builds a package again only if its manifest is newer than the last build.
fn touch_manifests(root: &Path, changed: &[String]) {
    let folders: BTreeSet<_> =
        changed.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
    for folder in folders {
        let manifests = ["pyproject.toml", "setup.py"].map(|name| root.join(folder).join(name));
        for manifest in manifests.iter().filter(|manifest| manifest.is_file()) {
            let _ = fs::File::open(manifest).and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}

fn is_worth_a_clean_try(run: &CheckRun) -> bool {
    !run.ran.passed() && !run.ran.timed_out()
}

pub fn setup_failure(setup: &CheckRun) -> Error {
    let CheckRun { command, ran, .. } = setup;
    let (place, hint) = match &setup.denial {
        Some(denial) => (format!(" in the sandbox, where it cannot {denial}"), denial.remedy()),
        None => (String::new(), "fix it, or set `setup` under [checks] in spar.toml".into()),
    };
    Error::usage(format!("the setup command `{command}` {}{place}:\n{}", ran.ending, ran.excerpt))
        .hint(hint)
}
