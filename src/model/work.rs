//! What a team has produced.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Document, Mode};

use super::git::Snapshot;

/// A worktree's folder for the brief, the spec, the plan and reports. It ignores itself.
pub const ATTACHMENTS: &str = ".spar";
pub const DOCUMENTS: [Document; 2] = [Document::Spec, Document::Plan];

/// All that the team has produced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub files: Snapshot,
    pub spec: Option<String>,
    pub plan: Option<String>,
    /// Workers' long reports, by file name.
    pub reports: BTreeMap<String, String>,
    /// The source files that agents wrote and git ignores, each with the ref that keeps a copy.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ignored: BTreeMap<String, String>,
}

impl Work {
    pub fn document(&self, document: Document) -> Option<&str> {
        match document {
            Document::Spec => self.spec.as_deref(),
            Document::Plan => self.plan.as_deref(),
        }
    }

    pub fn with_document(self, document: Document, text: String) -> Self {
        match document {
            Document::Spec => Self { spec: Some(text), ..self },
            Document::Plan => Self { plan: Some(text), ..self },
        }
    }

    /// What the gate `mode` judges: a document's text, or the id of the tree.
    pub fn content(&self, mode: Mode) -> Option<&str> {
        mode.document().map_or(Some(&self.files.tree), |document| self.document(document))
    }
}

pub fn file_name(document: Document) -> String {
    format!("{document}.md")
}

/// Where a document is, from any of the run's checkouts.
pub fn path_of(document: Document) -> String {
    format!("{ATTACHMENTS}/{}", file_name(document))
}
