//! The roles as types, so that a request to a role that does not take it does not compile.
//!
//! ```
//! use spar_mailbox_schemas::{Address, Letter, Rebut, roles::Critic};
//!
//! let rebut = Rebut { round: 1, finding_index: 0, reasoning: "See the ticket.".into() };
//! assert_eq!(Letter::to(&Critic, rebut).from, Address::Implementer);
//! ```
//!
//! ```compile_fail,E0277
//! use spar_mailbox_schemas::{Letter, Rebut, roles::Implementer};
//!
//! let rebut = Rebut { round: 1, finding_index: 0, reasoning: "See the ticket.".into() };
//! Letter::to(&Implementer, rebut);
//! ```

use crate::{
    Address, ConsolidateRequest, ContextRequest, DraftRequest, Rebut, Request, ReviewRequest,
    ReviseRequest, SetupRequest, TaskAssignment, TestsRequest,
};

/// A role that takes requests.
pub trait Recipient {
    /// The role that most of its requests come from.
    const SENDER: Address = Address::Lead;

    /// Its mailbox.
    fn address(&self) -> Address;
}

/// Says that a role takes requests of type `R`.
pub trait Receives<R: Request>: Recipient {
    /// Who sends it those.
    const FROM: Address = Self::SENDER;
}

/// Drafts the spec and the plan, and answers findings.
#[derive(Clone, Copy, Debug)]
pub struct Implementer;

/// Reviews the implementer's work, and rules on its rebuttals.
#[derive(Clone, Copy, Debug)]
pub struct Critic;

/// Does the task with this id.
#[derive(Clone, Debug)]
pub struct Worker(pub String);

/// The specialist of a panel that has this name.
#[derive(Clone, Debug)]
pub struct Reviewer(pub String);

/// Weighs a panel's findings against each other.
#[derive(Clone, Copy, Debug)]
pub struct Coordinator;

impl Receives<DraftRequest> for Implementer {}
impl Receives<ReviseRequest> for Implementer {}
impl Receives<ContextRequest> for Implementer {}
impl Receives<SetupRequest> for Implementer {}
impl Receives<ReviewRequest> for Critic {}
impl Receives<Rebut> for Critic {}
impl Receives<TestsRequest> for Critic {
    const FROM: Address = Address::Lead;
}
impl Receives<TaskAssignment> for Worker {}
impl Receives<ReviseRequest> for Worker {}
impl Receives<ReviewRequest> for Reviewer {}
impl Receives<ConsolidateRequest> for Coordinator {}

impl Recipient for Implementer {
    fn address(&self) -> Address {
        Address::Implementer
    }
}

impl Recipient for Critic {
    const SENDER: Address = Address::Implementer;

    fn address(&self) -> Address {
        Address::Critic
    }
}

impl Recipient for Worker {
    fn address(&self) -> Address {
        Address::Worker(self.0.clone())
    }
}

impl Recipient for Reviewer {
    fn address(&self) -> Address {
        Address::Reviewer(self.0.clone())
    }
}

impl Recipient for Coordinator {
    fn address(&self) -> Address {
        Address::Coordinator
    }
}
