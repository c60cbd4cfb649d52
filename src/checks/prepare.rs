//! Bringing a worktree to where the checks of one tree can run in it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;
use walkdir::WalkDir;

use super::{
    Checked, Checker,
    attempt::Trial,
    layout::{holds_dependencies, is_self_validating},
    python::{Recipe, Venvs},
};
use crate::{
    error::{Context, Result},
    files,
    inputs::{globs, project::Project},
    model::check::{CheckKind, CheckRun},
    repo::{PAPERS, Snapshot, Worktree},
    rules::source::is_manifest,
};

/// In the worktree's git folder. It is taken away before setup runs, so a kill leaves none.
const RECORD: &str = "spar-prepared";

/// What setup last did in a worktree.
#[derive(Serialize, Deserialize)]
struct Record {
    tree: String,
    setup: Setup,
    /// Each file and folder that it made, but not what is inside a folder of dependencies.
    made: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Setup {
    /// Without secrets.
    command: Option<String>,
    recipe: Option<Recipe>,
}

/// What stays of the files that are on no branch. Caches that validate themselves always do.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    /// Setup need not run.
    AllThatSetupMade,
    /// It runs again, and has less to do.
    Dependencies,
    /// A dependency that has been dropped must not linger.
    Nothing,
}

impl Checker {
    /// Makes the clean worktree hold the trial's files, and no more than setup makes from those.
    /// Returns setup's run, if it had one.
    pub(super) async fn prepare_clean(&self, trial: &Trial<'_>) -> Checked<Option<CheckRun>> {
        let (worktree, files) = (&self.clean, trial.files);
        let (is_new, record) = (!worktree.exists(), Record::read(worktree));
        Record::forget(worktree);
        worktree.open(&files.head).await?;
        if !is_new || !files.is_committed() {
            worktree.reset_tracked(files).await?;
        }
        let (command, setup) = self.setup_for(worktree);
        let keep = match &record {
            Some(record) => self.what_stays(record, &setup, trial).await,
            None => Keep::Nothing,
        };
        let made = record.as_ref().map(|record| record.made.clone()).unwrap_or_default();
        self.clear(files, (!is_new).then_some((keep, made))).await?;
        if let Some(record) = record.filter(|_| keep == Keep::AllThatSetupMade) {
            return Ok(record.write(worktree).map(|()| None)?);
        }
        let mut run = self.set_up(worktree, command.as_deref(), &setup, trial).await?;
        // It may not be repeatable.
        if keep == Keep::Dependencies && run.as_ref().is_some_and(is_worth_a_clean_try) {
            self.clear(files, Some((Keep::Nothing, BTreeSet::new()))).await?;
            run = self.set_up(worktree, command.as_deref(), &setup, trial).await?;
        }
        if run.as_ref().is_none_or(|run| run.ran.passed()) {
            Record::take(worktree, files, setup).await?.write(worktree)?;
        }
        Ok(run)
    }

    /// Sets up an agent's worktree, which shows `files`: once, and again if the dependencies have
    /// changed. Returns setup's run if that failed, which may be for the agent to mend.
    pub async fn prepare_for_agent(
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
        let mut record =
            Record { tree: String::new(), setup: Setup { command: None, recipe: None }, made };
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
        let failure = run.filter(|run| !run.ran.passed());
        if failure.is_none() {
            (record.tree, record.setup) = (files.tree.clone(), setup);
        }
        Ok(record.write(worktree).map(|()| failure)?)
    }

    /// A reader installs nothing, but its Python must not be the user's either.
    pub async fn prepare_for_reader(&self, worktree: &Worktree) -> Result<()> {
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

    async fn what_stays(&self, record: &Record, setup: &Setup, trial: &Trial<'_>) -> Keep {
        // A broken file or a proof cannot matter to a package manager that built nothing.
        let only_installs = || {
            let is_installed = |path: &String| {
                holds_dependencies(&self.clean.path().join(path))
                    || self.settings.copies.iter().any(|copy| copy.starts_with(path))
                    || path.contains(".egg-info")
            };
            self.settings.finds_setup && record.made.iter().all(is_installed)
        };
        let changes = self.changes(record, trial.files).await;
        match () {
            () if record.setup != *setup => Keep::Nothing,
            () if self.settings.checks.setup_inputs.is_some() && !changes.inputs => {
                Keep::AllThatSetupMade
            }
            () if changes.dependencies => Keep::Nothing,
            () if trial.probe.is_some() && only_installs() => Keep::AllThatSetupMade,
            () => Keep::Dependencies,
        }
    }

    async fn changes(&self, record: &Record, files: &Snapshot) -> Changes {
        if record.tree == files.tree {
            return Changes { inputs: false, dependencies: false };
        }
        // Git may have collected that tree, and then nothing is known.
        let Ok(changed) = self.repo.changed(&record.tree, &files.tree).await else {
            return Changes { inputs: true, dependencies: true };
        };
        let command = record.setup.command.as_deref().unwrap_or_default();
        let is_named = |path: &String| {
            let mut words = command.split(|c: char| c.is_whitespace() || "\"'<>;&|()=".contains(c));
            words.any(|word| word.trim_start_matches("./") == path)
        };
        match self.settings.checks.setup_inputs.as_deref().and_then(|inputs| globs(inputs).ok()) {
            Some(inputs) => {
                // As in an ignore file, a name with no folder matches in every folder.
                let matches = |path: &String| {
                    inputs.is_match(path)
                        || path.rsplit('/').next().is_some_and(|name| inputs.is_match(name))
                };
                let inputs = changed.iter().any(matches);
                Changes { inputs, dependencies: inputs }
            }
            None => Changes {
                inputs: true,
                dependencies: changed.iter().any(|path| is_manifest(path) || is_named(path)),
            },
        }
    }

    /// Removes from the clean worktree, unless it is new, what is not to stay. Then brings in what
    /// a new one would have.
    async fn clear(&self, files: &Snapshot, used: Option<(Keep, BTreeSet<String>)>) -> Result<()> {
        let worktree = &self.clean;
        if let Some((keep, made)) = used {
            let (root, untracked) = (worktree.path().to_owned(), worktree.untracked().await?);
            let doomed =
                tokio::task::spawn_blocking(move || leftovers(&root, untracked, keep, &made));
            files::remove_all(doomed.await.cannot("list a worktree's files")?).await?;
            worktree.run_checkout_hook(&files.head).await?;
        }
        worktree.sync_submodules().await?;
        worktree.papers_folder()?;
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
        if run.is_some() && worktree.tracked_changes(trial.files).await?.is_some() {
            worktree.reset_tracked(trial.files).await?;
        }
        Ok(run)
    }
}

/// Of the files that differ from those that setup last ran on.
struct Changes {
    /// Whether setup may do something else now.
    inputs: bool,
    /// Whether it may install something else.
    dependencies: bool,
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
        let is_idle = setup.command.is_none() && setup.recipe.is_none();
        let untracked = if is_idle { Vec::new() } else { worktree.untracked().await? };
        let root = worktree.path().to_owned();
        let made = tokio::task::spawn_blocking(move || {
            let mut made = BTreeSet::new();
            walk(&root, untracked, |path, name| {
                let is_own = name != PAPERS && !is_self_validating(path);
                made.extend(is_own.then(|| name.into()));
                is_own && !holds_dependencies(path)
            });
            made
        });
        Ok(Self {
            tree: files.tree.clone(),
            setup,
            made: made.await.cannot("list a worktree's files")?,
        })
    }
}

/// Those of the `untracked` paths, or of what is in them, that are not to stay.
fn leftovers(
    root: &Path,
    untracked: Vec<PathBuf>,
    keep: Keep,
    made: &BTreeSet<String>,
) -> Vec<PathBuf> {
    let mut doomed = Vec::new();
    walk(root, untracked, |path, name| {
        let was_made = made.contains(name);
        if is_self_validating(path)
            || (keep != Keep::Nothing && was_made && holds_dependencies(path))
        {
            return false;
        }
        // What a check has since put in such a folder still goes.
        let stays = name == PAPERS || (keep == Keep::AllThatSetupMade && was_made);
        doomed.extend((!stays).then(|| path.to_owned()));
        stays
    });
    doomed
}

/// Gives `visit` each path and its name from `root`, and goes into a folder if that says so.
fn walk(root: &Path, starts: Vec<PathBuf>, mut visit: impl FnMut(&Path, &str) -> bool) {
    for start in starts {
        // Without the slash that git puts after a folder, which would lead through a link.
        let start = root.join(start.components().as_path());
        let entries = WalkDir::new(start).follow_root_links(false).into_iter();
        let visited = entries.filter_entry(|entry| {
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            visit(entry.path(), &name.to_string_lossy())
        });
        visited.for_each(drop);
    }
}
