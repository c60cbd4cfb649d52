//! The messages that hand out work, and the outcome that answers them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Mode;

/// A document that the implementer drafts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "a documented variant turns a schema's `enum` into `oneOf`")]
pub enum Document {
    Spec,
    Plan,
}

impl Mode {
    /// The document that this mode reviews; none for a diff.
    pub fn document(self) -> Option<Document> {
        match self {
            Self::Spec => Some(Document::Spec),
            Self::Plan => Some(Document::Plan),
            Self::Diff => None,
        }
    }
}

/// Asks for a document to be written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DraftRequest {
    /// Which document.
    pub mode: Document,
    /// The file to write, in the recipient's checkout.
    pub artifact_ref: String,
}

/// Hands one task to a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskAssignment {
    /// The task's id.
    pub task: String,
    /// What to do.
    pub objective: String,
    /// What the task is for.
    pub intent: Option<String>,
    /// What holds for every task of the plan, word for word.
    pub constraints: Option<String>,
    /// What the worker may and may not touch.
    pub scope: Scope,
    /// Files worth reading first: a path, or `commit:path` for the version that the task starts from.
    pub context_refs: Vec<String>,
    /// Commands that must pass afterwards.
    pub acceptance: Vec<String>,
    /// What the task may spend.
    pub budget: Budget,
}

/// Lists of paths or globs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// The files that the task is expected to change.
    pub write: Vec<String>,
    /// The files that it must leave alone.
    pub forbidden: Vec<String>,
}

/// The limits of one turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// A span such as `45m`.
    pub timeout: String,
    /// The most requests to the model.
    pub turns: Option<u32>,
    /// The tools that may be used.
    pub tools: Option<Vec<String>>,
}

/// Puts a worker's question to the implementer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextRequest {
    /// The task's id.
    pub task: String,
    /// What the worker needs to know.
    pub question: String,
}

/// How a piece of work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "a documented variant turns a schema's `enum` into `oneOf`")]
pub enum Status {
    Done,
    DoneWithConcerns,
    NeedsContext,
    Blocked,
    PlanIssue,
    Conflict,
    Partial,
    Failed,
}

impl Status {
    /// Whether the work is claimed to be complete.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Done | Self::DoneWithConcerns)
    }
}

/// The result of a draft, a task or a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskOutcome {
    /// How the work ended.
    pub status: Status,
    /// What was done, what stands in the way, or the answer to the question.
    pub summary: String,
    /// What was run or read, and what it showed.
    pub evidence: Option<Vec<String>>,
    /// Doubts that a reviewer should know of. One that must be settled first begins `blocking:`.
    pub risks: Option<Vec<String>>,
    /// Shared helpers that this task added, which later tasks should use.
    pub helpers: Option<Vec<Pointer>>,
    /// Code that this task repeats or replaces, in a file that it was not to change.
    pub duplications: Option<Vec<Pointer>>,
    /// Commands that show the change at work, beginning with the ticket's own examples.
    pub examples: Option<Vec<Example>>,
    /// What was decided where the ticket was open, a sentence for each.
    pub choices: Option<Vec<String>>,
}

/// A command that the lead runs before and after the change, to show people both outputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// What it shows, in a few words.
    pub title: String,
    /// For `sh`, at the root of the checkout. It may write pictures into the folder `$SPAR_OUTPUT`.
    pub command: String,
}

/// A file, and what to know about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pointer {
    /// Relative to the checkout.
    pub path: String,
    /// The name of the code, and what it does or what should become of it.
    pub note: String,
}
