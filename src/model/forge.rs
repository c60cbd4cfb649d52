//! Places on GitHub.

use serde::{Deserialize, Serialize};

/// A repository on GitHub, or on a GitHub Enterprise host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// `None` leaves it to `gh`.
    pub host: Option<String>,
    /// `owner/name`.
    pub path: String,
}

/// Where a run's pull request goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub project: Project,
    /// The remote that has the project, and its branch that the work is for.
    pub upstream: String,
    pub base: String,
    /// The remote that is pushed to, which may be a fork, and who owns that.
    pub remote: String,
    pub owner: String,
}

/// A pull request that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRef {
    pub project: Project,
    pub number: u64,
    pub address: String,
}
