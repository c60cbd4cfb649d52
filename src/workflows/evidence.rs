//! The verifiers that inform and never block: the canary, the base's tests and the mutants.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    base,
    checks::{check_step, step, terms},
    services::Services,
};
use crate::{
    checks::{Checked, Terms},
    model::{
        evidence::{Evidence, Status, listed},
        limits::{Limits, Span},
        mail::{BASE_TESTS, CANARY, MUTANT},
        state::RunState,
        step::StepPath,
        stop::Flow,
    },
};

/// Adds their results to the evidence, if the work has passed its checks.
pub async fn gather(cx: &Services, run: &mut RunState) -> Flow<()> {
    let (job, checker, files) = (&cx.job, &cx.checker, &run.work.files.clone());
    if !run.is_green(job) {
        return Ok(());
    }
    let checks = job.required_checks();
    let canary =
        async |terms: Terms<'_>| checker.canary(files, &checks, terms.base_tree, terms.base).await;
    run.evidence.canary = probe(cx, run, CANARY, canary).await?;
    let Some(suite) = job.suite() else { return Ok(()) };
    let Evidence { losses, known_failures, .. } = &run.evidence;
    let known = [&losses.lost[..], &losses.dropped_failures, known_failures].concat();
    let changed =
        async |terms: Terms<'_>| checker.changed_expectations(files, suite, &known, terms).await;
    run.evidence.changed = probe(cx, run, BASE_TESTS, changed).await?;
    if job.options.mutate || job.checks.mutate {
        let budget = job.limits.mutate_budget.map_or(Limits::MUTATE_BUDGET, Span::get);
        let mutants = async |terms: Terms<'_>| checker.mutants(files, suite, budget, terms).await;
        run.evidence.mutants = probe(cx, run, MUTANT, mutants).await?;
    }
    Ok(())
}

/// One verifier as a step. Each has a bound of its own, and leaves the check budget to those that decide.
pub async fn probe<T: Serialize + DeserializeOwned>(
    cx: &Services,
    run: &RunState,
    name: &str,
    verify: impl AsyncFnOnce(Terms<'_>) -> Checked<T>,
) -> Flow<T> {
    let start = run.base(&cx.job);
    let work = async {
        let base = base::results(cx, start).await?;
        Ok(step(cx, Duration::ZERO, verify(terms(cx, run, &base)).await?))
    };
    let input = (&run.work.files.tree, &start.tree, cx.job.reloads);
    Ok(check_step(cx, StepPath::new(name), &input, work).await?.value)
}

/// What the critic should know of work that has passed its checks.
pub fn facts(cx: &Services, evidence: &Evidence) -> Vec<String> {
    let mut facts = Vec::new();
    for check in &evidence.checks {
        let how = if check.status == Status::Passed { "passes" } else { "has no new failures" };
        facts.push(format!("`{}` {how} on this exact tree.", check.command));
    }
    if cx.job.suite().is_none() {
        facts.push("No tests were run on this tree.".into());
    }
    facts.extend(evidence.tests.map(|counts| match evidence.added.is_empty() {
        true => format!("Tests: {counts}."),
        false => format!("Tests: {counts}. These are new: {}.", listed(&evidence.added)),
    }));
    if let undecided @ [_, ..] = &evidence.canary.undecided[..] {
        facts.push(format!(
            "Whether any check loads these files is not known: {}.",
            listed(undecided)
        ));
    }
    facts.extend(evidence.warnings());
    if !evidence.changed.is_empty() {
        facts.push(
            "For each test whose base version fails, check that the ticket asks for the new \
             behaviour. A test that was rewritten to fit a bug is a `high` finding."
                .into(),
        );
    }
    facts
}
