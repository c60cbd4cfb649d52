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
        return Err(Halt::Stuck(failure(&cx.job, &base, faults)));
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

fn failure(job: &Job, base: &Baseline, faults: Vec<Fault>) -> StopReason {
    let text = |mut fault: Fault| {
        if !job.no_new_failures() && base.failures().any(|check| check.kind == fault.check) {
            fault.summary += "; it fails on the base too, which --no-new-failures allows for";
        }
        fault.text()
    };
    StopReason::ChecksFailed(faults.into_iter().map(text).collect::<Vec<_>>().join("\n\n"))
}
