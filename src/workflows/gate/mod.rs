//! One gate: the critic reviews, and the implementer fixes or rebuts, until nothing blocks.

mod remarks;
mod repair;
mod round;

use spar_mailbox_schemas::{Finding, Mode};

use super::{
    blind, evidence, examples, findings::is_converging, inspect, proof, services::Services,
};
use crate::{
    inputs::text::counted,
    model::{
        gate::{GateState, GateStatus},
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt},
    },
    team::OnRemark,
    verifiers::Phase,
};

pub struct Gate<'a> {
    cx: &'a Services,
    run: &'a mut RunState,
    mode: Mode,
    /// How often the work has gone back: in all, and before the checks were last changed by a reload.
    repairs: u32,
    repairs_before_reload: u32,
    reloads: u32,
    remark_turns: u32,
}

impl<'a> Gate<'a> {
    pub fn new(cx: &'a Services, run: &'a mut RunState, mode: Mode) -> Self {
        Self { cx, run, mode, repairs: 0, repairs_before_reload: 0, reloads: 0, remark_turns: 0 }
    }

    fn state(&mut self) -> &mut GateState {
        self.run.gate(self.mode)
    }

    /// Of the last round that has had its review.
    fn round_path(&mut self) -> StepPath {
        StepPath::new("gate").join(self.mode).join("round").join(self.state().rounds)
    }

    pub async fn argue(mut self) -> Flow<()> {
        let mode = self.mode;
        // A person has answered, so the findings that stopped the last segment go back first.
        if !self.state().open().is_empty() {
            let path = self.round_path();
            self.answer_open(&path).await?;
        }
        let mut counts = Vec::new();
        let mut rechecks = 0;
        loop {
            if self.is_cleared() {
                if mode != Mode::Diff {
                    return self.approve().await;
                }
                let doubts = proof::outdated(self.cx, self.run);
                if doubts.is_empty() && self.run.has_passed(&self.cx.job) {
                    return self.approve().await;
                }
                rechecks += 1;
                self.recheck(rechecks, doubts).await?;
                // If that took a change, it gets rounds of its own.
                counts.clear();
                continue;
            }
            let has_rounds = counts.len() < self.cx.job.limits.rounds.get() as usize;
            if !has_rounds && !self.state().record.has_new_remark {
                let open = counted(self.state().open().len().max(1), "blocking finding");
                return Err(Halt::stuck(format!(
                    "{mode} gate not passed in {}: {open} not confirmed as fixed",
                    counted(counts.len(), "round")
                )));
            }
            let path = self.round_path().join("repair");
            let mut facts = self.repair(&path).await?;
            inspect::require_change(self.cx, self.run, mode).await?;
            if mode == Mode::Diff {
                self.run.come_to_review();
                evidence::gather(self.cx, self.run, Phase::BeforeReview).await?;
                Box::pin(examples::run(self.cx, self.run)).await?;
                facts.splice(..0, evidence::facts(self.cx, &self.run.evidence()));
                facts.extend(blind::facts(self.run));
                facts.extend(examples::for_critic(self.run));
            }
            if self.answer_remarks(&path).await? {
                continue;
            }
            // A new wish gets rounds of its own.
            if self.state().record.has_new_remark {
                counts.clear();
            }
            let yields = self.run.takes_remarks(mode);
            self.review(facts, if yields { OnRemark::Yield } else { OnRemark::Hear }).await?;
            counts.push(self.state().open().len());
            if !is_converging(&counts) && !self.is_cleared() {
                let counts: Vec<_> = counts.iter().map(usize::to_string).collect();
                return Err(Halt::stuck(format!(
                    "{mode} gate not converging: blocking findings went {}",
                    counts.join(" → ")
                )));
            }
            if !self.is_cleared() {
                let path = self.round_path();
                self.answer_open(&path).await?;
            }
        }
    }

    /// The critic has passed work whose checks were those of an older spar, or from before a reload.
    /// So may those have been that refuted the findings in `doubts`.
    async fn recheck(&mut self, number: u32, doubts: Vec<Finding>) -> Flow<()> {
        self.state().status = GateStatus::Cleared;
        let path = self.round_path().join("recheck").join(number);
        let open = proof::drop_refuted(self.cx, self.run, &path.join("proof"), doubts).await?;
        if !open.is_empty() {
            let state = self.state();
            state.high += open.len();
            state.status = GateStatus::with_open(open);
            return self.answer_open(&path).await;
        }
        self.repair(&path).await?;
        evidence::gather(self.cx, self.run, Phase::BeforeReview).await
    }

    /// One review with no argument after it. Passes the gate if nothing blocks.
    pub async fn review_once(&mut self, facts: Vec<String>) -> Flow<Vec<Finding>> {
        self.review(facts, OnRemark::Hear).await?;
        if self.is_cleared() {
            self.approve().await?;
        }
        Ok(self.state().open().to_vec())
    }

    async fn approve(&mut self) -> Flow<()> {
        let work = &self.run.work;
        let approved = match self.mode.document().and_then(|document| work.document(document)) {
            Some(text) => self.cx.repo.blob(text).await?,
            None => work.files.tree.to_string(),
        };
        self.state().status = GateStatus::Approved(approved);
        Ok(())
    }

    fn is_cleared(&mut self) -> bool {
        let work = self.run.work.clone();
        self.state().has_cleared(&work)
    }
}
