//! What a check, setup or an agent may reach. This makes the policy, and a keeper has it enforced.

mod git;
mod home;
mod outside;
mod probe;
mod toolchains;
mod variables;

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
    sync::Mutex,
};

pub use git::GitView;
use spar_actors::{
    agents::{AgentKind, AgentSpec},
    sandbox::{Access, Policy, Tool},
};

use self::{toolchains::Toolchains, variables::Kind};
use crate::{
    digest::digest,
    error::Result,
    files::{self, resolved},
    model::sandbox::{AgentNeeds, SandboxMode, SandboxSettings, Wrapper},
};

/// In the repository's state folder: a link to its package caches.
pub const CACHES: &str = "caches";

/// A run's sandbox.
pub struct Sandbox {
    settings: SandboxSettings,
    places: Places,
    /// What every policy starts from.
    base: Policy,
    /// Git objects that nothing may read.
    hidden_objects: Mutex<Vec<String>>,
}

/// Where a repository's things are.
pub struct Places {
    pub checkout: PathBuf,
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
    /// `None` if it is off.
    pub fn new(settings: &SandboxSettings, places: Places) -> Result<Option<Self>> {
        if !settings.is_on() {
            return Ok(None);
        }
        let tool = match &settings.wrapper {
            Some(Wrapper::Words(words)) => Tool::Wrapper(words.clone()),
            Some(Wrapper::Line(line)) => {
                Tool::Wrapper(["sh", "-c", line, "sh"].map(Into::into).into())
            }
            None if cfg!(target_os = "macos") => Tool::Seatbelt,
            None => Tool::Bubblewrap(probe::find_bubblewrap()?),
        };
        let named =
            std::env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some());
        let named = named.unwrap_or_else(|| "/tmp/home".into());
        let places = Places { worktrees: resolved(&places.worktrees), ..places };
        let mut base = Policy::new(tool, resolved(&named));
        add(&mut base.paths, &named, Access::Private);
        for folder in ["/tmp", "/var/tmp"] {
            base.paths.insert(folder.into(), Access::Private);
        }
        for folder in [&places.checkout, &places.worktrees] {
            base.paths.entry(folder.clone()).or_insert(Access::Hidden);
        }
        if !matches!(base.tool, Tool::Wrapper(_)) {
            Toolchains::new(&mut base, &places).add_all();
        }
        Ok(Some(Self {
            settings: settings.clone(),
            places,
            base,
            hidden_objects: Mutex::default(),
        }))
    }

    pub fn settings(&self) -> &SandboxSettings {
        &self.settings
    }

    pub fn confines_agents(&self) -> bool {
        self.settings.mode() == SandboxMode::All
    }

    /// Whether commands run where this machine's programs may not be.
    pub fn is_elsewhere(&self) -> bool {
        matches!(self.base.tool, Tool::Wrapper(_))
    }

    /// Keeps the git objects `ids` from all that runs from now on, in place of any earlier ones.
    pub fn hide_objects(&self, ids: Vec<String>) {
        self.hidden_objects.lock().into_iter().for_each(|mut hidden| hidden.clone_from(&ids));
    }

    /// For a program in the worktree at `root`, which keeps its virtual environment in `environment`.
    pub fn policy(
        &self,
        purpose: Purpose,
        [root, environment]: [&Path; 2],
        used_for: Use,
        git: &GitView,
    ) -> Result<Policy> {
        let mut policy = self.base.clone();
        policy.network =
            self.settings.network || matches!(purpose, Purpose::Setup | Purpose::Agent);
        policy.env = variables::passed(
            match purpose {
                Purpose::Setup => Kind::Setup,
                _ if policy.network => Kind::Online,
                _ => Kind::Offline,
            },
            &[],
        );
        self.add_named_paths(&mut policy);
        policy.env = variables::passed(Kind::None, &[&policy.env[..], &self.settings.env].concat());
        let caches = self.caches(used_for);
        home::add_caches(&mut policy, &caches)?;
        home::add_settings(&mut policy, purpose == Purpose::Setup);
        let is_shut = purpose == Purpose::Agent && used_for == Use::Reading;
        files::private_folder(environment)?;
        for folder in [root, environment] {
            policy.paths.insert(folder.into(), if is_shut { Access::Read } else { Access::Write });
        }
        git.add_to(&mut policy, &self.places.common, root, purpose == Purpose::Hook);
        for id in self.hidden_objects.lock().iter().flat_map(|ids| ids.iter()) {
            let (folder, name) = id.split_at(2);
            policy
                .paths
                .insert(self.places.common.join("objects").join(folder).join(name), Access::Hidden);
        }
        for (paths, access) in
            [(&self.settings.read, Access::Read), (&self.settings.write, Access::Write)]
        {
            paths.iter().for_each(|path| add(&mut policy.paths, path, access.clone()));
        }
        // An agent gets more paths later, and its turn is long anyway.
        if purpose != Purpose::Agent && matches!(policy.tool, Tool::Bubblewrap(_)) {
            home::link_caches(&mut policy, &caches);
        }
        Ok(policy)
    }

    /// Lets `policy` start `agent`, with its own login and state.
    pub fn admit(&self, policy: &mut Policy, agent: &AgentSpec, needs: &AgentNeeds) {
        let program = agent.command.first().and_then(|program| which::which(program).ok());
        // Such as Gemini CLI, set up as any other ACP agent.
        let is_named =
            |kind: &AgentKind| program.iter().any(|path| path.ends_with(kind.to_string()));
        let mut known = AgentKind::BUILT_IN.into_iter();
        let kind = known.clone().find(|kind| *kind == agent.kind).or(known.find(is_named));
        let state = kind.map(|kind| kind.state(&policy.home)).unwrap_or_default();
        let own = std::mem::replace(&mut policy.env, variables::passed(Kind::None, &state.env));
        self.add_named_paths(policy);
        policy.env = variables::passed(Kind::None, &[&own[..], &state.env, &needs.env].concat());
        let files = agent.command.iter().chain(&agent.args).map(PathBuf::from);
        let files = files.filter(|file| file.is_absolute() && file.is_file());
        let (is_elsewhere, mut toolchains) =
            (self.is_elsewhere(), Toolchains::new(policy, &self.places));
        for file in files.chain(program.filter(|_| !is_elsewhere)).chain([self.places.spar.clone()])
        {
            toolchains.add_program(&file);
        }
        policy.paths.extend(state.paths);
        needs.state.iter().for_each(|path| add(&mut policy.paths, path, Access::Write));
    }

    /// Such as a file of certificates, or a JDK.
    fn add_named_paths(&self, policy: &mut Policy) {
        let is_path = |name: &&String| !["PATH", "HOME", "SHELL"].contains(&name.as_str());
        let values: Vec<_> =
            policy.env.iter().filter(is_path).filter_map(std::env::var_os).collect();
        let mut toolchains = Toolchains::new(policy, &self.places);
        let paths = values.iter().flat_map(std::env::split_paths).filter(|_| !self.is_elsewhere());
        paths.for_each(|path| toolchains.add(&path));
    }

    /// What an agent or a stranger's code has downloaded is never what judges a ticket.
    fn caches(&self, used_for: Use) -> PathBuf {
        let Places { checkout, common, worktrees, is_review, .. } = &self.places;
        let name = checkout.file_name().unwrap_or_default().display();
        let all = worktrees.join(format!("{name}-caches-{}", &digest(common)[..12]));
        let link = common.join("spar").join(CACHES);
        if !link.read_link().is_ok_and(|target| target == all) {
            // Only `spar clean` needs it, and another team may be making it too.
            let _ = (std::fs::remove_file(&link), std::os::unix::fs::symlink(&all, &link));
        }
        all.join(match used_for {
            Use::Writing if !is_review => "agents",
            Use::Checking if !is_review => "checks",
            _ => "reviews",
        })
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
