//! Which of the tests that are cited for a requirement fail on the base.

pub mod citations;

use super::{
    Fact,
    change::versions::{Tests, definitions, mix},
    test_first::compare::first_run,
};
use crate::{
    checks::{Checked, Checker, Terms, Trial},
    ecosystems::source::test_name,
    model::{
        check::CheckKind,
        evidence::Evidence,
        git::Snapshot,
        mail::TEST_FIRST,
        results::{FirstRun, TestOutcome, TestResults},
    },
};

/// More would make a very long command, so the whole suite runs instead.
const MAX_NAMED: usize = 50;

/// Those of `ids`, which pass on `files`, that fail on the base's code. Tests run only if neither
/// the base's results nor the tasks' `first_runs` say.
pub async fn failing_on_base(
    checker: &Checker,
    files: &Snapshot,
    evidence: &Evidence,
    ids: &[String],
    first_runs: &[&FirstRun],
    suite: &str,
    terms: Terms<'_>,
) -> Checked<Vec<String>> {
    let Some(before) = terms.base.tests().filter(|before| before.is_named()) else {
        return Ok(Vec::new());
    };
    let repo = &checker.repo;
    let mut open = ids.to_vec();
    open.retain(|id| !evidence.flaky.contains(id) && !terms.base.flaky.contains(id));
    let was_fixed = |id: &mut String| fails(before, id) && !evidence.edited_to_pass.contains(id);
    let mut failing: Vec<_> = open.extract_if(.., was_fixed).collect();
    let mixed = mix(repo, terms.base_tree, &files.tree, Tests::New).await?;
    let Some(mixed) = mixed.filter(|mixed| !mixed.is_unmixed) else { return Ok(failing) };
    let definitions = definitions(repo, terms.base_tree, &mixed.tree).await?;
    let is_new = |id: &String| !before.tests.contains_key(id);
    open.retain(|id| {
        is_new(id) || definitions.is_edited(test_name(id)) || evidence.changed.contains(id)
    });
    // A test whose file did not load is known only by its name.
    let has_failed = |first: &FirstRun, id: &String| {
        first.failed.iter().any(|test| test == id || (is_new(id) && test == test_name(id)))
    };
    for first in first_runs.iter().filter(|first| first.tree.as_ref() == Some(&mixed.tree)) {
        failing.extend(open.extract_if(.., |id| has_failed(first, id)));
        open.retain(|id| !first.passed.contains(id));
    }
    if open.is_empty() {
        return Ok(failing);
    }
    let old_code = files.with_tree(mixed.tree);
    let checks = checker.after_build(CheckKind::Acceptance, suite);
    let trial = Trial {
        probe: Some(TEST_FIRST),
        only_tests: if open.len() > MAX_NAMED { &[] } else { &open },
        budget: terms.left,
        ..Trial::new(&old_code, &checks)
    };
    let attempt = checker.probe(trial, Some(terms.base)).await?.attempt;
    let Some(run) = attempt.runs.last().filter(|run| !run.ran.timed_out()) else {
        return Ok(failing);
    };
    let first = first_run(run, before, &definitions);
    let has_failed =
        |id: &&String| has_failed(&first, id) || run.tests.as_ref().is_some_and(|it| fails(it, id));
    let more: Vec<_> = open.iter().filter(has_failed).cloned().collect();
    if !more.is_empty() && checker.pass_alone(trial, files, terms.base).await? {
        failing.extend(more);
    }
    Ok(failing)
}

pub(super) fn misquoted(evidence: &Evidence) -> Fact {
    let text = "The critic listed these as requirements, but the ticket does not have the words";
    Fact::note(
        "misquoted",
        text,
        &Vec::from_iter(evidence.misquoted.iter().map(|it| format!("\"{it}\""))),
    )
}

/// A failure before the test began says nothing of the code.
fn fails(results: &TestResults, id: &str) -> bool {
    results.is(id, TestOutcome::Failed) && !results.not_started.contains(id)
}
