//! `spar verify`: a run's checks and verifiers, for a change that has no agent to go back to.

use spar_mailbox_schemas::Mode;

use super::{base, checks, evidence::gather, services::Services};
use crate::{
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
    for check in base.failures() {
        let hides_tests =
            check.kind != CheckKind::Lint && base.tests().is_none_or(|tests| tests.is_partial);
        let so = if hides_tests { ", so a lost test may go unseen" } else { "" };
        cx.recorder.warn(format!("On the base, {}{so}.", check.summary())).await?;
    }
    cx.recorder.stamp().gate = Some(Mode::Diff);
    gather(cx, run, Phase::BeforeChecks).await?;
    let verdict = checks::judge(cx, run, &StepPath::new("verify")).await?;
    gather(cx, run, Phase::AfterChecks).await?;
    gather(cx, run, Phase::BeforeReview).await?;

    match verdict {
        Verdict::Blocked(fault) => return Err(Error::failure(fault.text()).into()),
        Verdict::Failed(faults) => return Err(Halt::Stuck(failure(&cx.job, &base, faults))),
        Verdict::Passed => {}
    }
    for fact in run.evidence.facts() {
        match fact.weight {
            Weight::Note => {}
            Weight::Objection(_) if cx.job.options.allow_lost => {}
            Weight::Fault(remedy) | Weight::Objection(remedy) => {
                return Err(Halt::Stuck((remedy.reason)(listed(&fact.items))));
            }
        }
    }
    Ok(())
}

fn failure(job: &Job, base: &Baseline, faults: Vec<Fault>) -> StopReason {
    let text = |mut fault: Fault| {
        if !job.no_new_failures() && base.failures().any(|check| check.kind == fault.check) {
            fault.summary += "; it fails on the base too, which --no-new-failures allows for";
        }
        fault.text()
    };
    StopReason::ChecksFailed(faults.into_iter().map(text).collect::<Vec<_>>().join("\n\n"))
}
