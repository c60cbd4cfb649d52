//! Telling findings apart, and making the lead's own.

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Confidence, Finding, Severity};

use crate::digest::digest;

/// Two findings have one id if they say the same thing of the same place.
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

/// What the lead saw for itself in `what`. The location is for readers: a request's `cause` says whose a finding is.
pub fn lead_finding(what: &str, issue: &str, suggestion: &str) -> Finding {
    Finding {
        severity: Severity::High,
        confidence: Confidence::CERTAIN,
        location: format!("lead: {what}"),
        issue: issue.into(),
        suggestion: suggestion.into(),
        proof: None,
        plan_quote: None,
    }
}

pub fn proof_path(finding: &Finding) -> Option<&str> {
    finding.proof.as_ref().map(|proof| &*proof.path)
}
