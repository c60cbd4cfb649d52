//! What a run confines, and what its sandbox has kept from a check.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What runs in a sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxMode {
    /// Nothing.
    #[default]
    Off,
    /// Agents and checks, which lose only your keys and the right to change your own files.
    Light,
    /// Setup, builds, checks, proofs and hooks, which get only what they need.
    Checks,
    /// As `Checks`, and agents too.
    All,
}

spar_mailbox_schemas::display_as_json!(SandboxMode);

impl SandboxMode {
    /// Whether checks get only what they are known to need.
    pub(crate) fn is_strict(self) -> bool {
        matches!(self, Self::Checks | Self::All)
    }
}

/// What `--sandbox`, or `mode` under `[sandbox]`, asks for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxChoice {
    /// `light` for your own work, and `all` for anyone else's
    #[default]
    Auto,
    /// Confine nothing
    Off,
    /// Keep agents and checks from your keys, and from changing your files
    Light,
    /// Give checks only their worktree and your toolchains
    Checks,
    /// The same for agents too
    All,
}

impl SandboxChoice {
    /// The mode for this configuration. Only `flag`, or `off`, lowers the one that is `required`.
    pub(crate) fn mode(self, flag: Option<Self>, required: Option<SandboxMode>) -> SandboxMode {
        let named = match flag.unwrap_or(self) {
            Self::Auto => return required.unwrap_or(SandboxMode::Light),
            Self::Off => return SandboxMode::Off,
            Self::Light => SandboxMode::Light,
            Self::Checks => SandboxMode::Checks,
            Self::All => SandboxMode::All,
        };
        required.filter(|_| flag.is_none()).unwrap_or(named)
    }
}

/// In the configuration, `Mode` is a [`SandboxChoice`]. A job that was stored with none has no sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings<Mode: Default = Option<SandboxMode>> {
    /// `auto`, `off`, `light`, `checks` or `all`.
    pub mode: Mode,
    /// Gives checks the network under `checks` and `all`. Setup and agents always have it.
    pub network: bool,
    /// More variables to pass. A name may end in `*`.
    pub env: Vec<String>,
    /// More paths that can be read.
    pub read: Vec<PathBuf>,
    /// More paths that can be changed.
    pub write: Vec<PathBuf>,
    /// Your own command in place of bubblewrap, under `checks` and `all`. It gets the program as further arguments.
    pub wrapper: Option<Wrapper>,
}

/// A command, as a list of words or as one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a command, as a list of words or as one line")]
pub enum Wrapper {
    Words(Vec<String>),
    Line(String),
}

impl SandboxSettings {
    pub fn mode(&self) -> SandboxMode {
        self.mode.unwrap_or_default()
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
    /// The password for a package registry.
    Login,
    Network,
    Variable(String),
    /// To read this path.
    Path(String),
    /// To write at this one.
    Change(String),
    /// To write at a path that it does not name.
    Write,
}

impl Denial {
    /// Whether setup, which has the network and the registries' passwords, could fetch what is missing.
    pub fn is_of_a_download(&self) -> bool {
        matches!(self, Self::Download | Self::Login)
    }

    /// The change to the configuration that gives it.
    pub fn remedy(&self) -> String {
        let change = match self {
            Self::Download | Self::Network => "set `network = true`".into(),
            Self::Login => "add the package manager's settings to `read`".into(),
            Self::Variable(name) => format!("add {name} to `env`"),
            Self::Path(path) => format!("add {path:?}, or a folder above it, to `read`"),
            Self::Change(path) => format!("add {path:?}, or a folder above it, to `write`"),
            Self::Write => "add that path to `write`".into(),
        };
        format!("if it may, {change} under [sandbox] in spar.toml")
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Download | Self::Network => write!(f, "use the network"),
            Self::Login => write!(f, "log in to a package registry"),
            Self::Variable(name) => write!(f, "read the variable {name}"),
            Self::Path(path) => write!(f, "reach {path}"),
            Self::Change(path) => write!(f, "write at {path}"),
            Self::Write => write!(f, "write outside its worktree"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{SandboxChoice::*, SandboxMode};

    #[test]
    fn only_off_or_the_flag_lowers_a_stranger_s_mode() {
        for (configured, flag, expected) in [
            (Auto, None, "light all"),
            (Light, None, "light all"),
            (Checks, None, "checks all"),
            (All, None, "all all"),
            (Off, None, "off off"),
            (Off, Some(Auto), "light all"),
            (All, Some(Light), "light light"),
            (Auto, Some(Off), "off off"),
        ] {
            let [own, other] = [None, Some(SandboxMode::All)].map(|it| configured.mode(flag, it));
            assert_eq!(format!("{own} {other}"), expected, "{configured:?} {flag:?}");
        }
    }
}
