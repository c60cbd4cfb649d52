//! The vocabulary of a spar team: its messages, who may send them to whom, and their JSON Schemas.
//!
//! This crate does no I/O.
//!
//! ```
//! use spar_mailbox_schemas::{Kind, Message};
//!
//! let reply = r#"{"type": "finding.drop", "finding_index": 0, "reason": "The ticket says so."}"#;
//! assert_eq!(Message::parse(reply)?.kind(), Kind::FindingDrop);
//! # Ok::<(), spar_mailbox_schemas::Invalid>(())
//! ```
#![warn(missing_docs)]

mod address;
mod blind;
mod letter;
mod message;
mod review;
pub mod roles;
mod schema;
mod setup;
mod task;

pub use address::{Address, Role};
pub use blind::{ProposedTest, TestsProposal, TestsRequest};
pub use letter::{Letter, Refusal};
pub use message::{Invalid, Kind, Message, Request, Ruling};
pub use review::{
    Cause, Confidence, ConsolidateRequest, Consolidation, Decision, Finding, FindingDrop,
    FindingHold, Mode, Proof, Rebut, Rebuttal, Requirement, ReviewFindings, ReviewRequest,
    ReviseRequest, Revision, Severity,
};
pub use setup::{ProposedService, SetupFailure, SetupProposal, SetupRequest};
pub use task::{
    Budget, ContextRequest, Document, DraftRequest, Example, Pointer, Scope, Status,
    TaskAssignment, TaskOutcome,
};

/// Implements `Display` for enums of plain words, with the spelling that they have in JSON.
#[macro_export]
macro_rules! display_as_json {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}

display_as_json!(Role, Mode, Severity, Document, Status);
