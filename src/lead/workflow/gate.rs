//! One gate: the critic reviews, and the implementer fixes or rebuts, until nothing blocks.

use spar_actors::briefing::{Point, RetryReason, Round};
use spar_mailbox_schemas::{
    Address, Finding, Mode, Rebut, ReviewFindings, ReviewRequest, ReviseRequest, Revision, Ruling,
};

use super::{
    commit::commit,
    inspect::{self, FaultKind},
    proof::{self, Enforced},
};
use crate::{
    error::Result,
    inputs::text::counted,
    lead::{
        Flow, Halt, Run,
        progress::{GateState, Progress, Work},
        run::{Ask, Attachment, WriteScope, file_name, path_of},
    },
    rules::gate::{blocks, declined, examined_any, is_converging},
};

/// How often work that fails the lead's own inspection goes back.
const REPAIRS: u32 = 3;

pub struct Gate<'a> {
    run: &'a Run,
    progress: &'a mut Progress,
    mode: Mode,
    /// How often the work has gone back: in all, and before the checks were last changed by a reload.
    repairs: u32,
    repairs_before_reload: u32,
    reloads: u32,
}

pub fn artifact_ref(run: &Run, progress: &Progress, mode: Mode) -> String {
    mode.document().map_or_else(
        || format!("{}..{}", progress.base(&run.job).id, progress.work.files.head.id),
        path_of,
    )
}

impl<'a> Gate<'a> {
    pub fn new(run: &'a Run, progress: &'a mut Progress, mode: Mode) -> Self {
        Self { run, progress, mode, repairs: 0, repairs_before_reload: 0, reloads: 0 }
    }

    fn state(&mut self) -> &mut GateState {
        self.progress.gate(self.mode)
    }

    fn key(&mut self, what: &str) -> String {
        let mode = self.mode;
        format!("gate/{mode}/round/{}/{what}", self.state().result.rounds)
    }

    pub async fn argue(mut self) -> Flow<()> {
        let mode = self.mode;
        // A person has answered, so the findings that stopped the last segment go back first.
        if !self.state().open.is_empty() {
            self.answer_open("answer").await?;
        }
        let (mut counts, mut rechecks) = (Vec::new(), 0);
        loop {
            if self.is_passed() {
                if mode != Mode::Diff {
                    return self.approve().await;
                }
                let doubts = proof::outdated(self.run, self.progress);
                if doubts.is_empty() && self.progress.has_passed(&self.run.job) {
                    return self.approve().await;
                }
                rechecks += 1;
                self.recheck(rechecks, doubts).await?;
                // If that took a change, it gets rounds of its own.
                counts.clear();
                continue;
            }
            if counts.len() == self.run.job.limits.rounds.get() as usize {
                let open = counted(self.state().open.len().max(1), "blocking finding");
                return Err(Halt::Stuck(format!(
                    "{mode} gate not passed in {}: {open} not confirmed as fixed",
                    counted(counts.len(), "round")
                )));
            }
            let key = self.key("repair");
            let mut facts = self.repair(&key).await?;
            inspect::require_change(self.run, self.progress, mode).await?;
            if mode == Mode::Diff {
                self.progress.come_to_review();
                facts.splice(..0, inspect::evidence(self.run, self.progress).await?);
            }
            self.review(facts).await?;
            counts.push(self.state().open.len());
            if !is_converging(&counts) && !self.is_passed() {
                let counts: Vec<_> = counts.iter().map(usize::to_string).collect();
                return Err(Halt::Stuck(format!(
                    "{mode} gate not converging: blocking findings went {}",
                    counts.join(" → ")
                )));
            }
            if !self.is_passed() {
                self.answer_open("answer").await?;
            }
        }
    }

    /// The critic has passed work whose checks were those of an older spar, or from before a reload.
    /// So may those have been that refuted the findings in `doubts`.
    async fn recheck(&mut self, number: u32, doubts: Vec<Finding>) -> Flow<()> {
        self.run.stop_catching_up();
        self.state().result.approved = None;
        let key = self.key(&format!("recheck/{number}"));
        let open = proof::sift(self.run, self.progress, &format!("{key}/proof"), doubts).await?;
        if !open.is_empty() {
            let state = self.state();
            state.result.high += open.len();
            state.open = open;
            return self.answer_open(&format!("recheck/{number}/answer")).await;
        }
        self.repair(&key).await?;
        inspect::evidence(self.run, self.progress).await.map(drop)
    }

    /// One review with no argument after it. Passes the gate if nothing blocks.
    pub async fn review_once(&mut self, facts: Vec<String>) -> Flow<Vec<Finding>> {
        self.review(facts).await?;
        if self.is_passed() {
            self.approve().await?;
        }
        Ok(self.state().open.clone())
    }

    async fn approve(&mut self) -> Flow<()> {
        let work = &self.progress.work;
        let approved = match self.mode.document().and_then(|document| work.document(document)) {
            Some(text) => self.run.repo.blob(text).await?,
            None => work.files.tree.to_string(),
        };
        self.state().result.approved = Some(approved);
        Ok(())
    }

    /// Whether nothing blocks, and the critic saw exactly this content.
    fn is_passed(&self) -> bool {
        let state =
            self.progress.gates.iter().find(|gate| gate.result.gate == self.mode && gate.cleared);
        let seen = state.and_then(|state| state.reviewed.as_ref()?.content(self.mode));
        seen.is_some() && seen == self.progress.work.content(self.mode)
    }

    /// Sends the work back until it passes the lead's own inspection. Returns what the lead saw.
    pub async fn repair(&mut self, key: &str) -> Flow<Vec<String>> {
        let (mut installed, mut refusal) = (false, None::<(Vec<Finding>, String)>);
        loop {
            let key = format!("{key}/{}", self.repairs);
            commit(self.run, self.progress, &key, "Finish the work in progress").await?;
            let just_installed = std::mem::take(&mut installed);
            let faults = match inspect::work(self.run, self.progress, self.mode, &key).await? {
                Err(faults) => {
                    self.progress
                        .proofs
                        .iter_mut()
                        .for_each(|proof| proof.may_be_tidied |= just_installed);
                    faults
                }
                // Not enforced again, or a hook that alters the proofs would never let this end.
                Ok(facts) if just_installed => return Ok(facts),
                Ok(facts) => match proof::enforce(self.run, self.progress, &key).await? {
                    Enforced::Held => return Ok(facts),
                    Enforced::Installed => {
                        installed = true;
                        continue;
                    }
                    Enforced::Broken(faults) => faults,
                },
            };
            let reloads = self.progress.last_check.as_ref().and_then(|last| last.reloads);
            if reloads.unwrap_or(0) != self.reloads {
                (self.reloads, self.repairs_before_reload, refusal) =
                    (reloads.unwrap_or(0), self.repairs, None);
            }
            let still_fails =
                |old: &Finding| faults.findings.iter().any(|new| new.location == old.location);
            if let Some((_, why)) =
                refusal.take().filter(|(findings, _)| findings.iter().any(still_fails))
            {
                let (summary, output) =
                    faults.reason.split_once('\n').unwrap_or((&faults.reason, ""));
                let reason = format!("{summary}, and the implementer answers: {why}\n{output}");
                return Err(Halt::Stuck(reason.trim_end().into()));
            }
            if self.repairs - self.repairs_before_reload == REPAIRS
                || faults.kind == FaultKind::Final
            {
                return Err(Halt::Stuck(faults.reason));
            }
            self.repairs += 1;
            // A proof can be wrong, so the critic rules on a rebuttal of one.
            if faults.findings.iter().any(|finding| finding.proof.is_some()) {
                self.answer_findings(&key, faults.findings).await?;
            } else {
                let round = self.state().result.rounds + 1;
                let revision = self
                    .revise(&key, round, faults.findings.clone(), "Fix what the checks found")
                    .await?;
                // An older workflow went on after such an answer, and its turns are kept.
                let may_decline = faults.kind == FaultKind::Checks && reloads.is_some();
                refusal = declined(&faults.findings, &revision).filter(|_| may_decline);
            }
        }
    }

    async fn review(&mut self, facts: Vec<String>) -> Flow<()> {
        let (mode, work) = (self.mode, self.progress.work.clone());
        let round = self.state().result.rounds + 1;
        let key = format!("gate/{mode}/round/{round}/review");
        let request = ReviewRequest {
            mode,
            artifact_ref: artifact_ref(self.run, self.progress, mode),
            round,
        };
        let paths = match mode.document() {
            Some(document) => vec![file_name(document)],
            None => {
                self.run
                    .repo
                    .changed(&self.progress.base(&self.run.job).tree, &work.files.tree)
                    .await?
            }
        };
        let threshold = self.run.job.limits.confidence;
        let is_blind = |review: &ReviewFindings| {
            !review.findings.iter().any(|finding| blocks(finding, threshold))
                && !examined_any(review, &paths)
        };
        let mut ask = self.ask_critic(&work).await?;
        ask.briefing.facts.extend(facts);
        let (mut review, _) = self.run.ask(&key, ask.clone(), request.clone()).await?;
        if is_blind(&review) {
            ask.briefing.setback = Some(RetryReason::Unexamined(format!("the {mode}")));
            let first = std::mem::take(&mut review.findings);
            (review, _) = self.run.ask(&format!("{key}/again"), ask, request).await?;
            review.findings.extend(first);
        }
        let unexamined = is_blind(&review);
        let (open, notes): (Vec<_>, Vec<_>) =
            review.findings.into_iter().partition(|finding| blocks(finding, threshold));
        let open = match mode {
            Mode::Diff => proof::sift(self.run, self.progress, "proof", open).await?,
            _ => open,
        };
        let state = self.state();
        state.result.unexamined = unexamined;
        for note in notes {
            state.notes.retain(|old| (&old.location, &old.issue) != (&note.location, &note.issue));
            state.notes.push(note);
        }
        state.result.rounds = round;
        state.result.high += open.len();
        (state.cleared, state.open, state.reviewed) = (open.is_empty(), open, Some(work));
        if state.result.unexamined {
            self.run
                .warn(format!(
                    "The critic passed the {mode} twice without naming anything in it that it had \
                     read."
                ))
                .await?;
        }
        Ok(())
    }

    async fn answer_open(&mut self, what: &str) -> Flow<()> {
        let (key, open) = (self.key(what), self.state().open.clone());
        self.answer_findings(&key, open).await?;
        let state = self.state();
        state.cleared = state.open.is_empty();
        Ok(())
    }

    /// The implementer fixes or rebuts each finding, and the critic rules on each rebuttal.
    async fn answer_findings(&mut self, key: &str, findings: Vec<Finding>) -> Flow<()> {
        // The panel's proofs can come back before the first round.
        let round = self.state().result.rounds.max(1);
        let revision =
            self.revise(key, round, findings.clone(), "Address the review's findings").await?;
        let mut points: Vec<_> = findings
            .iter()
            .map(|finding| Point { finding: finding.clone(), dispute: None })
            .collect();
        let reviewed = self.state().reviewed.clone().unwrap_or_else(|| self.progress.work.clone());
        for rebuttal in revision.rebuttals {
            let (finding_index, reasoning) = (rebuttal.finding_index, rebuttal.reasoning);
            let mut ask = self.ask_critic(&reviewed).await?;
            ask.briefing.findings = findings.clone();
            let key = format!("{key}/rebut/{finding_index}");
            let (ruling, _) = self
                .run
                .ask(&key, ask, Rebut { round, finding_index, reasoning: reasoning.clone() })
                .await?;
            if let Some(point) = points.get_mut(finding_index as usize) {
                point.dispute = Some((reasoning, ruling));
            }
        }
        let is_dropped = |finding: &Finding| {
            points.iter().any(|point| {
                point.finding == *finding && matches!(point.dispute, Some((_, Ruling::Drop(_))))
            })
        };
        self.progress.proofs.retain(|proof| !is_dropped(&proof.finding));
        let state = self.state();
        state.open.retain(|finding| !is_dropped(finding));
        state.history.push(Round { number: round, points, summary: revision.summary });
        Ok(())
    }

    pub async fn revise(
        &mut self,
        key: &str,
        round: u32,
        findings: Vec<Finding>,
        message: &str,
    ) -> Flow<Revision> {
        let (run, mode) = (self.run, self.mode);
        let mut ask = Ask::new(
            run,
            self.progress,
            Address::Implementer,
            mode.document().map_or(WriteScope::Files, WriteScope::Document),
        );
        ask.briefing.facts.extend(proof::facts(self.progress, &findings));
        ask.briefing.history = self.state().history.clone();
        let request = ReviseRequest {
            mode,
            round,
            artifact_ref: artifact_ref(run, self.progress, mode),
            findings,
        };
        let (revision, work) = run.ask(key, ask, request).await?;
        self.progress.work = work;
        commit(run, self.progress, key, message).await?;
        Ok(revision)
    }

    /// Shows the critic `work`, the gate's history, and what has changed since its last review.
    async fn ask_critic(&mut self, work: &Work) -> Result<Ask> {
        let (run, mode) = (self.run, self.mode);
        let mut ask = Ask::new(run, self.progress, Address::Critic, WriteScope::Nothing);
        (ask.from, ask.work) = (Address::Implementer, work.clone());
        ask.briefing.history = self.state().history.clone();
        ask.briefing.proof_command.take_if(|_| mode != Mode::Diff);
        if mode == Mode::Diff {
            let diff = run.repo.diff(&self.progress.base(&run.job).tree, &work.files.tree).await?;
            ask.attachments.push(Attachment::new("The change", "change.diff", diff));
        }
        let last =
            self.state().reviewed.as_ref().filter(|last| last.content(mode) != work.content(mode));
        if let Some(last) = last {
            let text = |work: &Work| work.content(mode).unwrap_or_default().to_owned();
            let diff = match mode {
                Mode::Diff => run.repo.diff(&last.files.tree, &work.files.tree).await?,
                _ => {
                    similar::TextDiff::from_lines(text(last), text(work)).unified_diff().to_string()
                }
            };
            ask.attachments.push(Attachment::new(
                "What has changed since your last review",
                "since.diff",
                diff,
            ));
        }
        Ok(ask)
    }
}
