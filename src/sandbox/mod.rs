//! What a check, setup or an agent may reach. This makes the policy, and a keeper has it enforced.

mod credentials;
mod denial;
mod git;
mod home;
mod light;
mod outside;
mod probe;
mod strict;
mod toolchains;
mod variables;

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

pub use git::{GitView, setting as git_setting};
use spar_actors::{
    agents::AgentSpec,
    sandbox::{Access, Policy, Tool},
};

use crate::{
    error::Result,
    files::{self, resolved},
    model::sandbox::{AgentNeeds, SandboxMode, SandboxSettings},
};

/// In the repository's state folder: a link to its package caches.
pub const CACHES: &str = "caches";

/// A run's sandbox.
pub struct Sandbox {
    settings: SandboxSettings,
    places: Places,
    /// What every policy starts from.
    base: Policy,
    /// What the user is to be told of it.
    warning: Option<String>,
}

/// Where a repository's things are.
#[derive(Clone)]
pub struct Places {
    pub checkout: PathBuf,
    /// `checkout`, and the user's other checkouts.
    pub checkouts: Vec<PathBuf>,
    /// The git folder that all its worktrees share.
    pub common: PathBuf,
    /// The folder that all worktrees are in.
    pub worktrees: PathBuf,
    pub spar: PathBuf,
    /// Whether the run is of code that may be a stranger's.
    pub is_review: bool,
}

/// What a worktree is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Writing,
    Checking,
    Reading,
    /// Running the code, with nothing kept.
    Trying,
}

/// What is to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    /// It has the network, and the package managers' settings.
    Setup,
    /// It can read the repository's hooks.
    Hook,
    /// It has the network. [`Sandbox::admit`] gives it its login.
    Agent,
}

impl Sandbox {
    fn new(settings: &SandboxSettings, places: &Places, tool: Tool) -> Self {
        let named =
            std::env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some());
        let named = named.unwrap_or_else(|| "/tmp/home".into());
        let mut base = Policy::new(tool, resolved(&named));
        match settings.mode() {
            SandboxMode::Light => light::add_base(&mut base, places),
            _ => strict::add_base(&mut base, places, &named),
        }
        let settings = settings.clone();
        let places = places.clone();
        Self { settings, places, base, warning: None }
    }

    pub fn settings(&self) -> &SandboxSettings {
        &self.settings
    }

    /// The mode in force, which is `Off` if no sandbox could start.
    pub fn mode(&self) -> SandboxMode {
        if self.base.tool == Tool::None { SandboxMode::Off } else { self.settings.mode() }
    }

    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    pub fn confines_agents(&self) -> bool {
        self.settings.mode() != SandboxMode::Checks
    }

    /// Whether commands run where this machine's programs may not be.
    pub fn is_elsewhere(&self) -> bool {
        matches!(self.base.tool, Tool::Wrapper(_))
    }

    /// For a program in the worktree at `root`, which keeps its virtual environment in `environment`.
    pub fn policy(
        &self,
        purpose: Purpose,
        root: &Path,
        environment: &Path,
        used_for: Use,
        git: &GitView,
    ) -> Result<Policy> {
        let mut policy = self.base.clone();
        if policy.is_open() {
            light::add_purpose(&mut policy, purpose, &self.settings.env);
            // Yarn reads the settings in each folder above it, and stops at one that it may not read.
            if policy.only_forbids() && root.join("yarn.lock").exists() {
                credentials::show_yarn_settings(&mut policy);
            }
            // Reviewers share a worktree, and make nothing there that would name it.
            policy.mirror = (used_for != Use::Reading).then(|| root.with_added_extension("home"));
        } else {
            self.add_strict_purpose(&mut policy, purpose, used_for)?;
        }
        let is_shut = purpose == Purpose::Agent && used_for == Use::Reading;
        files::private_folder(environment)?;
        for folder in [root, environment] {
            policy.paths.insert(folder.into(), if is_shut { Access::Read } else { Access::Write });
        }
        git.add_to(&mut policy, &self.places.common, root, purpose == Purpose::Hook);
        for (paths, access) in
            [(&self.settings.read, Access::Read), (&self.settings.write, Access::Write)]
        {
            for path in paths {
                grant(&mut policy, path, access.clone());
            }
        }
        Ok(policy)
    }

    /// Lets `policy` start `agent`, with its own login and state.
    pub fn admit(&self, policy: &mut Policy, agent: &AgentSpec, needs: &AgentNeeds) {
        if policy.is_open() {
            light::admit(policy, agent.kind, &needs.env);
        } else {
            self.admit_strictly(policy, agent, &needs.env);
        }
        for path in &needs.state {
            grant(policy, path, Access::Write);
        }
    }
}

/// Gives what the user has named, and under `light` takes nothing away.
fn grant(policy: &mut Policy, path: &Path, access: Access) {
    let real = resolved(path);
    if !policy.is_open() {
        return add(&mut policy.paths, path, access);
    }
    if !policy.lets_write(&real) {
        policy.paths.insert(real, access);
    }
}

/// At its real path, with a link there from `path` if that is another.
fn add(paths: &mut BTreeMap<PathBuf, Access>, path: &Path, access: Access) {
    let real = resolved(path);
    if real != path && !path.components().any(|part| part == Component::ParentDir) {
        paths.entry(path.into()).or_insert(Access::Link(real.clone()));
    }
    paths.insert(real, access);
}
