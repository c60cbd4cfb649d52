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
    verifiers::{self, Context, Phase},
};

/// Adds the results of the verifiers that run in `phase`. Each is a step with a bound of its own, and leaves
/// the check budget to the checks that decide.
pub async fn gather(cx: &Services, run: &mut RunState, phase: Phase) -> Flow<()> {
    let job = &*cx.job;
    let checker = &*cx.checker;
    let repo = &cx.repo;
    if phase == Phase::BeforeReview && !run.is_green(job) {
        return Ok(());
    }
    // A base that cannot be set up is not journaled, and would be tried again for each verifier.
    let base = tokio::sync::OnceCell::new();
    for verifier in verifiers::ALL.iter().filter(|verifier| verifier.runs(phase, job)) {
        let RunState { work, evidence, .. } = &*run;
        let start = run.base(job);
        let files = &work.files;
        let check = run.last_check.as_ref().filter(|_| phase != Phase::BeforeChecks);
        let verify = async {
            let base = base.get_or_try_init(|| base::results(cx, start)).await?;
            let context = Context {
                checker,
                repo,
                job,
                work,
                files,
                evidence,
                terms: terms(cx, run, base),
                tests: check.and_then(|check| check.judgement.tests.as_ref()),
                seen: &run.seen,
                last_tree: run.last_verified.as_ref(),
            };
            Ok(step(cx, Duration::ZERO, verifier.verify(&context).await?))
        };
        // A tree may fail its checks and pass them later, once an outside cause is gone.
        let failing = Vec::from_iter(
            run.seen.tests.iter().filter(|(_, seen)| !seen.is_fixed).map(|(id, _)| id),
        );
        let check = check.map(|check| (check.reloads, &evidence.checks, failing));
        let input = (&files.tree, &start.tree, &work.ignored, check);
        let found = check_step(cx, StepPath::new(verifier.name()), &input, verify).await?.value;
        verifier.record(found, &mut run.evidence)?;
    }
    run.last_verified = Some(run.work.files.tree.clone());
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
    for (label, line) in evidence.summaries() {
        facts.push(format!("{}{}: {line}.", label[..1].to_uppercase(), &label[1..]));
    }
    if !evidence.added.is_empty() {
        facts.push(format!("These tests are new: {}.", listed(&evidence.added)));
    }
    for fact in evidence.facts() {
        facts.push(fact.to_string());
        facts.extend(fact.for_critic.map(Into::into));
    }
    facts
}
