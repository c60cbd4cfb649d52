//! Which agent plays which role.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spar_actors::{agents::AgentSpec, turn::Tier};
use spar_mailbox_schemas::Role;

use super::{
    cost::Prices,
    sandbox::{AgentNeeds, SandboxMode},
};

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
    // Calibrations are named by a digest of this, so what follows is left out when unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// The agents that take over at a long usage limit, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<Self>,
    #[serde(default, skip_serializing_if = "AgentNeeds::is_empty")]
    pub needs: AgentNeeds,
}

/// How hard a model is to think.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// Whatever the agent's own settings say.
    #[default]
    Default,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

spar_mailbox_schemas::display_as_json!(Effort);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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
    pub fn powers(&self, sandbox: SandboxMode) -> Vec<String> {
        let of_each = match sandbox {
            SandboxMode::All => {
                "has the network and its own login, and writes only in its worktree"
            }
            SandboxMode::Light => "runs as you, but cannot read your keys or change your own files",
            SandboxMode::Off | SandboxMode::Checks => return self.unconfined_powers(),
        };
        vec![format!("each agent {of_each}")]
    }

    fn unconfined_powers(&self) -> Vec<String> {
        let writers =
            [&self.implementer, &self.worker].into_iter().flat_map(RoleAgent::with_fallbacks);
        let mut lines = Vec::new();
        for line in
            writers.map(|one| format!("{} {}", one.agent.name, one.agent.kind.profile().powers))
        {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        lines
    }

    pub fn all(&self) -> [&RoleAgent; 5] {
        [&self.implementer, &self.critic, &self.worker, &self.reviewer, &self.coordinator]
    }

    /// The name of each role's agent.
    pub fn names(&self) -> Vec<String> {
        self.all().map(|role| role.agent.name.clone()).into()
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
    pub fn with_fallbacks(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(&self.fallbacks)
    }

    /// A review is worth only as much as the thought that went into it, so that is high unless set.
    pub fn effort_as(&self, role: Role) -> Option<String> {
        let effort = self.effort.or(role.is_read_only().then_some(Effort::High))?;
        (effort != Effort::Default).then(|| effort.to_string())
    }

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
