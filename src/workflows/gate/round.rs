//! The turns of one round: a review, the implementer's answer, and rulings on its rebuttals.

use spar_actors::{
    briefing::{Point, Round},
    prompts::fenced,
};
use spar_mailbox_schemas::{
    Cause, Finding, Mode, Rebut, ReviewRequest, ReviseRequest, Revision, Ruling,
    roles::{Critic, Implementer},
};

use super::Gate;
use crate::{
    error::Result,
    inputs::text::headline,
    model::{
        finding::FindingId,
        gate::GateStatus,
        step::StepPath,
        stop::Flow,
        work::{Work, file_name},
    },
    team::{Attachment, OnRemark, Runnable, TurnContext, WriteScope},
    workflows::{
        ask::{self, Reviewed, ask, out_of_pairs},
        commit::{commit, message::CommitMessage},
        examples,
        findings::blocks,
        proof, requirements,
    },
};

impl Gate<'_> {
    pub(super) async fn review(&mut self, facts: Vec<String>, on_remark: OnRemark) -> Flow<()> {
        let mode = self.mode;
        let work = self.run.work.clone();
        let round = self.state().rounds + 1;
        let path = StepPath::new("gate").join(mode).join("round").join(round).join("review");
        let request =
            ReviewRequest { mode, artifact_ref: self.run.artifact_ref(&self.cx.job, mode), round };
        let paths = match mode.document() {
            Some(document) => vec![file_name(document)],
            None => {
                self.cx.repo.changed(&self.run.base(&self.cx.job).tree, &work.files.tree).await?
            }
        };
        let threshold = self.cx.job.limits.confidence;
        let mut context = TurnContext { on_remark, ..self.for_critic(&work).await? };
        context.briefing.facts.extend(facts);
        if mode == Mode::Diff {
            context.files = examples::pictures(self.run);
        }
        context.briefing.facts.extend(self.notes(
            "You noted these earlier, and they did not block. The implementer was free to act on \
             them or not. Report one again only if it is now graver than you rated it:",
        ));
        let reviewed = ask::review(
            self.cx,
            &path,
            &Critic,
            context.clone(),
            request.clone(),
            (&format!("the {mode}"), &paths),
        )
        .await?;
        let Reviewed { findings, requirements, is_unexamined } =
            reviewed.map_err(|why| out_of_pairs(self.cx, why))?;
        let cx = self.cx;
        let run = &*self.run;
        let again =
            async |fact| ask::review_again(cx, &path, &Critic, context, request, fact).await;
        let findings = match mode {
            Mode::Diff => {
                proof::correct_broken(cx, run, findings, run.base(&cx.job), again).await?
            }
            _ => findings,
        };
        let (open, notes): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| blocks(finding, threshold));
        let open = match mode {
            Mode::Diff => {
                proof::drop_refuted(self.cx, self.run, &StepPath::new("proof"), open).await?
            }
            _ => open,
        };
        if mode == Mode::Diff && self.cx.job.branch.is_some() {
            Box::pin(requirements::check(self.cx, self.run, requirements)).await?;
        }
        let state = self.state();
        for note in notes {
            let id = FindingId::of(&note);
            state.record.notes.retain(|old| !id.is(old));
            state.record.notes.push(note);
        }
        state.rounds = round;
        state.high += open.len();
        state.unexamined = is_unexamined;
        state.status = GateStatus::with_open(open);
        state.reviewed = Some(work);
        state.record.has_new_remark = false;
        if is_unexamined {
            self.cx
                .recorder
                .warn(format!(
                    "The critic passed the {mode} twice without naming anything in it that it had \
                     read."
                ))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn answer_open(&mut self, path: &StepPath) -> Flow<()> {
        let open = self.state().open().to_vec();
        let cause = self.state().cause();
        let standing = self.answer_findings(&path.join("answer"), cause, open).await?;
        self.state().status = if standing.is_empty() {
            GateStatus::Cleared
        } else {
            GateStatus::Blocked(cause, standing)
        };
        Ok(())
    }

    /// The implementer fixes or rebuts each finding, and the critic rules on each rebuttal.
    /// Returns those that were not dropped.
    pub(super) async fn answer_findings(
        &mut self,
        path: &StepPath,
        cause: Cause,
        findings: Vec<Finding>,
    ) -> Flow<Vec<Finding>> {
        // The panel's proofs can come back before the first round.
        let round = self.state().rounds.max(1);
        let revision = self.revise(path, round, cause, findings.clone()).await?;
        let mut points: Vec<_> = findings
            .iter()
            .map(|finding| Point { finding: finding.clone(), dispute: None })
            .collect();
        // The lead's own findings are about the work as it is, and not as the critic last saw it.
        let reviewed = self.state().reviewed.clone().filter(|_| cause == Cause::Review);
        let reviewed = reviewed.unwrap_or_else(|| self.run.work.clone());
        for rebuttal in revision.rebuttals {
            let finding_index = rebuttal.finding_index;
            let reasoning = rebuttal.reasoning;
            let mut context = self.for_critic(&reviewed).await?;
            context.briefing.findings = findings.clone();
            context.briefing.cause = cause;
            // An objection is about what the ticket allows, and its work may not even build.
            context.runnable.take_if(|_| cause != Cause::Review);
            let path = path.join("rebut").join(finding_index);
            let rebut = Rebut { round, finding_index, reasoning: reasoning.clone() };
            let (ruling, _) = ask(self.cx, &path, &Critic, context, rebut).await?;
            if let Some(point) = points.get_mut(finding_index as usize) {
                point.dispute = Some((reasoning, ruling));
            }
        }
        let is_dropped = |point: &&Point| matches!(point.dispute, Some((_, Ruling::Drop(_))));
        let dropped: Vec<_> =
            points.iter().filter(is_dropped).map(|point| FindingId::of(&point.finding)).collect();
        let stands = |finding: &Finding| !dropped.contains(&FindingId::of(finding));
        self.run.proofs.retain(|proof| stands(&proof.finding));
        let state = self.state();
        if let GateStatus::Blocked(_, open) = &mut state.status {
            open.retain(stands);
            if open.is_empty() {
                state.status = GateStatus::Pending;
            }
        }
        state.record.history.push(Round {
            number: round,
            cause,
            points,
            summary: revision.summary,
        });
        Ok(findings.into_iter().filter(stands).collect())
    }

    pub async fn revise(
        &mut self,
        path: &StepPath,
        round: u32,
        cause: Cause,
        findings: Vec<Finding>,
    ) -> Flow<Revision> {
        let cx = self.cx;
        let mode = self.mode;
        let scope = mode.document().map_or(WriteScope::Files, WriteScope::Document);
        let mut context = TurnContext::writer(&cx.job, self.run, scope);
        if self.run.takes_remarks(mode) {
            context.on_remark = OnRemark::Act;
        }
        context.briefing.facts.extend(proof::facts(self.run, &findings));
        context.briefing.facts.extend(self.notes(
            "Optional: the critic is also confident of these, which do not block. Fix one if that \
             is small and safe. They have no number, and need no answer:",
        ));
        context
            .briefing
            .facts
            .extend(examples::for_writer(&self.run.account).filter(|_| mode == Mode::Diff));
        context.briefing.history = self.state().record.history.clone();
        let request = ReviseRequest {
            mode,
            round,
            artifact_ref: self.run.artifact_ref(&cx.job, mode),
            findings: findings.clone(),
            cause: Some(cause),
        };
        let acted_on = cx.turns.remarks_acted_on();
        let (revision, work) = ask(cx, path, &Implementer, context, request).await?;
        self.run.work = work;
        if mode == Mode::Diff {
            self.run.account.replace(revision.examples.clone(), revision.choices.clone());
        }
        self.state().record.has_new_remark |= cx.turns.remarks_acted_on() > acted_on;
        commit(
            cx,
            self.run,
            path,
            &CommitMessage::of_revision(cause, &findings, &revision.summary),
        )
        .await?;
        self.require_compliance(cause, &findings, &revision)?;
        Ok(revision)
    }

    /// The confident findings that never blocked, below `heading`.
    fn notes(&mut self, heading: &str) -> Option<String> {
        const MAX_NOTES: usize = 10;
        let threshold = self.cx.job.limits.confidence;
        let notes = self.state().record.notes.iter().filter(|note| note.confidence >= threshold);
        let line = |Finding { severity, location, issue, suggestion, .. }: &Finding| {
            headline(&format!("{severity}, at {location}: {issue} Suggestion: {suggestion}"), 1000)
        };
        let lines: Vec<_> = notes.rev().take(MAX_NOTES).map(line).collect();
        (!lines.is_empty()).then(|| format!("{heading}\n{}", fenced(&lines.join("\n"))))
    }

    /// Shows the critic `work`, the gate's history, and what has changed since its last review.
    async fn for_critic(&mut self, work: &Work) -> Result<TurnContext> {
        let cx = self.cx;
        let mode = self.mode;
        let mut context =
            TurnContext { work: work.clone(), ..TurnContext::reader(&cx.job, self.run) };
        context.briefing.history = self.state().record.history.clone();
        context.briefing.proof_command.take_if(|_| mode != Mode::Diff);
        if mode == Mode::Diff {
            let diff = cx.repo.diff(&self.run.base(&cx.job).tree, &work.files.tree).await?;
            context.attachments.push(Attachment::new("The change", "change.diff", diff));
            // Someone else's change runs only if the user has asked for that.
            context.runnable =
                cx.job.kind.subject().is_none_or(|subject| subject.prove).then(|| Runnable {
                    base: self.run.base(&cx.job).clone(),
                    unstable: self.run.evidence.unstable.clone(),
                });
        }
        let last =
            self.state().reviewed.as_ref().filter(|last| last.content(mode) != work.content(mode));
        if let Some(last) = last {
            let text = |work: &Work| work.content(mode).unwrap_or_default().to_owned();
            let diff = match mode {
                Mode::Diff => cx.repo.diff(&last.files.tree, &work.files.tree).await?,
                _ => {
                    similar::TextDiff::from_lines(text(last), text(work)).unified_diff().to_string()
                }
            };
            context.attachments.push(Attachment::new(
                "What has changed since your last review",
                "since.diff",
                diff,
            ));
        }
        Ok(context)
    }
}
