//! Acceptance tests that are written before any code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Asks for acceptance tests, which no agent that writes code will see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestsRequest {
    /// The path of the text that they are to be written from, in the recipient's checkout.
    pub artifact_ref: Option<String>,
}

/// Acceptance tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestsProposal {
    /// A file for each requirement that can be tested.
    pub tests: Vec<ProposedTest>,
}

/// A new test file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProposedTest {
    /// Relative to the checkout.
    pub path: String,
    /// The whole file.
    pub content: String,
    /// The requirement that it tests, in a sentence.
    pub requirement: String,
}
