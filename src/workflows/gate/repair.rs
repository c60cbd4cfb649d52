//! Before each review: work that fails the lead's own inspection goes back.

use spar_mailbox_schemas::{Cause, Finding};

use super::Gate;
use crate::{
    inputs::text::headline,
    model::{
        step::StepPath,
        stop::{Flow, Halt, StopReason},
    },
    workflows::{
        blind,
        commit::{UNFINISHED, commit, message::CommitMessage},
        findings::declined,
        inspect::{self, FaultKind},
        proof::{self, Enforced},
    },
};

/// How often work that fails the lead's own inspection goes back.
const REPAIRS: u32 = 3;

impl Gate<'_> {
    /// Sends the work back until it passes the lead's own inspection. Returns what the lead saw.
    pub async fn repair(&mut self, path: &StepPath) -> Flow<Vec<String>> {
        let (mut installed, mut refusal) = (false, None::<(Vec<Finding>, String)>);
        let mut has_sent_paths_back = false;
        loop {
            let path = path.join(self.repairs);
            commit(self.cx, self.run, &path, &CommitMessage::own(UNFINISHED)).await?;
            self.answer_remarks(&path).await?;
            let just_installed = std::mem::take(&mut installed);
            let faults = match Box::pin(inspect::work(self.cx, self.run, self.mode, &path)).await? {
                Err(faults) => {
                    self.run
                        .proofs
                        .iter_mut()
                        .for_each(|proof| proof.may_be_tidied |= just_installed);
                    faults
                }
                // Not enforced again, or a hook that alters the proofs would never let this end.
                Ok(facts) if just_installed => return Ok(facts),
                Ok(facts) => match self.enforce(&path).await? {
                    Enforced::Held => return Ok(facts),
                    Enforced::Installed => {
                        installed = true;
                        continue;
                    }
                    Enforced::Broken(faults) => faults,
                },
            };
            let reloads = self.run.last_check.as_ref().and_then(|last| last.reloads);
            if reloads.unwrap_or(0) != self.reloads {
                (self.reloads, self.repairs_before_reload, refusal) =
                    (reloads.unwrap_or(0), self.repairs, None);
            }
            let still_fails =
                |old: &Finding| faults.findings.iter().any(|new| new.location == old.location);
            if let Some((_, why)) =
                refusal.take().filter(|(findings, _)| findings.iter().any(still_fails))
            {
                return Err(Halt::Stuck(with_answer(faults.reason, &why)));
            }
            let is_protected = faults.kind == FaultKind::ProtectedPaths;
            // A recorded turn is paid for, so it is not left out.
            let is_repeat = is_protected && has_sent_paths_back && !self.cx.steps.is_catching_up();
            has_sent_paths_back |= is_protected;
            if self.repairs - self.repairs_before_reload == REPAIRS
                || is_repeat
                || faults.kind == FaultKind::Final
            {
                return Err(Halt::Stuck(faults.reason));
            }
            self.repairs += 1;
            // A proof can be wrong and a test outdated, so the critic rules on a rebuttal of either.
            if faults.findings.iter().any(|finding| finding.proof.is_some()) {
                self.answer_findings(&path, Cause::Review, faults.findings).await?;
            } else if faults.kind == FaultKind::LostTests {
                self.answer_losses(&path, faults.findings).await?;
            } else {
                let round = self.state().rounds + 1;
                let revision =
                    self.revise(&path, round, Cause::Fault, faults.findings.clone()).await?;
                // An older workflow went on after such an answer, and its turns are kept.
                let may_decline = faults.kind == FaultKind::Leftovers
                    || (is_protected && !self.cx.steps.is_catching_up())
                    || (faults.kind == FaultKind::Checks && reloads.is_some());
                refusal = declined(&faults.findings, &revision).filter(|_| may_decline);
            }
        }
    }

    async fn enforce(&mut self, path: &StepPath) -> Flow<Enforced> {
        blind::reveal(self.cx, self.run, path).await?;
        let enforced = proof::enforce(self.cx, self.run, path).await?;
        blind::hide(self.cx, self.run).await.map(|()| enforced)
    }

    async fn answer_losses(&mut self, path: &StepPath, findings: Vec<Finding>) -> Flow<()> {
        let lost = self.run.unaccepted_losses();
        if !self.answer_findings(path, Cause::Objection, findings).await?.is_empty() {
            return Ok(());
        }
        self.run.accepted_losses.extend(lost);
        let points = self.state().record.history.last().into_iter().flat_map(|round| &round.points);
        let reasons: Vec<_> =
            points.filter_map(|point| Some(point.dispute.as_ref()?.0.clone())).collect();
        let why = headline(&reasons.join(" "), 500);
        Ok(self
            .cx
            .recorder
            .warn(format!("The critic accepted this reason for losing tests: {why}"))
            .await?)
    }
}

/// `reason`, with why the implementer says that it cannot fix that.
fn with_answer(reason: StopReason, why: &str) -> StopReason {
    reason.map(|text| {
        let (summary, output) = text.split_once('\n').unwrap_or((&text, ""));
        format!("{summary}, and the implementer answers: {why}\n{output}").trim_end().into()
    })
}
