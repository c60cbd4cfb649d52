//! A worktree's setup: which it needs, how much of the last one still stands, and running it.

mod agent;
mod clean;
mod copy;
mod python;
mod record;
mod relocate;
mod untracked;

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use spar_actors::secrets::redact;

pub use self::{clean::Prepared, python::Recipe, record::own_files, untracked::walk_from};
use self::{
    record::{Record, Setup},
    untracked::Keep,
};
use super::{Checked, Settings, Trial, environment, executor::Executor};
use crate::{
    digest::digest,
    ecosystems::{Project, source::is_manifest},
    error::Result,
    inputs::globs,
    macros::regex,
    model::{check::CheckRun, git::TreeId},
    repo::{Repo, Worktree},
    sandbox::Sandbox,
};

const STALE_INPUTS: &str = "`setup_inputs` is the list that `spar init` writes, but `setup` may now read the \
    source, so it runs for each tree. Move that part to `build`, or add the files that it reads to the list.";

/// The setup for the files that a worktree shows.
struct Wanted {
    pub command: Option<String>,
    pub setup: Setup,
    pub inputs: Inputs,
}

/// The files that decide what setup makes.
enum Inputs {
    /// Any might.
    Unknown,
    Configured(Vec<String>),
    /// Setup only installs, as far as spar can tell.
    Detected(Vec<String>),
}

/// Of the files that differ from those that setup last ran on.
#[derive(Default)]
struct Changes {
    pub paths: Vec<String>,
    /// Whether setup may install something else now.
    pub dependencies: bool,
    /// Whether it would install the project's own Python package under other names or another version.
    pub own_package: bool,
}

/// Runs setup in worktrees, and keeps what it made for as long as that can be trusted.
pub struct Installer {
    /// The worktree that no agent writes to.
    pub clean: Worktree,
    repo: Repo,
    settings: Rc<Settings>,
    /// The run's own.
    folder: PathBuf,
    executor: Executor,
}

impl Installer {
    pub(super) fn new(executor: Executor, clean: Worktree) -> Self {
        let Executor { repo, settings, folder, .. } = executor.clone();
        Self { clean, repo, settings, folder, executor }
    }

    fn setup_for(&self, worktree: &Worktree) -> Wanted {
        let (project, settings) = (Project::in_folder(worktree.path()), &self.settings);
        let checks = &settings.checks;
        let command =
            if settings.finds_setup { project.setup(checks) } else { checks.setup.clone() };
        let usual = project.install_inputs();
        let is_install = || settings.finds_setup || command.as_deref().is_none_or(is_plain_install);
        let inputs = match &checks.setup_inputs {
            // The list that `spar init` writes holds only while setup does no more than install.
            Some(own) if usual.is_empty() || *own != usual => Inputs::Configured(own.clone()),
            Some(_) if is_install() && project.only_installs() => Inputs::Detected(usual),
            None if settings.finds_setup && project.only_installs() => Inputs::Detected(usual),
            _ => Inputs::Unknown,
        };
        let setup =
            Setup { command: command.clone().map(redact), recipe: self.recipe(worktree, &project) };
        Wanted { command, setup, inputs }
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
        if self.settings.checks.setup_inputs.is_some() && matches!(wanted.inputs, Inputs::Unknown) {
            self.executor.warn(STALE_INPUTS.into()).await?;
        }
        if let Some(recipe) = setup.recipe {
            let needs_pip = command
                .is_some_and(|command| command.contains("pip") && !command.contains("uv pip"));
            python::make_venv(worktree, recipe, needs_pip).await?;
        }
        let run = match command {
            Some(command) => Some(self.executor.run_setup(worktree, command, trial).await?),
            None => None,
        };
        if worktree.path() != self.clean.path() {
            worktree.mark_set_up().await?;
        }
        Ok(run)
    }

    /// For a writer's worktree on a new base. If any file may matter to setup, it runs there again.
    pub fn expire_setup(&self, worktree: &Worktree) -> Result<()> {
        let is_unknown = matches!(self.setup_for(worktree).inputs, Inputs::Unknown);
        let Some(mut record) = Record::read(worktree).filter(|_| is_unknown) else { return Ok(()) };
        record.setup = Setup::default();
        record.write(worktree)
    }

    fn has_nothing_to_do(&self, wanted: &Wanted) -> bool {
        wanted.setup == Setup::default() && self.settings.copies.is_empty()
    }

    /// A record of this run's, with nothing made yet.
    fn new_record(&self) -> Record {
        let mut record = Record::default();
        (record.run, record.context) = (self.folder.clone(), self.context());
        record
    }

    /// Names what setup and the checks are known to depend on, beside the tree and their commands.
    pub(super) fn context(&self) -> String {
        let copy = |path| digest(&std::fs::read(self.repo.root().join(path)).ok());
        let copies: Vec<_> = self.settings.copies.iter().map(|path| (path, copy(path))).collect();
        let sandbox = self.repo.sandbox().map(Sandbox::settings);
        digest(&(copies, self.repo.root(), environment::fingerprint(), sandbox))
    }

    /// Whether this run may build on `record`. One from another run may be old, or tampered with.
    async fn may_trust(&self, record: &Record, worktree: &Worktree) -> Result<bool> {
        Ok(record.run == self.folder
            || (record.context == self.context()
                && record.is_recent()
                && record
                    .is_intact(worktree, &self.settings.copies, Keep::AllThatSetupMade)
                    .await?))
    }

    /// Whether setup would make the same again in `worktree`, though the source has changed.
    fn makes_the_same(
        &self,
        record: &Record,
        wanted: &Wanted,
        changes: &Changes,
        worktree: &Worktree,
    ) -> bool {
        match wanted.inputs {
            Inputs::Configured(_) => true,
            Inputs::Detected(_) => {
                !changes.own_package
                    && record.only_installed(worktree.path(), &self.settings.copies)
            }
            Inputs::Unknown => false,
        }
    }

    /// For the clean worktree. `is_probe` and `is_rerun` are the trial's.
    async fn what_stays(
        &self,
        record: &Record,
        wanted: &Wanted,
        changes: &Changes,
        (is_probe, is_rerun): (bool, bool),
    ) -> Result<Keep> {
        let (worktree, copies) = (&self.clean, &self.settings.copies);
        if record.setup != wanted.setup
            || changes.dependencies
            || !self.may_trust(record, worktree).await?
        {
            return Ok(Keep::Nothing);
        }
        let (is_own, is_unknown) =
            (record.run == self.folder, matches!(wanted.inputs, Inputs::Unknown));
        let keep = match wanted.inputs {
            // Another ticket's setup may have installed anything.
            _ if is_unknown && !is_own => return Ok(Keep::Nothing),
            _ if record.edits => Keep::Dependencies,
            Inputs::Configured(_) => return Ok(Keep::AllThatSetupMade),
            // A broken file or a proof cannot matter to a package manager that built nothing.
            _ if is_probe
                && (self.settings.finds_setup || !is_unknown)
                && record.only_installed(worktree.path(), copies) =>
            {
                return Ok(Keep::AllThatSetupMade);
            }
            _ if is_own && changes.paths.is_empty() => Keep::AllThatSetupMade,
            _ if !self.makes_the_same(record, wanted, changes, worktree) => Keep::Dependencies,
            // spar only guessed that setup could be left out, so no failure counts before it has run.
            _ if is_rerun && !changes.paths.is_empty() => Keep::Dependencies,
            _ => Keep::AllThatSetupMade,
        };
        // A package manager does not put back a file that a test has changed.
        Ok(if !is_own || record.is_intact(worktree, copies, keep).await? {
            keep
        } else {
            Keep::Nothing
        })
    }

    async fn changes(&self, record: &Record, wanted: &Wanted, tree: &TreeId) -> Changes {
        if record.tree == *tree {
            return Changes::default();
        }
        // Git may have collected that tree, and then nothing is known.
        let Ok(paths) = self.repo.changed(&record.tree, tree).await else {
            return Changes { dependencies: true, ..Changes::default() };
        };
        let command = record.setup.command.as_deref().unwrap_or_default();
        let is_named = |path: &String| {
            let mut words = command.split(|c: char| c.is_whitespace() || "\"'<>;&|()=".contains(c));
            words.any(|word| word.trim_start_matches("./") == path)
        };
        let is_copied =
            |path| record.copied.iter().any(|folder| Path::new(path).starts_with(folder));
        let has_usual =
            || paths.iter().any(|path| is_manifest(path) || is_named(path) || is_copied(path));
        // As in an ignore file, a name with no folder matches in every folder.
        let has_any = |inputs: &[String]| {
            let name = |path: &'_ String| path.rsplit('/').next().unwrap_or_default().to_owned();
            globs(inputs).map_or(true, |inputs| {
                paths.iter().any(|path| inputs.is_match(path) || inputs.is_match(name(path)))
            })
        };
        let dependencies = match &wanted.inputs {
            Inputs::Configured(inputs) => has_any(inputs),
            Inputs::Detected(inputs) => has_any(inputs) || has_usual(),
            Inputs::Unknown => has_usual(),
        };
        let own_package =
            self.changes_own_package([&record.tree, tree], &paths).await.unwrap_or(true);
        Changes { paths, dependencies, own_package }
    }

    /// An editable install notes the package's top modules and its version.
    async fn changes_own_package(&self, trees: [&TreeId; 2], paths: &[String]) -> Result<bool> {
        let may = regex!(
            r"^(src/)?(\w+/__init__|\w+)\.py$|(^|/)(__about__\.py|_*version_*\.py|VERSION(\.txt)?)$"
        );
        let versions = |text: String| {
            let is_version =
                |line: &&str| regex!(r"(?i)^\s*(_*version\w*\s*[:=]|\d)").is_match(line);
            text.lines().filter(is_version).collect::<String>()
        };
        for path in paths.iter().filter(|path| may.is_match(path) && !path.contains("test")) {
            let (old, new) = (
                self.repo.raw_file(trees[0], path).await?,
                self.repo.raw_file(trees[1], path).await?,
            );
            if old.map(versions) != new.map(versions) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether each part of `command` is a package manager's install, and none makes a copy of the source.
fn is_plain_install(command: &str) -> bool {
    let install = regex!(
        r"^(cd \S+|(npm|pnpm|yarn|bun) (ci|install)|uv sync|poetry install|(python3? -m |uv |poetry run )?pip install)( |$)"
    );
    command.split("&&").map(|part| part.trim().trim_matches(['(', ')'])).all(|part| {
        let words = shlex::split(part).unwrap_or_default();
        let is_copied = |pair: &[String]| {
            pair[1].starts_with('.') && !["-e", "--editable", "-r", "-c", "cd"].contains(&&*pair[0])
        };
        let is_more = |word: &String| {
            word.ends_with(';') || word.starts_with(['|', '>', ';']) || word == "--no-editable"
        };
        install.is_match(part)
            && !part.contains('\n')
            && !words.windows(2).any(is_copied)
            && !words.iter().any(is_more)
    })
}

fn is_worth_a_clean_try(run: &CheckRun) -> bool {
    !run.ran.passed() && !run.ran.timed_out()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_install_is_plain_whatever_it_pins() {
        for (command, expected) in [
            (
                "python3 -m pip install -e '.[tests]' 'ruff==0.9.1' 'a>=1; python_version<\"4\"'",
                true,
            ),
            ("npm ci --legacy-peer-deps && (cd api && uv sync --frozen)", true),
            ("python3 -m pip install . pytest", false),
            ("uv sync --no-editable", false),
            ("npm ci && npm run build", false),
            ("npm ci; make", false),
            ("npm ci --quiet; make", false),
        ] {
            assert_eq!(is_plain_install(command), expected, "{command}");
        }
    }
}
