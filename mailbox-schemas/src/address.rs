//! The names of mailboxes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// The part that a process plays in a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Supervises the others. It is plain code, with no agent behind it.
    Lead,
    /// Drafts the spec and the plan, and answers findings.
    Implementer,
    /// Reviews, and never writes.
    Critic,
    /// Does one task of the plan.
    Worker,
    /// One specialist of a review panel.
    Reviewer,
    /// Weighs a panel's findings against each other.
    Coordinator,
}

impl Role {
    /// Whether the role only reads, in a throwaway checkout.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Critic | Self::Reviewer | Self::Coordinator)
    }
}

/// One mailbox, written `lead`, `implementer`, `critic`, `worker:<task>`, `reviewer:<name>` or `coordinator`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Address {
    /// The team's lead.
    Lead,
    /// The team's implementer.
    Implementer,
    /// The team's critic.
    Critic,
    /// The worker on the task with this id.
    Worker(String),
    /// The reviewer with this specialty.
    Reviewer(String),
    /// A panel's coordinator.
    Coordinator,
}

impl Address {
    /// The role of whoever reads this mailbox.
    pub fn role(&self) -> Role {
        match self {
            Self::Lead => Role::Lead,
            Self::Implementer => Role::Implementer,
            Self::Critic => Role::Critic,
            Self::Worker(_) => Role::Worker,
            Self::Reviewer(_) => Role::Reviewer,
            Self::Coordinator => Role::Coordinator,
        }
    }

    /// Whether this is the implementer or the critic, who live and die together.
    pub fn in_pair(&self) -> bool {
        matches!(self, Self::Implementer | Self::Critic)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worker(name) | Self::Reviewer(name) => f.pad(&format!("{}:{name}", self.role())),
            other => other.role().fmt(f),
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match (name, name.split_once(':')) {
            ("lead", _) => Ok(Self::Lead),
            ("implementer", _) => Ok(Self::Implementer),
            ("critic", _) => Ok(Self::Critic),
            (_, Some(("worker", task))) if !task.is_empty() => Ok(Self::Worker(task.into())),
            (_, Some(("reviewer", own))) if !own.is_empty() => Ok(Self::Reviewer(own.into())),
            ("coordinator", _) => Ok(Self::Coordinator),
            _ => Err(format!("there is no mailbox called `{name}`")),
        }
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
