//! The verdict of the checks on a piece of work.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    check::{CheckKind, CheckRun},
    evidence::Evidence,
    git::TreeId,
    results::TestResults,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    /// The tree that the verdict is on. If the checks rewrote files, it has their changes.
    pub tree: TreeId,
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// The run of the tests, unless one failed that should not.
    pub tests: Option<CheckRun>,
    pub took: Duration,
}

impl Judgement {
    /// One that no run of the checks gave.
    pub fn new(tree: &TreeId, verdict: Verdict) -> Self {
        Self {
            tree: tree.clone(),
            verdict,
            evidence: Evidence::default(),
            tests: None,
            took: Duration::ZERO,
        }
    }

    pub fn results(&self) -> Option<&TestResults> {
        self.tests.as_ref()?.tests.as_ref()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    /// The work is at fault.
    Failed(Vec<Fault>),
    /// It is not, or there is no telling, so no agent should be paid to try again.
    Blocked(Fault),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub check: CheckKind,
    /// One line.
    pub summary: String,
    pub detail: String,
    /// Whether a test of the work's own is flaky, which no later pass on that tree undoes.
    pub is_flake: bool,
}

impl Fault {
    pub fn new(check: CheckKind, summary: String, detail: String) -> Self {
        Self { check, summary, detail, is_flake: false }
    }

    pub fn text(&self) -> String {
        format!("{}\n{}", self.summary, self.detail).trim_end().into()
    }
}

impl Verdict {
    pub fn is_flake(&self) -> bool {
        self.faults().iter().any(|fault| fault.is_flake)
    }

    pub fn faults(&self) -> &[Fault] {
        match self {
            Self::Passed => &[],
            Self::Failed(faults) => faults,
            Self::Blocked(fault) => std::slice::from_ref(fault),
        }
    }
}
