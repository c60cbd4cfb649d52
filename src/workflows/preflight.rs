//! The questions that are put to the user before any code is written.

use spar_mailbox_schemas::Mode;

use super::{gate::Gate, question::question, services::Services};
use crate::{
    inputs::text::counted,
    model::{
        gate::GateStatus,
        state::RunState,
        stop::{Flow, Halt},
    },
};

pub fn choose_change(cx: &Services, run: &RunState) -> Flow<()> {
    cx.job.binding_change(&run.guidance).map(drop).map_err(|names| {
        let names: Vec<_> = names.into_iter().map(String::as_str).collect();
        Halt::Question {
            reason: "several OpenSpec changes are active".into(),
            question: format!(
                "Which OpenSpec change does this work belong to: {}, or none?",
                names.join(", ")
            ),
        }
    })
}

/// The critic reads the user's own plan once. It is theirs, so its faults go to them, and not to the implementer.
pub async fn read_plan(cx: &Services, run: &mut RunState) -> Flow<()> {
    let state = run.gate(Mode::Plan);
    // Findings are still open at the start of a segment only if the user has answered them.
    if let GateStatus::Blocked(_, findings) = state.status.clone() {
        state.record.notes.extend(findings.clone());
        state.status = GateStatus::Overruled;
        let asked = question(run.work.plan.as_deref().unwrap_or_default(), &findings);
        if let Some(answer) = run.guidance.last_mut() {
            *answer = format!("The question was:\n{asked}\n\nThe answer:\n{answer}");
        }
        return Ok(());
    }
    let fact = "The user wrote this plan, and it will be carried out as it stands. Anything that \
                it contradicts itself on, and any defect that it would force on a worker, goes to \
                them.";
    let findings = Gate::new(cx, run, Mode::Plan).review_once(vec![fact.into()]).await?;
    if findings.is_empty() {
        return Ok(());
    }
    let reason =
        format!("the pre-flight review found {} in the plan", counted(findings.len(), "problem"));
    Err(Halt::Question {
        reason,
        question: question(run.work.plan.as_deref().unwrap_or_default(), &findings),
    })
}
