//! The files that a ticket links to, such as a screenshot.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linked {
    pub files: Vec<LinkedFile>,
    /// Each link whose file could not be had, with the reason.
    pub missing: Vec<String>,
}

/// A file in a run's folder that agents get among their attachments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkedFile {
    /// What the agent knows it as, such as the ticket's own spelling of the link.
    pub label: String,
    /// Its name among the attachments.
    pub name: String,
    pub path: PathBuf,
    /// Its content, until the run has a folder.
    #[serde(skip)]
    pub unsaved: Vec<u8>,
}
