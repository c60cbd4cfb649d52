//! Bringing the clean worktree to where the checks of one tree can run in it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    Installer, is_worth_a_clean_try,
    record::{Record, removable, untracked_in},
    untracked::Keep,
};
use crate::{
    checks::{Checked, Trial},
    digest::digest,
    ecosystems::source::is_manifest,
    error::{Context, Result},
    files,
    model::{
        check::CheckRun,
        git::{Snapshot, TreeId},
        mail::PROOF,
    },
    untrusted,
};

/// A note of what the clean worktree holds the build of.
const BUILT: &str = "built";

pub struct Prepared {
    /// Its run, if it had one.
    pub setup: Option<CheckRun>,
    /// With what setup changed, as it would in a fresh clone.
    pub files: Snapshot,
}

impl Installer {
    /// Makes the clean worktree hold the trial's files, and no more than setup makes from those.
    pub async fn prepare_clean(&self, trial: &Trial<'_>) -> Checked<Prepared> {
        let worktree = &self.clean;
        let files = trial.files;
        let is_new = !worktree.exists();
        let record = Record::read(worktree);
        Record::forget(worktree);
        files::remove_all(vec![worktree.note(BUILT)]).await?;
        if is_new {
            worktree.open(files).await?;
        } else {
            worktree.reset_tracked(files).await?;
        }
        let wanted = self.setup_for(worktree);
        let (keep, changed) = match &record {
            Some(record) => {
                let changes = self.changes(record, &wanted, &files.tree).await;

                (self.what_stays(record, &wanted, &changes, trial).await?, changes.paths)
            }
            None => (Keep::Nothing, Vec::new()),
        };
        let made = record.as_ref().map(|record| record.made.clone()).unwrap_or_default();
        let to_go = if is_new { Vec::new() } else { removable(worktree, keep, made).await? };
        self.clear(files, (!is_new).then_some((keep, to_go))).await?;
        if let Some(mut record) = record.filter(|_| keep == Keep::AllThatSetupMade) {
            record.run.clone_from(&self.folder);
            record.write(worktree)?;
            return Ok(Prepared { setup: None, files: files.clone() });
        }
        touch_manifests(worktree.path(), &changed);
        let mut run = self.set_up(worktree, &wanted, trial).await?;
        // Setup can fail on old dependencies, so retry in an empty folder.
        if keep == Keep::Dependencies && run.as_ref().is_some_and(is_worth_a_clean_try) {
            worktree.reset_tracked(files).await?;
            self.clear(
                files,
                Some((Keep::Nothing, removable(worktree, Keep::Nothing, BTreeSet::new()).await?)),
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
                record.made = untracked_in(worktree).await?;
            }
            record
                .complete(worktree, &files.tree, wanted.setup, &self.settings.copies)
                .await?
                .write(worktree)?;
        }
        let tree = edited.unwrap_or_else(|| files.tree.clone());
        Ok(Prepared { setup: run, files: files.with_tree(tree) })
    }

    /// Notes that the build has passed on `tree` in the clean worktree.
    pub fn note_built(&self, tree: &TreeId) -> Result<()> {
        let note = self.clean.note(BUILT);
        fs::write(&note, self.build_key(tree)).cannot_at("write", &note)
    }

    pub fn has_built(&self, tree: &TreeId) -> bool {
        fs::read_to_string(self.clean.note(BUILT)).is_ok_and(|key| key == self.build_key(tree))
    }

    fn build_key(&self, tree: &TreeId) -> String {
        digest(&(&self.folder, tree, &self.settings.checks))
    }

    /// Takes out of the clean worktree whatever the last trial added to `files`.
    pub async fn tidy(&self, files: &Snapshot) -> Checked<()> {
        let trial = Trial { probe: Some(PROOF), ..Trial::new(files, &[]) };
        self.prepare_clean(&trial).await.map(drop)
    }

    /// Removes from the clean worktree, unless it is new, what is not to stay. Then brings in what
    /// a new one would have.
    async fn clear(&self, files: &Snapshot, used: Option<(Keep, Vec<PathBuf>)>) -> Result<()> {
        let worktree = &self.clean;
        if let Some((keep, to_go)) = used {
            files::remove_all(to_go).await?;
            if keep == Keep::Nothing {
                files::remove_all(vec![worktree.environment_folder()]).await?;
            }
            worktree.run_checkout_hook(&files.head).await?;
        }
        worktree.sync_submodules().await?;
        worktree.attachments_folder()?;
        worktree.copy_in(&self.settings.copies).await
    }
}

/// uv builds a package again only if its manifest is newer than the last build.
fn touch_manifests(root: &Path, changed: &[String]) {
    let folders: BTreeSet<_> =
        changed.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
    for folder in folders {
        for name in ["pyproject.toml", "setup.py"] {
            let manifest = untrusted::open(root, folder.join(name));
            let _ = manifest.and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}
