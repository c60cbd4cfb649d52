//! What goes with a turn in two files of its folder, where it outlives the actor and the lead.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};

const CONTROLS: &str = "controls.json";
const DETAILS: &str = "details.json";

/// How the lead wants a turn to be taken. Templates see these fields by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Controls {
    /// How hard the model should think, in the agent's own word. None leaves that to the agent.
    pub effort: Option<String>,
    /// The dollars that the turn may cost.
    pub cost_usd: Option<f64>,
    /// The tokens that it may use.
    pub tokens: Option<u64>,
    /// A shell command that calls [`serve_permission`](crate::agents::serve_permission).
    pub permission: Option<String>,
    /// Whether the task is one of several.
    pub has_siblings: bool,
    /// What the agent may reach, if it is confined.
    pub sandbox: Option<crate::sandbox::Policy>,
    /// Whether the agent's own sandbox is to be off, because it cannot start inside that one.
    pub has_one_sandbox: bool,
}

/// What an agent said of its turn, beside its [`Report`](super::Report).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// Those of the input tokens that were read from a cache.
    pub cached_tokens: u64,
    /// Each use of a tool that the agent's own program refused.
    pub denials: Vec<String>,
    /// Whether it stopped because the turn had cost all that it might.
    pub is_capped: bool,
}

impl Controls {
    /// Leaves them for the turn in `folder`.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        save(self, &folder.join(CONTROLS))
    }

    /// A file that cannot be read is an error, or the agent would start with no sandbox.
    pub(crate) fn read(folder: &Path) -> io::Result<Self> {
        match fs::read(folder.join(CONTROLS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            json => Ok(serde_json::from_slice(&json?)?),
        }
    }
}

impl Details {
    pub(crate) fn save(&self, folder: &Path) -> io::Result<()> {
        save(self, &folder.join(DETAILS))
    }

    /// Those of the turn in `folder`.
    pub fn read(folder: &Path) -> Self {
        serde_json::from_slice(&fs::read(folder.join(DETAILS)).unwrap_or_default())
            .unwrap_or_default()
    }
}

fn save<T: Default + PartialEq + Serialize>(value: &T, file: &Path) -> io::Result<()> {
    if *value == T::default() { Ok(()) } else { fs::write(file, serde_json::to_vec(value)?) }
}
