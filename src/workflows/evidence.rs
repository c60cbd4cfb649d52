//! Going through the verifiers, and telling the critic what they found.

use std::time::Duration;

use super::{
    base,
    checks::{check_step, step, terms},
    services::Services,
};
use crate::{
    model::{
        evidence::{Evidence, Status, listed},
        state::RunState,
        step::StepPath,
        stop::Flow,
    },
    verifiers::{self, Context},
};

/// Adds their results to the evidence, if the work has passed its checks. Each is a step with a
/// bound of its own, and leaves the check budget to the checks that decide.
pub async fn gather(cx: &Services, run: &mut RunState) -> Flow<()> {
    let (job, checker) = (&*cx.job, &*cx.checker);
    if !run.is_green(job) {
        return Ok(());
    }
    for verifier in verifiers::ALL.into_iter().filter(|verifier| verifier.applies_to(job)) {
        let (start, files, evidence) = (run.base(job), &run.work.files, &run.evidence);
        let work = async {
            let base = base::results(cx, start).await?;
            let context = Context { checker, job, files, evidence, terms: terms(cx, run, &base) };
            Ok(step(cx, Duration::ZERO, verifier.verify(&context).await?))
        };
        let input = (&files.tree, &start.tree, job.reloads);
        let found = check_step(cx, StepPath::new(verifier.name()), &input, work).await?.value;
        verifier.record(found, &mut run.evidence)?;
    }
    Ok(())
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
