//! The turn for remarks that no other turn has acted on, before the work is checked or reviewed.

use spar_mailbox_schemas::{Cause, Finding, Revision};

use super::Gate;
use crate::{
    inputs::text::headline,
    journal::Done,
    model::{
        finding::lead_finding,
        gate::GateStatus,
        step::StepPath,
        stop::{Flow, Halt},
    },
};

impl Gate<'_> {
    /// Says whether there were any.
    pub(super) async fn answer_remarks(&mut self, path: &StepPath) -> Flow<bool> {
        let path = path.join("remarks").join(self.remark_turns);
        let texts = self.waiting_remarks(&path).await?;
        if texts.is_empty() {
            return Ok(false);
        }
        self.remark_turns += 1;
        let findings =
            texts.iter().map(|text| lead_finding("remark", text, "Do as the user asks."));
        let round = self.state().rounds + 1;
        self.revise(&path, round, Cause::Remark, findings.collect()).await?;
        self.state().record.has_new_remark = true;
        Ok(true)
    }

    /// When they came depends on timing, so that is a step. Most runs have none, and record none.
    async fn waiting_remarks(&self, path: &StepPath) -> Flow<Vec<String>> {
        let cx = self.cx;
        let id = self.cx.steps.id(path.clone(), &());
        if !self.run.takes_remarks(self.mode) {
            return Ok(Vec::new());
        }
        let replayed =
            cx.job.options.replay.as_ref().map(|replay| cx.journal.step(&replay.of, &id));
        let texts: Vec<String> = match cx.steps.recorded(&id)?.or(replayed.transpose()?.flatten()) {
            Some(texts) => texts,
            // The finished turns ahead were asked of the work as it is.
            None if cx.steps.has_turn_ahead() => Vec::new(),
            None => {
                cx.journal.waiting_remarks(&cx.job.run)?.into_iter().map(|one| one.text).collect()
            }
        };
        if texts.is_empty() {
            Ok(texts)
        } else {
            cx.steps.run(&id, async { Ok(Done::quiet(texts)) }).await
        }
    }

    /// Halts if `revision` declines what only the user can waive. An answer brings that back.
    pub(super) fn require_compliance(
        &mut self,
        cause: Cause,
        findings: &[Finding],
        revision: &Revision,
    ) -> Flow<()> {
        let what = match cause {
            Cause::Remark => "act on your remark",
            Cause::Conflict => "resolve the conflict with the base",
            Cause::Review | Cause::Fault | Cause::Objection | Cause::Note => return Ok(()),
        };
        let Some(rebuttal) = revision.rebuttals.first() else { return Ok(()) };
        self.state().status = GateStatus::Blocked(cause, findings.into());
        let why = headline(&rebuttal.reasoning, 1000);
        Err(Halt::stuck(format!("the implementer did not {what}: {why}")))
    }
}
