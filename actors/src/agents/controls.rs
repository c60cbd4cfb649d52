//! How a turn is to be taken.

use serde::{Deserialize, Serialize};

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
    /// A shell command that calls [`serve_permission`](super::serve_permission).
    pub permission: Option<String>,
    /// Whether the task is one of several.
    pub has_siblings: bool,
    /// What the agent may reach, if it is confined.
    pub sandbox: Option<crate::sandbox::Policy>,
    /// Whether the agent's own sandbox is to be off, because it cannot start inside that one.
    pub has_one_sandbox: bool,
    /// The data folders of the turn's services. The agent's own sandbox is to let it reach those, and their ports.
    pub service_folders: Vec<std::path::PathBuf>,
    /// For a critic that is to have a shell: the checkout of the base, which it may run too.
    pub base: Option<std::path::PathBuf>,
    /// To go with the prompt, if the agent takes images.
    pub pictures: Vec<Picture>,
}

/// An image file in the agent's checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// From the checkout.
    pub path: String,
    /// Such as `image/png`.
    pub media_type: String,
}

impl Picture {
    pub(super) fn base64(&self, checkout: &std::path::Path) -> std::io::Result<String> {
        Ok(data_encoding::BASE64.encode(&std::fs::read(checkout.join(&self.path))?))
    }
}

/// How capable a model the work calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// For small, well-defined work.
    Fast,
    /// For most work.
    Standard,
    /// For wide or architectural work.
    Strong,
}

spar_mailbox_schemas::display_as_json!(Tier);
