//! What a person should look at before merging. The summary, the report and the page share this list.

use serde::Serialize;

use crate::{
    inputs::text::{counted, headline},
    model::{
        outcome::{GateFinding, Outcome},
        requirement::{RequirementResult, Support},
        review::Proved,
    },
};

#[derive(Serialize)]
pub struct Item {
    pub kind: Kind,
    pub text: String,
}

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Open,
    Warning,
    Note,
    Risk,
}

spar_mailbox_schemas::display_as_json!(Kind);

pub fn needs_a_look(outcome: &Outcome) -> Vec<Item> {
    let requirements = &outcome.evidence.requirements;
    let untested = requirements.iter().filter(|one| one.status == Support::Untested).count();
    let untested = (untested > 0)
        .then(|| format!("No test is known to show {}.", counted(untested, "requirement")));
    let idle = outcome.tasks.iter().filter(|task| task.tests_failed_first == Some(false));
    let idle = idle
        .map(|task| format!("Task {} has new tests that pass without its other changes.", task.id));
    let warnings = outcome.warnings.iter().cloned().chain(untested).chain(idle);
    let findings = outcome.findings.iter().filter(|one| stands(one)).map(|one| Item {
        kind: if one.blocking { Kind::Open } else { Kind::Note },
        text: in_a_line(one),
    });
    let risks = outcome.tasks.iter().flat_map(|task| {
        let text = |risk: &String| format!("task {}: {}", task.id, headline(risk, 300));
        task.risks.iter().map(move |risk| Item { kind: Kind::Risk, text: text(risk) })
    });
    let mut all: Vec<_> = warnings
        .map(|text| Item { kind: Kind::Warning, text })
        .chain(findings)
        .chain(risks)
        .collect();
    all.sort_by_key(|item| item.kind);
    all
}

/// Whether no proof has shown it to be wrong, or fixed.
pub fn stands(one: &GateFinding) -> bool {
    match one.proof_result {
        Some(Proved::Refuted) => false,
        Some(Proved::Reproduced { .. }) => one.blocking || !one.finding.is_high(),
        Some(Proved::Unproved { .. }) | None => true,
    }
}

pub fn in_a_line(one: &GateFinding) -> String {
    let GateFinding { gate, reviewers, finding, proof_result, .. } = one;
    let source = if reviewers.is_empty() { gate.to_string() } else { reviewers.join(", ") };
    let proved =
        proof_result.as_ref().map(|result| format!(" Its proof: {result}.")).unwrap_or_default();
    let place = headline(&finding.location, 200);
    let issue = headline(&finding.issue, 1000);
    format!("{source} {} ({}) {place} {issue}{proved}", finding.severity, finding.confidence)
}

/// The first `shown` of its tests, and how many more there are.
pub fn tests_of(RequirementResult { tests, .. }: &RequirementResult, shown: usize) -> String {
    let (first, rest) = tests.split_at(tests.len().min(shown));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    first.join(", ") + &more
}

/// What was decided for the user, each kind with its label.
pub fn decisions(outcome: &Outcome) -> [(&'static str, &[String]); 3] {
    [
        ("chosen", &outcome.choices),
        ("assumed", &outcome.assumptions),
        ("left out", &outcome.out_of_scope),
    ]
}
