//! The modes `checks` and `all`, in which a program gets only what it is known to need.

use std::path::{Path, PathBuf};

use spar_actors::{
    agents::{AgentKind, AgentSpec},
    sandbox::{Access, Policy, Tool},
};

use super::{
    CACHES, Places, Purpose, Sandbox, Use, add, home,
    toolchains::Toolchains,
    variables::{self, Kind},
};
use crate::{digest::digest, error::Result};

/// `home` is the home folder as HOME names it.
pub fn add_base(base: &mut Policy, places: &Places, home: &Path) {
    add(&mut base.paths, home, Access::Private);
    for folder in ["/tmp", "/var/tmp"] {
        base.paths.insert(folder.into(), Access::Private);
    }
    for folder in places.checkouts.iter().chain([&places.worktrees]) {
        base.paths.entry(folder.clone()).or_insert(Access::Hidden);
    }
    if !matches!(base.tool, Tool::Wrapper(_)) {
        Toolchains::new(base, places).add_all();
    }
}

impl Sandbox {
    pub(super) fn add_strict_purpose(
        &self,
        policy: &mut Policy,
        purpose: Purpose,
        used_for: Use,
    ) -> Result<()> {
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
        self.add_named_paths(policy);
        policy.env = variables::passed(Kind::None, &[&policy.env[..], &self.settings.env].concat());
        // What an agent or a stranger's code has downloaded is never what judges a ticket.
        let caches = match used_for {
            Use::Writing if !self.places.is_review => "agents",
            Use::Checking if !self.places.is_review => "checks",
            _ => "reviews",
        };
        home::add_caches(policy, &self.caches().join(caches))?;
        policy.paths.extend(self.history_folder().map(|folder| (folder, Access::Read)));
        home::add_settings(policy, purpose == Purpose::Setup);
        Ok(())
    }

    /// `named` are the variables that the user gives it.
    pub(super) fn admit_strictly(&self, policy: &mut Policy, agent: &AgentSpec, named: &[String]) {
        let program = agent.command.first().and_then(|program| which::which(program).ok());
        // A known agent, such as Gemini CLI, may be set up as any other ACP agent.
        let is_named =
            |kind: &AgentKind| program.iter().any(|path| path.ends_with(kind.to_string()));
        let mut known = AgentKind::BUILT_IN.into_iter();
        let kind = known.clone().find(|kind| *kind == agent.kind).or(known.find(is_named));
        let state = kind.map(|kind| kind.state(&policy.home)).unwrap_or_default();
        let own = std::mem::replace(&mut policy.env, variables::passed(Kind::None, &state.env));
        self.add_named_paths(policy);
        policy.env = variables::passed(Kind::None, &[&own[..], &state.env, named].concat());
        let files = agent.command.iter().chain(&agent.args).map(PathBuf::from);
        let files = files.filter(|file| file.is_absolute() && file.is_file());
        let is_elsewhere = self.is_elsewhere();
        let mut toolchains = Toolchains::new(policy, &self.places);
        for file in files.chain(program.filter(|_| !is_elsewhere)).chain([self.places.spar.clone()])
        {
            toolchains.add_program(&file);
        }
        policy.paths.extend(state.paths);
    }

    /// Such as a file of certificates, or a JDK.
    fn add_named_paths(&self, policy: &mut Policy) {
        let is_path = |name: &&String| !["PATH", "HOME", "SHELL"].contains(&name.as_str());
        let values: Vec<_> =
            policy.env.iter().filter(is_path).filter_map(std::env::var_os).collect();
        let mut toolchains = Toolchains::new(policy, &self.places);
        let paths = values.iter().flat_map(std::env::split_paths).filter(|_| !self.is_elsewhere());
        for path in paths {
            toolchains.add(&path);
        }
    }

    /// For a copy of the repository's history, if its own objects are not to be read.
    pub fn history_folder(&self) -> Option<PathBuf> {
        (!self.base.is_open()).then(|| self.caches().join("history"))
    }

    fn caches(&self) -> PathBuf {
        let Places { checkout, common, worktrees, .. } = &self.places;
        let name = checkout.file_name().unwrap_or_default().display();
        let all = worktrees.join(format!("{name}-caches-{}", &digest(common)[..12]));
        let link = common.join("spar").join(CACHES);
        if !link.read_link().is_ok_and(|target| target == all) {
            // Only `spar clean` needs it, and another team may be making it too.
            let _ = (std::fs::remove_file(&link), std::os::unix::fs::symlink(&all, &link));
        }
        all
    }
}
