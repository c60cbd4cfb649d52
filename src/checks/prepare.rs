//! Bringing a worktree to where the checks of one tree can run in it.

use std::{collections::BTreeSet, fs, path::Path, time::SystemTime};

use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;

use super::{
    Checked, Checker,
    layout::holds_dependencies,
    python::Recipe,
    trial::Trial,
    untracked::{Keep, inventory, to_remove},
    venv::Venvs,
};
use crate::{
    error::{Context, Error, Result},
    files,
    inputs::{globs, project::Project},
    model::{
        check::{CheckKind, CheckRun},
        git::{Commit, Snapshot, TreeId},
        mail::PROOF,
    },
    repo::Worktree,
    rules::source::{copied_packages, is_manifest},
    worktrees::WorktreeId,
};

/// In the worktree's git folder. It is taken away before setup runs, so a kill leaves none.
const RECORD: &str = "spar-prepared";

/// What setup last did in a worktree.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    tree: TreeId,
    setup: Setup,
    made: BTreeSet<String>,
    /// The project's own folders that it installed as copies.
    copied: BTreeSet<String>,
    /// Whether it changed tracked files other than lock files, which the next checkout undoes.
    edits: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Setup {
    /// Without secrets.
    command: Option<String>,
    recipe: Option<Recipe>,
}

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
        if !is_new || !files.is_committed() {
            worktree.reset_tracked(files).await?;
        }
        let (command, setup) = self.setup_for(worktree);
        let (keep, changed) = match &record {
            Some(record) => {
                let changes = self.changes(record, files).await;
                (self.what_stays(record, &setup, &changes, trial), changes.paths)
            }
            None => (Keep::Nothing, Vec::new()),
        };
        let made = record.as_ref().map(|record| record.made.clone()).unwrap_or_default();
        self.clear(files, (!is_new).then_some((keep, made))).await?;
        if let Some(record) = record.filter(|_| keep == Keep::AllThatSetupMade) {
            record.write(worktree)?;
            return Ok(Prepared { setup: None, files: files.clone() });
        }
        touch_manifests(worktree.path(), &changed);
        let mut run = self.set_up(worktree, command.as_deref(), &setup, trial).await?;
        // It may not be repeatable.
        if keep == Keep::Dependencies && run.as_ref().is_some_and(is_worth_a_clean_try) {
            worktree.reset_tracked(files).await?;
            self.clear(files, Some((Keep::Nothing, BTreeSet::new()))).await?;
            run = self.set_up(worktree, command.as_deref(), &setup, trial).await?;
        }
        let edited = if run.is_some() { worktree.tracked_changes(files).await? } else { None };
        if run.as_ref().is_none_or(|run| run.ran.passed()) {
            let edits = match &edited {
                Some(tree) => self.repo.changed(&files.tree, tree).await?,
                None => Vec::new(),
            };
            let edits = !edits.iter().all(|path| is_manifest(path));
            Record { edits, ..Record::take(worktree, files, setup).await? }.write(worktree)?;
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
        let (command, setup) = self.setup_for(worktree);
        let record = Record::read(worktree);
        let is_current = match &record {
            Some(record) => {
                record.setup == setup && !self.changes(record, files).await.dependencies
            }
            None => command.is_none() && setup.recipe.is_none() && self.settings.copies.is_empty(),
        };
        if is_current {
            return Ok(None);
        }
        let is_first = !worktree.is_set_up();
        if is_first {
            self.settings.copies.iter().try_for_each(|path| worktree.copy_in(path))?;
        }
        // Until setup has passed, the record fits no command, and only says what the first one made.
        let made = record.map(|record| record.made).unwrap_or_default();
        let mut record = Record { made, ..Record::default() };
        record.write(worktree)?;
        let trial = Trial::new(files, &[]);
        let mut run = self.set_up(worktree, command.as_deref(), &setup, &trial).await?;
        if is_first {
            record.made = Record::take(worktree, files, setup.clone()).await?.made;
        } else if run.as_ref().is_some_and(is_worth_a_clean_try) {
            // Only what setup made goes, since the other ignored files may be the agent's.
            let is_copy =
                |path: &&String| self.settings.copies.iter().any(|copy| copy.starts_with(path));
            let own = record.made.iter().filter(|path| !is_copy(path));
            files::remove_all(own.map(|path| worktree.path().join(path)).collect()).await?;
            worktree.reset(files).await?;
            run = self.set_up(worktree, command.as_deref(), &setup, &trial).await?;
        }
        // What setup changes must not be taken for the agent's work.
        if run.is_some() && worktree.tracked_changes(files).await?.is_some() {
            worktree.reset_tracked(files).await?;
        }
        let failure = run.filter(|run| !run.ran.passed());
        if failure.is_none() {
            (record.tree, record.setup) = (files.tree.clone(), setup);
        }
        Ok(record.write(worktree).map(|()| failure)?)
    }

    /// A reader installs nothing, but its Python must not be the user's either.
    async fn prepare_for_reader(&self, worktree: &Worktree) -> Result<()> {
        let Venvs { users, own } = Venvs::of(worktree);
        match users.is_some() && !own.exists() {
            true => self.make_venv(worktree, Recipe::Borrowing, false).await,
            false => Ok(()),
        }
    }

    /// The command for the files that `worktree` shows.
    fn setup_for(&self, worktree: &Worktree) -> (Option<String>, Setup) {
        let (project, checks) = (Project::in_folder(worktree.path()), &self.settings.checks);
        let command =
            if self.settings.finds_setup { project.setup(checks) } else { checks.setup.clone() };
        let setup =
            Setup { command: command.clone().map(redact), recipe: self.recipe(worktree, &project) };
        (command, setup)
    }

    fn what_stays(
        &self,
        record: &Record,
        setup: &Setup,
        changes: &Changes,
        trial: &Trial<'_>,
    ) -> Keep {
        // A broken file or a proof cannot matter to a package manager that built nothing.
        let only_installs = || {
            let is_installed = |path: &String| {
                let mut folders = Path::new(path).ancestors();
                folders.any(|folder| holds_dependencies(&self.clean.path().join(folder)))
                    || self.settings.copies.iter().any(|copy| copy.starts_with(path))
                    || path.contains(".egg-info")
            };
            self.settings.finds_setup && record.made.iter().all(is_installed)
        };
        match () {
            () if record.setup != *setup || changes.dependencies => Keep::Nothing,
            () if record.edits => Keep::Dependencies,
            () if self.settings.checks.setup_inputs.is_some() => Keep::AllThatSetupMade,
            () if trial.probe.is_some() && only_installs() => Keep::AllThatSetupMade,
            () => Keep::Dependencies,
        }
    }

    async fn changes(&self, record: &Record, files: &Snapshot) -> Changes {
        if record.tree == files.tree {
            return Changes { paths: Vec::new(), dependencies: false };
        }
        // Git may have collected that tree, and then nothing is known.
        let Ok(paths) = self.repo.changed(&record.tree, &files.tree).await else {
            return Changes { paths: Vec::new(), dependencies: true };
        };
        let command = record.setup.command.as_deref().unwrap_or_default();
        let is_named = |path: &String| {
            let mut words = command.split(|c: char| c.is_whitespace() || "\"'<>;&|()=".contains(c));
            words.any(|word| word.trim_start_matches("./") == path)
        };
        let is_copied =
            |path| record.copied.iter().any(|folder| Path::new(path).starts_with(folder));
        let inputs = self.settings.checks.setup_inputs.as_deref();
        let dependencies = match inputs.and_then(|inputs| globs(inputs).ok()) {
            // As in an ignore file, a name with no folder matches in every folder.
            Some(inputs) => paths.iter().any(|path| {
                inputs.is_match(path)
                    || path.rsplit('/').next().is_some_and(|name| inputs.is_match(name))
            }),
            None => paths.iter().any(|path| is_manifest(path) || is_named(path) || is_copied(path)),
        };
        Changes { paths, dependencies }
    }

    /// Removes from the clean worktree, unless it is new, what is not to stay. Then brings in what
    /// a new one would have.
    async fn clear(&self, files: &Snapshot, used: Option<(Keep, BTreeSet<String>)>) -> Result<()> {
        let worktree = &self.clean;
        if let Some((keep, made)) = used {
            let (root, untracked) = (worktree.path().to_owned(), worktree.untracked().await?);
            let doomed =
                tokio::task::spawn_blocking(move || to_remove(&root, untracked, keep, &made));
            files::remove_all(doomed.await.cannot("list a worktree's files")?).await?;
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
        command: Option<&str>,
        setup: &Setup,
        trial: &Trial<'_>,
    ) -> Checked<Option<CheckRun>> {
        if command.is_none() && setup.recipe.is_none() && self.settings.copies.is_empty() {
            return Ok(None);
        }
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

/// Of the files that differ from those that setup last ran on.
struct Changes {
    paths: Vec<String>,
    /// Whether setup may install something else now.
    dependencies: bool,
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

impl Record {
    fn read(worktree: &Worktree) -> Option<Self> {
        serde_json::from_slice(&fs::read(worktree.note(RECORD)?).ok()?).ok()
    }

    fn forget(worktree: &Worktree) {
        worktree.note(RECORD).map(fs::remove_file);
    }

    fn write(&self, worktree: &Worktree) -> Result<()> {
        let Some(file) = worktree.note(RECORD) else { return Ok(()) };
        fs::write(&file, serde_json::json!(self).to_string()).cannot_at("write", &file)
    }

    async fn take(worktree: &Worktree, files: &Snapshot, setup: Setup) -> Result<Self> {
        let mut record = Self { tree: files.tree.clone(), setup, ..Self::default() };
        if record.setup == Setup::default() {
            return Ok(record);
        }
        let (root, untracked) = (worktree.path().to_owned(), worktree.untracked().await?);
        let survey = tokio::task::spawn_blocking(move || {
            let mut manifests = files::list(&root).unwrap_or_default();
            manifests.retain(|path| is_manifest(&path.to_string_lossy()));
            let texts = manifests.iter().flat_map(fs::read_to_string);
            (inventory(&root, untracked), texts.flat_map(|text| copied_packages(&text)).collect())
        });
        (record.made, record.copied) = survey.await.cannot("list a worktree's files")?;
        Ok(record)
    }
}

pub fn setup_failure(setup: &CheckRun) -> Error {
    let CheckRun { command, ran, .. } = setup;
    Error::usage(format!("the setup command `{command}` {}:\n{}", ran.ending, ran.excerpt))
        .hint("fix it, or set `setup` under [checks] in spar.toml")
}
