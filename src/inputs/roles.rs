//! Choosing each role's agent, from the configuration and `PATH`.

use spar_actors::agents::{AgentKind, AgentSpec};
use spar_mailbox_schemas::Role;

use super::{
    config::{AgentEntry, Config},
    nearest,
};
use crate::{
    error::{Error, Result},
    model::{
        roles::{RoleAgent, Roles},
        sandbox::AgentNeeds,
    },
};

impl Roles {
    /// Follows the configuration, and fills its gaps from `PATH` with two different agents if it can.
    pub fn choose(config: &Config) -> Result<Self> {
        let roles = &config.roles;
        let installed: Vec<_> = AgentKind::BUILT_IN
            .iter()
            .map(AgentKind::to_string)
            .filter(|name| RoleAgent::new(config, name, Role::Implementer).is_ok())
            .collect();
        let pick = |named: &Option<String>, other: Option<&String>| {
            let different = installed.iter().find(|&name| Some(name) != other);
            named.as_ref().or(different).or(other).cloned().ok_or_else(|| {
                let programs = AgentKind::BUILT_IN.map(|kind| kind.to_string()).join(", ");
                Error::usage(format!("no agent has a role, and none of {programs} is on PATH")).hint(
                    "install one, or name an agent under [roles] in spar.toml; `spar demo` needs \
                     none",
                )
            })
        };
        let implementer =
            pick(&roles.implementer, roles.critic.as_ref().or(roles.reviewer.as_ref()))?;
        let critic = pick(&roles.critic, Some(&implementer))?;
        let of = |named: &Option<String>, usual, role| {
            RoleAgent::with_its_fallbacks(config, named.as_ref().unwrap_or(usual), role)
        };
        Ok(Self {
            implementer: of(&None, &implementer, Role::Implementer)?,
            critic: of(&None, &critic, Role::Critic)?,
            reviewer: of(&roles.reviewer, &critic, Role::Reviewer)?,
            coordinator: of(&roles.coordinator, &critic, Role::Coordinator)?,
            worker: of(&roles.worker, &implementer, Role::Worker)?,
        })
    }
}

impl RoleAgent {
    /// A fallback may have one too. Two agents may name each other.
    fn with_its_fallbacks(config: &Config, name: &str, role: Role) -> Result<Self> {
        let mut first = Self::new(config, name, role)?;
        let mut last = name;
        while let Some(next) = config.agents.get(last).and_then(|entry| entry.fallback.as_deref())
            && first.with_fallbacks().all(|one| one.agent.name != next)
        {
            let place = format!("`fallback` under [agents.{last}]");
            first.fallbacks.push(Self::new(config, next, role).map_err(|error| error.at(place))?);
            last = next;
        }
        Ok(first)
    }

    pub fn new(config: &Config, name: &str, role: Role) -> Result<Self> {
        let built_in = AgentKind::BUILT_IN.into_iter().find(|kind| kind.to_string() == name);
        let entry = config.agents.get(name).cloned().or(built_in.map(|_| AgentEntry::default()));
        let Some(entry) = entry else {
            let built_in = AgentKind::BUILT_IN.map(|kind| kind.to_string());
            let known = config.agents.keys().chain(&built_in).map(String::as_str);
            let guess = nearest(name, known).unwrap_or_default();
            return Err(Error::usage(format!(
                "the {role} `{name}` is no known agent; the nearest is `{guess}`"
            ))
            .hint(format!("to add it, write an [agents.{name}] table in spar.toml")));
        };
        let missing = |key| Error::usage(format!("[agents.{name}] has no `{key}`"));
        let kind = entry.kind.or(built_in).ok_or_else(|| missing("kind"))?;
        let mut command = match kind {
            _ if !entry.command.is_empty() => entry.command,
            AgentKind::Command | AgentKind::Acp => return Err(missing("command")),
            kind => vec![kind.to_string()],
        };
        // The script must be the user's copy. The one in a worktree is an agent's to rewrite.
        let mut parts =
            command.iter_mut().enumerate().filter(|(at, part)| *at > 0 || part.contains('/'));
        if let Some((_, script)) = parts.find(|(_, part)| is_script(config, part)) {
            *script = config.folder.join(&script).to_string_lossy().into();
        }
        if which::which(&command[0]).is_err() {
            return Err(Error::usage(format!(
                "the {role}'s program `{}` was not found, or is not executable",
                command[0]
            ))
            .hint(format!("install it, or set `command` under [agents.{name}]")));
        }
        let own = if role.is_read_only() { entry.read_only_args } else { entry.write_args };
        let agent = AgentSpec {
            name: name.into(),
            kind,
            command,
            args: [entry.args, own].concat(),
            model: None,
        };
        let set = &config.effort;
        let effort = match role {
            Role::Lead | Role::Implementer => set.implementer,
            Role::Worker => set.worker.or(set.implementer),
            Role::Critic => set.critic,
            Role::Reviewer => set.reviewer.or(set.critic),
            Role::Coordinator => set.coordinator.or(set.critic),
        };
        Ok(Self {
            agent,
            models: entry.models,
            effort,
            prices: entry.prices,
            fallbacks: Vec::new(),
            needs: AgentNeeds {
                env: entry.env,
                state: entry.state.iter().map(|path| config.path(path)).collect(),
            },
        })
    }
}

fn is_script(config: &Config, part: &str) -> bool {
    std::path::Path::new(part).is_relative() && config.folder.join(part).is_file()
}
