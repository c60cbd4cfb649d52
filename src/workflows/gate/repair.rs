//! Before each review: work that fails the lead's own inspection goes back.

use spar_actors::briefing::Point;
use spar_mailbox_schemas::{Cause, Finding, Ruling};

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
        inspect::{self, FaultKind, Faults},
        proof::{self, Enforced},
    },
};

/// How often work that fails the lead's own inspection goes back.
const REPAIRS: u32 = 3;

impl Gate<'_> {
    /// Sends the work back until it passes the lead's own inspection. Returns what the lead saw.
    pub async fn repair(&mut self, path: &StepPath) -> Flow<Vec<String>> {
        let mut installed = false;
        let mut refusal = None::<(Vec<Finding>, String)>;
        let mut has_sent_paths_back = false;
        loop {
            let path = path.join(self.repairs);
            commit(self.cx, self.run, &path, &CommitMessage::own(UNFINISHED)).await?;
            self.answer_remarks(&path).await?;
            let just_installed = std::mem::take(&mut installed);
            let faults = match Box::pin(inspect::work(self.cx, self.run, self.mode, &path)).await? {
                Err(note @ Faults { kind: FaultKind::Note(_), .. }) => note,
                Err(faults) => {
                    for proof in &mut self.run.proofs {
                        proof.may_be_tidied |= just_installed;
                    }
                    faults
                }
                // Skip the proofs just committed: a formatting hook would cause a loop.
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
            if let FaultKind::Note(name) = faults.kind {
                self.run.sent_back.insert(name.into());
                // Work that the critic has passed is not changed for a note's sake.
                if !self.is_cleared() {
                    let round = self.state().rounds + 1;
                    self.revise(&path.join(name), round, Cause::Note, faults.findings).await?;
                }
                installed = just_installed;
                continue;
            }
            let reloads = self.run.last_check.as_ref().map_or(self.reloads, |last| last.reloads);
            if reloads != self.reloads {
                self.reloads = reloads;
                self.repairs_before_reload = self.repairs;
                refusal = None;
            }
            let still_fails =
                |old: &Finding| faults.findings.iter().any(|new| new.location == old.location);
            if let Some((_, why)) =
                refusal.take().filter(|(findings, _)| findings.iter().any(still_fails))
            {
                return Err(Halt::Stuck(with_answer(faults.reason, &why)));
            }
            let is_protected = faults.kind == FaultKind::ProtectedPaths;
            let is_repeat = is_protected && has_sent_paths_back;
            has_sent_paths_back |= is_protected;
            if self.repairs - self.repairs_before_reload == REPAIRS
                || is_repeat
                || faults.kind == FaultKind::Final
            {
                return Err(Halt::Stuck(faults.reason));
            }
            self.repairs += 1;
            match faults.kind {
                FaultKind::Proofs => {
                    self.answer_findings(&path, Cause::Review, faults.findings).await?;
                }
                FaultKind::Objections(keys) => {
                    self.answer_objections(&path, faults.findings, keys).await?;
                }
                _ => {
                    let round = self.state().rounds + 1;
                    let revision =
                        self.revise(&path, round, Cause::Fault, faults.findings.clone()).await?;
                    refusal = declined(&faults.findings, &revision);
                }
            }
        }
    }

    async fn enforce(&mut self, path: &StepPath) -> Flow<Enforced> {
        blind::reveal(self.cx, self.run, path).await?;
        let enforced = proof::enforce(self.cx, self.run, path).await?;
        blind::hide(self.cx, self.run).await.map(|()| enforced)
    }

    /// `keys` are those of each finding's items. The user is told each reason that the critic accepts.
    async fn answer_objections(
        &mut self,
        path: &StepPath,
        findings: Vec<Finding>,
        keys: Vec<Vec<String>>,
    ) -> Flow<()> {
        self.answer_findings(path, Cause::Objection, findings).await?;
        let points = self.state().record.history.last().map(|round| round.points.clone());
        for (Point { finding, dispute }, keys) in points.into_iter().flatten().zip(keys) {
            let Some((why, Ruling::Drop(_))) = dispute else { continue };
            self.run.accepted.extend(keys);
            let subject = finding.location.trim_start_matches("lead: ");
            let text = format!(
                "The critic accepted this reason for the {subject}: {}",
                headline(&why, 500)
            );
            self.cx.recorder.warn(text).await?;
        }
        Ok(())
    }
}

/// `reason`, with why the implementer says that it cannot fix that.
fn with_answer(reason: StopReason, why: &str) -> StopReason {
    reason.map(|text| {
        let (summary, output) = text.split_once('\n').unwrap_or((&text, ""));
        format!("{summary}, and the implementer answers: {why}\n{output}").trim_end().into()
    })
}
