//! What the checks themselves show, with no further experiment.

use super::Fact;
use crate::model::evidence::Evidence;

pub fn facts(evidence: &Evidence) -> Vec<Fact> {
    let has_run_none = evidence.tests.is_some_and(|counts| counts.passed + counts.failed == 0);
    let idle = evidence.checks.iter().filter(|check| has_run_none && check.name.runs_tests());
    vec![
        Fact::note(
            "known_failures",
            "These failed on the base too, and still fail",
            &evidence.known_failures,
        ),
        Fact::note(
            "flaky",
            "These are flaky, having failed and then passed on one tree",
            &evidence.flaky,
        ),
        Fact::note(
            "unstable",
            "The checks change these files on every run, so that was not committed",
            &evidence.unstable,
        ),
        Fact::note(
            "tests",
            "The test command ran no test",
            &Vec::from_iter(idle.map(|check| &check.command)),
        ),
    ]
}

pub fn summary(evidence: &Evidence) -> Option<(&'static str, String)> {
    evidence.checks.iter().find(|check| check.name.runs_tests())?;
    let line = match (evidence.tests, evidence.added.len()) {
        (None, _) => "known by exit code alone, with no results per test".into(),
        (Some(counts), 0) => counts.to_string(),
        (Some(counts), added) => format!("{counts}; the change adds {added}"),
    };
    Some(("tests", line))
}
