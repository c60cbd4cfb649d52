//! What was asked for, and how far the tests show it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequirementResult {
    pub quote: String,
    /// The ids of the tests that show it. Each ran and passed.
    pub tests: Vec<String>,
    pub status: Support,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    Untested,
    /// A test passes, and was not seen to fail on the base.
    Tested,
    /// A test passes, and fails on the base.
    Proved,
}

/// Whose words the quote is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The ticket's, or what the user has said since.
    Ticket,
    BlindTest,
    /// A finding's, which its proof has shown to be fixed.
    Proof,
}

spar_mailbox_schemas::display_as_json!(Support);

impl RequirementResult {
    /// The quote, with where it is from unless that is the ticket.
    pub fn in_words(&self) -> String {
        let label = match self.source {
            Source::Ticket => "",
            Source::BlindTest => "Blind test: ",
            Source::Proof => "Reproduced and fixed: ",
        };
        format!("{label}{}", self.quote)
    }
}
