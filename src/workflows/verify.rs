//! `spar verify`: a run's checks and verifiers, for a change that has no agent to go back to.

use spar_mailbox_schemas::Mode;

use super::{base, checks, evidence::gather, services::Services};
use crate::{
    checks::failures::incomparable,
    error::Error,
    model::{
        check::{Baseline, CheckKind},
        evidence::listed,
        job::Job,
        judgement::{Fault, Verdict},
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt, StopReason},
    },
    verifiers::{Phase, Weight},
};

pub async fn verify(cx: &Services, run: &mut RunState) -> Flow<()> {
    let base = base::results(cx, &cx.job.base.commit).await?;
    if let Some(check) = base.failures().find(|check| check.kind != CheckKind::Lint)
        && base.tests().is_none_or(|tests| tests.is_partial)
    {
        cx.recorder
            .warn(format!("On the base, {}, so a lost test may go unseen.", check.summary()))
            .await?;
    }
    cx.recorder.stamp().gate = Some(Mode::Diff);
    gather(cx, run, Phase::BeforeChecks).await?;
    let faults = match checks::judge(cx, run, &StepPath::new("verify")).await? {
        Verdict::Blocked(fault) => return Err(Error::failure(fault.text()).into()),
        Verdict::Failed(faults) => Some(faults),
        Verdict::Passed => None,
    };
    gather(cx, run, Phase::AfterChecks).await?;
    if let Some(faults) = faults {
        return Err(failure(&cx.job, &base, faults));
    }
    gather(cx, run, Phase::BeforeReview).await?;
    for fact in run.evidence.facts() {
        match fact.weight {
            Weight::Note => {}
            Weight::Objection(remedy)
                if fact.items.iter().all(|item| remedy.flag.accepts(item, &cx.job)) => {}
            Weight::Fault(remedy) | Weight::Objection(remedy) => {
                return Err(Halt::Stuck((remedy.reason)(listed(&fact.items))));
            }
        }
    }
    Ok(())
}

fn failure(job: &Job, base: &Baseline, mut faults: Vec<Fault>) -> Halt {
    let doubts: Vec<_> = faults.iter().filter_map(|fault| why_not_known(base, fault)).collect();
    if job.options.is_hook {
        faults.retain(|fault| why_not_known(base, fault).is_none());
        if faults.is_empty() {
            return Error::failure(doubts.join("\n")).into();
        }
    }
    let text = |mut fault: Fault| {
        if !job.no_new_failures() && base.failures().any(|check| check.kind == fault.check) {
            fault.summary += "; it fails on the base too, which --no-new-failures allows for";
        }
        fault.text()
    };
    let text = faults.into_iter().map(text).collect::<Vec<_>>().join("\n\n");
    Halt::Stuck(StopReason::ChecksFailed(text))
}

/// Why `fault` may be older than the change: the base fails there or earlier, in a way that hides other failures.
fn why_not_known(base: &Baseline, fault: &Fault) -> Option<String> {
    let was_reached = base.run_for(fault.check).is_some();
    base.failures().filter(|old| old.kind == fault.check || !was_reached).find_map(|old| {
        let summary = &fault.summary;
        let kind = old.kind;
        let why = incomparable(old)?;
        Some(format!("{summary}. But {kind} failed before the change too, and {why}"))
    })
}
