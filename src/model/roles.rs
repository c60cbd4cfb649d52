//! Which agent plays which role.

use serde::{Deserialize, Serialize};
use spar_actors::{agents::AgentSpec, turn::Tier};
use spar_mailbox_schemas::Role;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roles {
    pub implementer: RoleAgent,
    pub critic: RoleAgent,
    pub worker: RoleAgent,
    pub reviewer: RoleAgent,
    pub coordinator: RoleAgent,
}

/// One role's agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoleAgent {
    pub agent: AgentSpec,
    pub models: Models,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Models {
    pub fast: Option<String>,
    pub standard: Option<String>,
    pub strong: Option<String>,
}

impl Roles {
    pub fn pairing(&self) -> String {
        format!(
            "{} implements, and {} reviews",
            self.implementer.agent.name, self.critic.agent.name
        )
    }

    /// What each agent that writes may do on the user's machine.
    pub fn powers(&self) -> Vec<String> {
        let writers = [&self.implementer.agent, &self.worker.agent];
        let mut lines: Vec<_> =
            writers.map(|agent| format!("{} {}", agent.name, agent.kind.profile().powers)).into();
        lines.dedup();
        lines
    }

    /// The name of each role's agent.
    pub fn names(&self) -> Vec<String> {
        let all =
            [&self.implementer, &self.critic, &self.worker, &self.reviewer, &self.coordinator];
        all.map(|role| role.agent.name.clone()).into()
    }

    pub fn of(&self, role: Role) -> &RoleAgent {
        match role {
            Role::Lead | Role::Implementer => &self.implementer,
            Role::Critic => &self.critic,
            Role::Worker => &self.worker,
            Role::Reviewer => &self.reviewer,
            Role::Coordinator => &self.coordinator,
        }
    }
}

impl RoleAgent {
    /// The agent with its model for `tier`. A tier without one gets the program's own default.
    pub fn at(&self, tier: Tier) -> AgentSpec {
        let model = match tier {
            Tier::Fast => &self.models.fast,
            Tier::Standard => &self.models.standard,
            Tier::Strong => &self.models.strong,
        };
        AgentSpec { model: model.clone(), ..self.agent.clone() }
    }
}
