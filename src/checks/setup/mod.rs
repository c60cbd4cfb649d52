//! A worktree's setup: which it needs, and running it.

mod agent;
mod clean;
mod copy;
mod python;
mod record;
mod relocate;
mod reuse;
mod untracked;

use std::{path::PathBuf, rc::Rc};

use spar_actors::secrets::redact;

use self::record::{Record, Setup};
pub use self::{clean::Prepared, python::Recipe, record::own_files, untracked::walk_from};
use super::{Checked, Settings, Trial, environment, executor::Executor};
use crate::{
    digest::digest,
    ecosystems::Project,
    error::Result,
    macros::regex,
    model::check::CheckRun,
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
        let project = Project::in_folder(worktree.path());
        let settings = &self.settings;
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
        let command = wanted.command.as_deref();
        let setup = &wanted.setup;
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
        record.run = self.folder.clone();
        record.context = self.context();
        record
    }

    /// Names what setup and the checks are known to depend on, beside the tree and their commands.
    pub(super) fn context(&self) -> String {
        let copy = |path| digest(&std::fs::read(self.repo.root().join(path)).ok());
        let copies: Vec<_> = self.settings.copies.iter().map(|path| (path, copy(path))).collect();
        let sandbox = self.repo.sandbox().map(Sandbox::settings);
        digest(&(copies, self.repo.root(), environment::fingerprint(), sandbox))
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
