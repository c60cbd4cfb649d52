//! A panel's review as SARIF 2.1.0, for code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use spar_mailbox_schemas::Severity;

use crate::journal::review::{Reported, Review};

const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(review: &Review) -> Value {
    let rule = |name: &String| json!({"id": name, "shortDescription": message(&format!("Found by the {name} reviewer"))});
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
            "results": review.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(reported: &Reported) -> Value {
    let finding = &reported.finding;
    let uri = utf8_percent_encode(reported.path.trim_start_matches('/'), NOT_IN_PATH).to_string();
    // Code scanning shows no result that has no line.
    let (first, last) = reported.lines.unwrap_or((1, 1));
    json!({
        "ruleId": reported.reviewers.first(),
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": message(&format!("{}\nSuggestion: {}", finding.issue, finding.suggestion)),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": first, "endLine": last}}}],
        "properties": {"severity": finding.severity, "confidence": finding.confidence, "reviewers": reported.reviewers},
    })
}

/// In SARIF's plain text, braces mark placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
