//! What blocks a gate, what counts as having looked, and when to give up.

use spar_mailbox_schemas::{Confidence, Finding, ReviewFindings, Revision};

use crate::inputs::text::{headline, mentions};

/// From this round on, each must have fewer blocking findings than the last.
const MUST_CONVERGE_FROM: usize = 3;

/// Where a finding points has no bearing here: a wrong line number does not undo a real fault.
pub fn blocks(finding: &Finding, threshold: Confidence) -> bool {
    finding.is_high() && finding.confidence >= threshold
}

/// Whether the counts of blocking findings, one for each round so far, still allow another round.
pub fn is_converging(counts: &[usize]) -> bool {
    match counts {
        [.., before, now] if counts.len() >= MUST_CONVERGE_FROM => now < before,
        _ => true,
    }
}

/// Those of the lead's `findings` that the implementer has rebutted, and why.
pub fn declined(findings: &[Finding], revision: &Revision) -> Option<(Vec<Finding>, String)> {
    let rebutted = revision.rebuttals.iter().filter_map(|one| {
        Some((findings.get(one.finding_index as usize)?.clone(), one.reasoning.as_str()))
    });
    let (rebutted, reasons): (Vec<_>, Vec<_>) = rebutted.unzip();
    (!rebutted.is_empty()).then(|| (rebutted, headline(&reasons.join(" "), 1000)))
}

/// Whether a review names any of `paths` among what it examined.
pub fn examined_any(review: &ReviewFindings, paths: &[String]) -> bool {
    review.examined.iter().flatten().any(|entry| paths.iter().any(|path| mentions(entry, path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_high_and_confident_findings_block() {
        let blocks = |severity: &str, confidence: u8| {
            let json = serde_json::json!({"severity": severity, "confidence": confidence,
                "location": "nowhere:0", "issue": "", "suggestion": ""});
            blocks(&serde_json::from_value(json).unwrap(), Confidence::STRONG)
        };
        assert!(blocks("high", 75) && blocks("critical", 100));
        assert!(!blocks("critical", 74) && !blocks("medium", 100));
    }

    #[test]
    fn findings_may_rise_in_round_two_but_must_fall_after() {
        for counts in [&[5][..], &[1, 4], &[1, 4, 3], &[4, 3, 2, 1]] {
            assert!(is_converging(counts), "{counts:?}");
        }
        for counts in [&[3, 1, 1][..], &[3, 1, 2], &[4, 3, 2, 2]] {
            assert!(!is_converging(counts), "{counts:?}");
        }
    }

    #[test]
    fn a_path_is_named_whole() {
        for text in
            ["src/a.rs", "./src/a.rs:10-20", "/tmp/x/src/a.rs", "I read `src/a.rs`.", "src/a.rs."]
        {
            assert!(mentions(text, "src/a.rs"), "{text}");
        }
        for text in ["", "a.rs", "mysrc/a.rs", "src/a.rs.bak", "src/a.rst", "src/a.rs/b"] {
            assert!(!mentions(text, "src/a.rs"), "{text}");
        }
    }
}
