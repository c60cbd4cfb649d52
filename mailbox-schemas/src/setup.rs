//! Finding out how a project is set up and tested.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Asks for the commands that set the project up and check it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupRequest {
    /// What the project's configuration says, and what the lead has guessed from its files.
    pub current: SetupProposal,
    /// The proposals that have failed, oldest first.
    pub failures: Vec<SetupFailure>,
}

/// A proposal that the lead tried in a fresh clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupFailure {
    /// As it was made.
    pub proposal: SetupProposal,
    /// What went wrong, with the output.
    pub why: String,
}

/// Shell commands, which run at the root of a fresh clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupProposal {
    /// Installs the dependencies.
    pub setup: Option<String>,
    /// Globs of all the files that decide what `setup` installs.
    pub setup_inputs: Option<Vec<String>>,
    /// Makes what the tests need from the source.
    pub build: Option<String>,
    /// Runs the tests. Without it, the proposal says that they cannot run here.
    pub test: Option<String>,
    /// Runs the linters, and changes no file.
    pub lint: Option<String>,
    /// The servers that the checks need, by name. If this is left out, the current ones stay.
    pub services: Option<BTreeMap<String, ProposedService>>,
    /// For the user: what is left out, and why.
    pub summary: Option<String>,
}

/// A server. Its commands get a free `$PORT` and an empty folder `$DATA`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProposedService {
    /// Stays in the foreground.
    pub start: String,
    /// Passes once the server can be used.
    pub ready: Option<String>,
    /// Ends what a signal to `start` would leave behind.
    pub stop: Option<String>,
    /// Variables for the checks. Their values may have `$PORT` and `$DATA`.
    pub env: Option<BTreeMap<String, String>>,
}
