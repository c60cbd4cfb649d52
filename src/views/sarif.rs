//! SARIF 2.1.0, for code scanning, and a panel's review in that form.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use spar_mailbox_schemas::Severity;

use crate::model::review::{Reported, Review};

const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(review: &Review) -> Value {
    let help = "A model reported this. Read the code that it cites before you act.";
    let rules = review
        .route
        .specialists
        .iter()
        .map(|name| rule(name, &format!("Found by the {name} reviewer"), help));
    let changed: BTreeSet<_> = review.route.file_map.values().flatten().collect();
    let gaps: Vec<_> = review.gaps.iter().map(|gap| gap.reason.clone()).collect();
    log(rules.collect(), review.findings.iter().map(|one| result(one, &changed)).collect(), &gaps)
}

/// `errors` say why the results are incomplete, if they are.
pub(super) fn log(rules: Vec<Value>, results: Vec<Value>, errors: &[String]) -> Value {
    let errors: Vec<_> =
        errors.iter().map(|why| json!({"level": "error", "message": message(why)})).collect();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "spar", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": errors.is_empty(), "toolExecutionNotifications": errors}],
            "results": results,
        }],
    })
}

pub(super) fn rule(id: &str, about: &str, help: &str) -> Value {
    let about = message(about);
    json!({"id": id, "shortDescription": about, "fullDescription": about, "help": message(help)})
}

pub(super) fn locations(path: &str, (first, last): (u32, u32)) -> Value {
    let uri = utf8_percent_encode(path, NOT_IN_PATH).to_string();
    json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": first, "endLine": last}}}])
}

/// Code scanning shows no result without a line, and refuses a whole file for one bad path. So a
/// finding that names no file of the repository is put on the first that changed.
fn result(reported: &Reported, changed: &BTreeSet<&String>) -> Value {
    let Reported { finding, path, lines, code, .. } = reported;
    let (path, lines, place) = match changed.first() {
        Some(&other) if code.is_empty() && !changed.contains(path) => {
            (other, (1, 1), format!("At {}: ", finding.location))
        }
        _ => (path, lines.unwrap_or((1, 1)), String::new()),
    };
    json!({
        "ruleId": reported.reviewers.first(),
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": message(&format!("{place}{}\nSuggestion: {}", finding.issue, finding.suggestion)),
        "locations": locations(path, lines),
        "properties": {"severity": finding.severity, "confidence": finding.confidence, "reviewers": reported.reviewers},
    })
}

/// In SARIF's plain text, braces mark placeholders and `[text](target)` is a link.
pub(super) fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
