//! What a run confines, and what its sandbox has kept from a check.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// What runs in a sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxMode {
    /// Nothing.
    #[default]
    Off,
    /// Setup, builds, checks, proofs and hooks.
    Checks,
    /// Agents too.
    All,
}

spar_mailbox_schemas::display_as_json!(SandboxMode);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Unset, it depends on the command.
    pub mode: Option<SandboxMode>,
    /// For checks. Setup and agents always have it.
    pub network: bool,
    /// Names, which may end in `*`.
    pub env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub wrapper: Option<Wrapper>,
}

/// A command, as a list of words or as one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a command, as a list of words or as one line")]
pub enum Wrapper {
    Words(Vec<String>),
    Line(String),
}

impl SandboxSettings {
    pub fn mode(&self) -> SandboxMode {
        self.mode.unwrap_or_default()
    }

    /// With `usual`, unless the user has chosen.
    pub fn or_mode(self, usual: Option<SandboxMode>) -> Self {
        Self { mode: self.mode.or(usual), ..self }
    }

    pub fn is_on(&self) -> bool {
        self.mode() != SandboxMode::Off
    }
}

/// What an agent needs in the sandbox, beside what spar knows of its kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentNeeds {
    pub env: Vec<String>,
    pub state: Vec<PathBuf>,
}

impl AgentNeeds {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a check seems to have wanted, and the sandbox does not give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    /// Another host by its name, as a package manager does.
    Download,
    Network,
    Variable(String),
    Path(String),
    Write,
}

impl Denial {
    /// The change to the configuration that gives it.
    pub fn remedy(&self) -> String {
        let change = match self {
            Self::Download | Self::Network => "set `network = true`".into(),
            Self::Variable(name) => format!("add {name} to `env`"),
            Self::Path(_) => "add that path to `read` or `write`".into(),
            Self::Write => "add that path to `write`".into(),
        };
        format!("if it may, {change} under [sandbox] in spar.toml")
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Download | Self::Network => write!(f, "use the network"),
            Self::Variable(name) => write!(f, "read the variable {name}"),
            Self::Path(path) => write!(f, "reach {path}"),
            Self::Write => write!(f, "write outside its worktree"),
        }
    }
}
