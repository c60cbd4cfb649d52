//! `spar verify`: all the evidence for a change that needs no agent.

use spar_mailbox_schemas::Mode;

use super::{
    base,
    checks::{check_step, run_checks, terms, verdict_step},
    evidence, leftovers,
    services::Services,
};
use crate::{
    checks::Terms,
    error::Error,
    model::{
        check::CheckKind,
        evidence::listed,
        judgement::{Fault, Judgement, Verdict},
        state::{LastCheck, RunState},
        step::StepPath,
        stop::{Flow, Halt, StopReason},
    },
};

pub async fn verify(cx: &Services, run: &mut RunState) -> Flow<()> {
    let (job, path) = (&cx.job, StepPath::new("verify"));
    let base = base::results(cx, &job.base.commit).await?;
    for check in base.failures() {
        let so = match check.kind != CheckKind::Lint
            && base.tests().is_none_or(|tests| tests.is_partial)
        {
            true => ", so a lost test may go unseen",
            false => "",
        };
        cx.recorder.warn(format!("On the base, {}{so}.", check.summary())).await?;
    }
    cx.recorder.stamp().gate = Some(Mode::Diff);
    leftovers::find(cx, run, &path).await?;
    let files = &run.work.files.clone();
    let judge = async {
        // Nothing is committed here, so the tree has to pass as it is.
        let terms = Terms { may_change: &|_| false, ..terms(cx, run, &base) };
        let judgement = run_checks(cx, files, terms, &[]).await?;
        Ok(verdict_step(cx, refuse_rewrites(judgement, &base.rewritten)))
    };
    let step = check_step(cx, path.join("verdict"), &files.tree, judge).await?;
    let verdict = step.value.verdict.clone();
    run.note_check(LastCheck { judgement: step.value, reloads: step.reloads, is_fresh: true });
    evidence::gather(cx, run).await?;
    let lost = &run.evidence.losses.lost;
    let leftovers: Vec<_> =
        run.leftovers.iter().filter(|one| !one.allowed).map(ToString::to_string).collect();
    Err(match verdict {
        Verdict::Blocked(fault) => Error::failure(fault.text()).into(),
        Verdict::Failed(faults) => {
            let text = |mut fault: Fault| {
                if !job.no_new_failures() && base.failures().any(|check| check.kind == fault.check)
                {
                    fault.summary +=
                        "; it fails on the base too, which --no-new-failures allows for";
                }
                fault.text()
            };
            let texts: Vec<_> = faults.into_iter().map(text).collect();
            Halt::Stuck(StopReason::ChecksFailed(texts.join("\n\n")))
        }
        _ if !lost.is_empty() && !job.options.allow_lost => {
            Halt::Stuck(StopReason::LostTests(listed(lost)))
        }
        _ if !leftovers.is_empty() => Halt::Stuck(StopReason::Leftovers(listed(&leftovers))),
        Verdict::Passed => return Ok(()),
    })
}

/// Fails a tree that the checks had to correct, apart from the files that they rewrite `on_base` too.
fn refuse_rewrites(mut judgement: Judgement, on_base: &[String]) -> Judgement {
    let own: Vec<_> =
        judgement.evidence.unstable.extract_if(.., |path| !on_base.contains(path)).collect();
    if !own.is_empty() && matches!(judgement.verdict, Verdict::Passed) {
        let summary = format!("the checks pass only after they rewrite {}", listed(&own));
        let detail = "Run them, and commit what they change.".into();
        judgement.verdict = Verdict::Failed(vec![Fault::new(CheckKind::Lint, summary, detail)]);
    }
    judgement
}
