//! The messages of a gate: a review, its findings, and the argument about them.
//!
//! Doc comments here become the descriptions in the schemas, which agents read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Example;

/// What is under review.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "a documented variant turns a schema's `enum` into `oneOf`")]
pub enum Mode {
    Spec,
    Plan,
    Diff,
}

/// How much harm the fault does if it is real.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "a documented variant turns a schema's `enum` into `oneOf`")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

/// How sure it is that the fault is real, from 0 to 100.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "u8")]
#[schemars(extend("maximum" = 100))]
pub struct Confidence(u8);

impl Confidence {
    /// For what the lead saw for itself.
    pub const CERTAIN: Self = Self(100);
    /// No evidence at all.
    pub const NONE: Self = Self(0);
    /// The lowest value that means "strongly implied".
    pub const STRONG: Self = Self(75);
}

impl TryFrom<u8> for Confidence {
    type Error = String;

    fn try_from(value: u8) -> Result<Self, String> {
        match value {
            0..=100 => Ok(Self(value)),
            _ => Err(format!("a confidence is from 0 to 100, not {value}")),
        }
    }
}

impl std::fmt::Display for Confidence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// One fault in what was reviewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// How much harm the fault does if it is real.
    pub severity: Severity,
    /// How sure it is that the fault is real, from 0 to 100.
    pub confidence: Confidence,
    /// `path:line`, a path, or a section's heading.
    pub location: String,
    /// What is wrong, and what follows from it.
    pub issue: String,
    /// What would put it right.
    pub suggestion: String,
    /// A new test file that fails because of the fault.
    pub proof: Option<Proof>,
    /// If a plan demands the fault, its exact words that do.
    pub plan_quote: Option<String>,
}

impl Finding {
    /// Whether the severity is high or critical.
    pub fn is_high(&self) -> bool {
        self.severity >= Severity::High
    }
}

/// A test file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// Relative to the checkout.
    pub path: String,
    /// The whole file.
    pub content: String,
}

/// Asks for a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewRequest {
    /// What is under review.
    pub mode: Mode,
    /// A path in the recipient's checkout, or for a diff a range that `git diff` accepts there.
    pub artifact_ref: String,
    /// Counts from 1.
    #[schemars(range(min = 1))]
    pub round: u32,
}

/// The result of a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewFindings {
    /// The request's mode.
    pub mode: Mode,
    /// The request's round.
    #[schemars(range(min = 1))]
    pub round: u32,
    /// Every fault found; empty if there is none.
    pub findings: Vec<Finding>,
    /// What was read, each as a path or `path:line`.
    pub examined: Option<Vec<String>>,
    /// Why no review was possible; null if there was one.
    pub unable: Option<String>,
    /// In the critic's review of a diff: each thing that the ticket asks for.
    pub requirements: Option<Vec<Requirement>>,
}

/// One thing that the ticket asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The exact words that ask for it.
    pub quote: String,
    /// The ids of the tests that assert it; empty if none does.
    pub tests: Option<Vec<String>>,
}

/// Asks for each finding to be fixed or rebutted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReviseRequest {
    /// What to revise.
    pub mode: Mode,
    /// Counts from 1.
    #[schemars(range(min = 1))]
    pub round: u32,
    /// A path in the recipient's checkout, or for a diff a range that `git diff` accepts there.
    pub artifact_ref: String,
    /// The findings that block the gate.
    pub findings: Vec<Finding>,
    /// Where they come from: a `review`; a `fault` that the lead saw, such as a failing check; the lead's
    /// `objection` to a lowered bar, such as a lost test; a `note` that blocks nothing; the user's `remark`; or a `conflict` with the base.
    pub cause: Option<Cause>,
}

/// Where the findings come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "a documented variant turns a schema's `enum` into `oneOf`")]
pub enum Cause {
    #[default]
    Review,
    Fault,
    Objection,
    Note,
    Remark,
    Conflict,
}

/// What was done about a list of findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// What changed, finding by finding.
    pub summary: String,
    /// The findings that are disputed instead of fixed.
    pub rebuttals: Vec<Rebuttal>,
    /// All the examples, in place of the earlier ones; null keeps those.
    pub examples: Option<Vec<Example>>,
    /// All the choices, in place of the earlier ones; null keeps those.
    pub choices: Option<Vec<String>>,
}

/// An objection to one finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rebuttal {
    /// Counts from 0 in the list of findings that was sent.
    pub finding_index: u32,
    /// The evidence that the finding is wrong.
    pub reasoning: String,
}

/// Puts an objection to the critic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rebut {
    /// Counts from 1.
    #[schemars(range(min = 1))]
    pub round: u32,
    /// Counts from 0 in the round's list of blocking findings.
    pub finding_index: u32,
    /// The evidence that the finding is wrong.
    pub reasoning: String,
}

/// Withdraws a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FindingDrop {
    /// The request's index.
    pub finding_index: u32,
    /// For `finding.drop`: why the finding was wrong.
    pub reason: String,
}

/// Upholds a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FindingHold {
    /// The request's index.
    pub finding_index: u32,
    /// For `finding.hold`: what the objection leaves unanswered.
    pub counter: String,
}

/// Asks for a panel's findings to be weighed against each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConsolidateRequest {
    /// A range that `git diff` accepts in the recipient's checkout.
    pub artifact_ref: String,
    /// All that the panel found.
    pub findings: Vec<Finding>,
}

/// Changes to a list of findings. One that is not named stays as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Consolidation {
    /// At most one for each finding.
    pub decisions: Vec<Decision>,
}

/// Drops a finding, unless `same_as` or `severity` says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// Counts from 0 in the list of findings that was sent.
    pub finding_index: u32,
    /// To merge it: the index of the finding that reports the same fault.
    pub same_as: Option<u32>,
    /// To re-rank it: its new severity.
    pub severity: Option<Severity>,
    /// Why.
    pub reason: String,
}
