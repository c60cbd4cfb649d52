//! From several reviewers' findings to one verdict. No score is changed here, except by a coordinator.

use std::{cmp::Reverse, collections::HashSet};

use spar_mailbox_schemas::{Confidence, Decision, Severity};

use crate::{
    macros::regex,
    model::{
        diff::FileDiff,
        review::{Discarded, Proved, Reported, Verdict, Why},
    },
};

/// How far apart two reviewers may cite the same fault.
const NEARBY: u32 = 2;

/// Why a finding does not count, if it does not. `any_line` lifts the rule on touched lines.
pub fn objection(
    reported: &Reported,
    files: &[FileDiff],
    threshold: Confidence,
    any_line: bool,
) -> Option<Why> {
    let is_touched = |(first, last): (u32, u32)| {
        files.iter().find(|file| file.path == reported.path).is_some_and(|file| {
            let touched = file.touched();
            // A file that is gone, or is cited by its old name, has only its old numbers.
            let by_old_name = file
                .old_path
                .as_ref()
                .is_some_and(|old| reported.finding.location.starts_with(old));
            let lines =
                if file.is_deleted() || by_old_name { &touched.removed } else { &touched.new };
            // Where git shows no lines, none can be ruled out.
            file.size.is_none() || lines.range(first..=last).next().is_some()
        })
    };
    match &reported.proof_result {
        _ if reported.finding.confidence < threshold => Some(Why::LowConfidence),
        Some(Proved::Refuted) => Some(Why::Refuted),
        Some(Proved::Reproduced { is_regression: true, .. }) => None,
        _ => (!any_line && !reported.lines.is_none_or(is_touched)).then_some(Why::PreExisting),
    }
}

/// Joins the reports of one fault under the gravest, and orders the result from the gravest.
pub fn merge(mut all: Vec<Reported>) -> Vec<Reported> {
    let rank = |one: &Reported| (one.finding.severity, is_reproduced(one), one.finding.confidence);
    all.sort_by_key(|one| Reverse(rank(one)));
    let mut merged: Vec<Reported> = Vec::new();
    for one in all {
        let candidates = merged.iter_mut().map(|known| (likeness(known, &one), known));
        match candidates
            .filter(|(likeness, _)| *likeness >= 50)
            .max_by_key(|(likeness, _)| *likeness)
        {
            Some((_, known)) => absorb(known, one),
            None => merged.push(one),
        }
    }
    merged
}

fn is_reproduced(reported: &Reported) -> bool {
    matches!(reported.proof_result, Some(Proved::Reproduced { .. }))
}

/// The share, in percent, of their words that two reports of one place have in common.
fn likeness(known: &Reported, new: &Reported) -> usize {
    let is_near = match (known.lines, new.lines) {
        (Some(a), Some(b)) => {
            a.0 <= b.1.saturating_add(NEARBY) && b.0 <= a.1.saturating_add(NEARBY)
        }
        (a, b) => a == b,
    };
    if known.path != new.path || !is_near {
        return 0;
    }
    if (known.lines, &known.finding.issue) == (new.lines, &new.finding.issue) {
        return 101;
    }
    // A reviewer who says two things means two, and so do two different tests.
    let has_own_proof = is_reproduced(new) && known.finding.proof != new.finding.proof;
    // So do two sentences that are alike but for the thing that they name.
    let [a, b] = [known, new].map(|one| one.finding.issue.split_whitespace().collect::<Vec<_>>());
    let names_another = a.len() == b.len()
        && a.iter().zip(&b).filter(|(a, b)| !a.eq_ignore_ascii_case(b)).count() == 1;
    if has_own_proof || names_another || known.reviewers.contains(&new.reviewers[0]) {
        return 0;
    }
    let words = |text: &str| {
        let common = regex!(
            "^(?:the|and|for|not|this|that|with|when|can|are|from|into|its|has|was|will|which)$"
        );
        let words = text
            .split(|c: char| !c.is_alphanumeric())
            .map(str::to_lowercase)
            .filter(|word| word.len() > 2 && !common.is_match(word));
        words.map(|word| word.chars().take(6).collect::<String>()).collect::<HashSet<_>>()
    };
    let a = words(&known.finding.issue);
    let b = words(&new.finding.issue);
    100 * a.intersection(&b).count() / a.union(&b).count().max(1)
}

fn absorb(known: &mut Reported, other: Reported) {
    if is_reproduced(&other) && !is_reproduced(known) {
        known.finding.proof = other.finding.proof;
        known.proof_result = other.proof_result;
    }
    if other.finding.issue != known.finding.issue {
        known.also.push(format!("{}: {}", other.reviewers.join(", "), other.finding.issue));
    }
    for reviewer in other.reviewers {
        if !known.reviewers.contains(&reviewer) {
            known.reviewers.push(reviewer);
        }
    }
}

/// Applies a coordinator's decisions. One with no reason, or against a reproduced finding, is ignored.
pub fn decide(findings: Vec<Reported>, decisions: &[Decision]) -> (Vec<Reported>, Vec<Discarded>) {
    let mut findings: Vec<_> = findings.into_iter().map(Some).collect();
    let mut discarded = Vec::new();
    let is_undecided = |index: u32| {
        decisions.iter().all(|other| other.finding_index != index || other.severity.is_some())
    };
    for Decision { finding_index, same_as, severity, reason } in
        decisions.iter().filter(|decision| !decision.reason.trim().is_empty())
    {
        // Merging into a finding that is itself going would drop both.
        if same_as.is_some_and(|target| target == *finding_index || !is_undecided(target)) {
            continue;
        }
        let Some(slot) = findings.get_mut(*finding_index as usize) else { continue };
        let Some(mut one) = slot.take_if(|one| !is_reproduced(one)) else { continue };
        one.also.push(format!("coordinator: {reason}"));
        match (severity, same_as) {
            (Some(severity), _) => {
                one.finding.severity = *severity;
                *slot = Some(one);
            }
            (None, same_as) => {
                if let Some(Some(target)) =
                    same_as.and_then(|target| findings.get_mut(target as usize))
                {
                    absorb(target, one.clone());
                }
                discarded.push(Discarded { reported: one, why: Why::Coordinator });
            }
        }
    }
    let mut kept: Vec<_> = findings.into_iter().flatten().collect();
    kept.sort_by_key(|one| Reverse(one.finding.severity));
    (kept, discarded)
}

pub fn verdict(findings: &[Reported], has_gaps: bool) -> Verdict {
    match findings.iter().map(|one| one.finding.severity).max() {
        Some(Severity::Critical) => Verdict::CriticalIssues,
        Some(Severity::High) => Verdict::NeedsChanges,
        _ if has_gaps => Verdict::Incomplete,
        _ => Verdict::Approved,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::location::locate, *};

    fn files() -> Vec<FileDiff> {
        let file = |path: &str, old: Option<&str>, patch: &str| FileDiff {
            path: path.into(),
            old_path: old.map(Into::into),
            patch: patch.into(),
            size: (!patch.is_empty()).then_some(1),
            ..FileDiff::default()
        };
        vec![
            file("src/a.py", None, "@@ -9 +9,2 @@\n a\n+b\n"),
            file("binary.py", None, ""),
            file("new.py", Some("old.py"), "@@ -3 +5 @@\n-a\n+b\n"),
            file("gone.py", None, "diff\ndeleted file mode\n@@ -1,2 +0,0 @@\n-a\n-b\n"),
        ]
    }

    fn report(reviewer: &str, severity: &str, location: &str, issue: &str) -> Reported {
        let json = serde_json::json!({"severity": severity, "confidence": 80, "location": location, "issue": issue, "suggestion": ""});
        locate(serde_json::from_value(json).unwrap(), reviewer, &files())
    }

    #[test]
    fn only_touched_lines_and_whole_files_count() {
        let counts = |location| {
            objection(&report("a", "high", location, ""), &files(), Confidence::STRONG, false)
                .is_none()
        };
        for location in [
            "src/a.py:10",
            "./src/a.py:1-10",
            "b/src/a.py#L10",
            "/tmp/x/src/a.py:10:4",
            "a.py (line 10)",
            "other.py",
            "new.py:5",
            "old.py:3",
            "gone.py:2",
            "binary.py:3",
            "in src/a.py:10",
            "**src/a.py**:10",
            "[src/a.py:10]",
            "src/a.py:3,10",
            "src/a.py:f:10",
        ] {
            assert!(counts(location), "{location}");
        }
        for location in [
            "src/a.py:9",
            "src/a.py:11-99",
            "lib/src/a.py:10",
            "other.py:10",
            "new.py:3",
            "gone.py:3",
        ] {
            assert!(!counts(location), "{location}");
        }
    }

    #[test]
    fn one_fault_is_merged_and_two_on_a_line_are_not() {
        let merged = merge(vec![
            report("a", "medium", "src/a.py:10", "SQL injection through the name parameter."),
            report("a", "low", "src/a.py:10", "SQL injection through the city parameter."),
            report("b", "high", "src/a.py:11", "The name parameter allows SQL injection."),
            report("c", "high", "src/a.py:10", "The cursor is never closed."),
            report("d", "high", "src/a.py:10", "The socket is never closed."),
        ]);
        let summary: Vec<_> = merged
            .iter()
            .map(|one| format!("{} {}", one.finding.severity, one.reviewers.join("+")))
            .collect();
        assert_eq!(summary, ["high b+a", "high c", "high d", "low a"]);
        assert_eq!(merged[0].also, ["a: SQL injection through the name parameter."]);
    }

    #[test]
    fn a_coordinator_cannot_lose_a_fault_in_a_loop_or_overrule_a_test() {
        let mut findings: Vec<_> =
            ["a", "b", "c", "d", "e"].map(|name| report(name, "high", "x", name)).into();
        findings[2].proof_result = Some(Proved::Reproduced {
            is_regression: false,
            output: String::new(),
            tests: Vec::new(),
        });
        let decision = |finding_index, same_as, reason: &str| Decision {
            finding_index,
            same_as,
            severity: None,
            reason: reason.into(),
        };
        let decisions = [
            decision(0, Some(1), "r"),
            decision(1, Some(0), "r"),
            decision(2, None, "r"),
            decision(3, None, " "),
            decision(4, None, "r"),
        ];
        let (kept, discarded) = decide(findings, &decisions);
        assert_eq!((kept.len(), discarded[0].reported.finding.issue.as_str()), (4, "e"));
    }
}
