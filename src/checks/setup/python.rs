//! A worktree's own virtual environment, since the user's may import the user's checkout.

use std::{fs, path::Path};

use spar_actors::{process::Ending, sandbox::Access};

use super::Installer;
use crate::{
    checks::venv::Venvs,
    ecosystems::{Project, PythonManager},
    error::{Context, Error, Result},
    files::{self, resolved},
    macros::regex,
    repo::Worktree,
    sandbox::Purpose,
};

/// In a run's folder: says that the base passes only with the user's own packages.
const BORROWS: &str = "borrows-python-packages";

/// How a worktree's environment is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipe {
    /// Empty, for setup to fill.
    Isolated,
    /// With the user's packages in reach, after its own.
    Borrowing,
}

impl Installer {
    /// `None` if the worktree needs none, or its package manager will make one.
    pub fn recipe(&self, worktree: &Worktree, project: &Project) -> Option<Recipe> {
        if self.repo.runs_elsewhere() {
            return None;
        }
        let has_users = Venvs::of(worktree).users.is_some();
        // Poetry would install into an activated conda environment.
        let is_in_conda = std::env::var_os("CONDA_PREFIX").is_some();
        match project.python_manager() {
            // Nothing on the branch says what is needed, so the user's environment is all that can.
            None => (has_users || self.calls_python()).then_some(Recipe::Borrowing),
            Some(PythonManager::Uv) if !has_users => None,
            Some(PythonManager::Poetry) if !has_users && !is_in_conda => None,
            Some(_) if self.borrows() => Some(Recipe::Borrowing),
            Some(_) => Some(Recipe::Isolated),
        }
    }

    fn calls_python(&self) -> bool {
        let checks = &self.settings.checks;
        let mut commands =
            checks.in_order().into_iter().map(|(_, command)| command).chain(checks.setup.clone());
        commands
            .any(|command| regex!(r"(^|[\s;&|(])(python3?|pip3?|pytest)(\s|$)").is_match(&command))
    }

    pub fn borrows(&self) -> bool {
        self.folder.join(BORROWS).exists()
    }

    /// Whether the run's worktrees get the user's packages too. That is chosen on the base, and stored with the run.
    pub fn set_borrows(&self, borrows: bool) -> Result<()> {
        let marker = self.folder.join(BORROWS);
        if borrows {
            files::private_file(&marker)?;
        } else if self.borrows() {
            fs::remove_file(&marker).cannot_at("remove", &marker)?;
        }
        Ok(())
    }
}

/// With no Python at all, it is left to the check that needs one to say so.
pub(super) async fn make_venv(worktree: &Worktree, recipe: Recipe, with_pip: bool) -> Result<()> {
    let Venvs { users, own } = Venvs::of(worktree);
    let python = users.map(|users| users.join("bin/python")).filter(|python| python.exists());
    let Some(python) = python.or_else(|| which::which("python3").ok()) else { return Ok(()) };
    // The script is a file. On stdin, a module in the checkout could stand in for the library's.
    let folder = tempfile::tempdir().cannot("make a temporary folder")?;
    let script = resolved(folder.path()).join("make_venv.py");
    fs::write(&script, include_str!("make_venv.py")).cannot_at("write", &script)?;
    let tool = folder.path().join("run_tool.py");
    fs::write(&tool, include_str!("run_tool.py")).cannot_at("write", &tool)?;
    let paths = [&script, &own, worktree.checkout(), worktree.path()].map(Path::to_string_lossy);
    let flags = [(recipe == Recipe::Borrowing, "--borrow"), (with_pip, "--pip")];
    let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
    let python = python.to_string_lossy();
    let command = [&*python].into_iter().chain(paths.iter().map(AsRef::as_ref)).chain(flags);
    // An agent may have left anything where the environment goes.
    let mut policy = worktree.policy(Purpose::Check).await?;
    if let Some(policy) = &mut policy {
        policy.paths.insert(resolved(folder.path()), Access::Read);
    }
    match worktree.run(command.map(Into::into).collect(), Vec::new(), policy).await? {
        (Ending::Exited(0), _) => Ok(()),
        (ending, said) => Err(Error::usage(format!(
            "cannot make a virtual environment: {python} {ending}: {said}"
        ))
        .hint("check that `python3 -m venv` works, with Python 3.8 or later")),
    }
}
