//! Telling findings apart, and who made one.

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Confidence, Finding, Severity};

use crate::digest::digest;

/// A message has no field for a finding's source, so the lead's own begin their location with this.
const LEAD: &str = "lead: ";

/// Where the lead's findings point if they carry a remark of the user's, or a conflict with the base.
pub const REMARK: &str = "remark";
pub const CONFLICT: &str = "conflict";

/// The same for two findings that say the same thing of the same place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingId(String);

impl FindingId {
    pub fn of(finding: &Finding) -> Self {
        Self(digest(&(&finding.location, &finding.issue)))
    }

    pub fn is(&self, finding: &Finding) -> bool {
        *self == Self::of(finding)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    /// With what it looked at, such as a check.
    Lead(&'a str),
    Agent,
}

impl<'a> Source<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        finding.location.strip_prefix(LEAD).map_or(Self::Agent, Self::Lead)
    }
}

/// A fault that the lead saw for itself in `what`.
pub fn lead_finding(what: &str, issue: &str, suggestion: &str) -> Finding {
    Finding {
        severity: Severity::High,
        confidence: Confidence::CERTAIN,
        location: format!("{LEAD}{what}"),
        issue: issue.into(),
        suggestion: suggestion.into(),
        proof: None,
        plan_quote: None,
    }
}

pub fn proof_path(finding: &Finding) -> Option<&str> {
    finding.proof.as_ref().map(|proof| &*proof.path)
}
