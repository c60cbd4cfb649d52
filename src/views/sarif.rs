//! A panel's review as SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use spar_mailbox_schemas::Severity;

use crate::model::review::{Reported, Review};

const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(review: &Review) -> Value {
    let rule = |name: &String| {
        let about = message(&format!("Found by the {name} reviewer"));
        let help = message("A model reported this. Read the code that it cites before you act.");
        json!({"id": name, "shortDescription": about, "fullDescription": about, "help": help})
    };
    let changed: BTreeSet<_> = review.route.file_map.values().flatten().collect();
    let gaps =
        review.gaps.iter().map(|gap| json!({"level": "error", "message": message(&gap.reason)}));
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "spar",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": review.route.specialists.iter().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{"executionSuccessful": review.gaps.is_empty(), "toolExecutionNotifications": gaps.collect::<Vec<_>>()}],
            "results": review.findings.iter().map(|one| result(one, &changed)).collect::<Vec<_>>(),
        }],
    })
}

/// Code scanning shows no result without a line, and refuses a whole file for one bad path. So a
/// finding that names no file of the repository is put on the first that changed.
fn result(reported: &Reported, changed: &BTreeSet<&String>) -> Value {
    let Reported { finding, path, lines, code, .. } = reported;
    let (path, (first, last), place) = match changed.first() {
        Some(&other) if code.is_empty() && !changed.contains(path) => {
            (other, (1, 1), format!("At {}: ", finding.location))
        }
        _ => (path, lines.unwrap_or((1, 1)), String::new()),
    };
    let uri = utf8_percent_encode(path, NOT_IN_PATH).to_string();
    json!({
        "ruleId": reported.reviewers.first(),
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": message(&format!("{place}{}\nSuggestion: {}", finding.issue, finding.suggestion)),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": first, "endLine": last}}}],
        "properties": {"severity": finding.severity, "confidence": finding.confidence, "reviewers": reported.reviewers},
    })
}

/// In SARIF's plain text, braces mark placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
