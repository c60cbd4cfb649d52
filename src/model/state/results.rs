//! What a run has to show so far: its evidence and its findings.

use std::collections::BTreeSet;

use spar_mailbox_schemas::{Finding, Mode};

use super::{AtReview, ProofStatus, Reproduced, RunState};
use crate::model::{
    blind::{BlindResult, BlindStatus, BlindTest},
    evidence::Evidence,
    outcome::GateFinding,
    review::Proved,
};

impl RunState {
    /// What is known of the work as it is.
    pub fn evidence(&self) -> Evidence {
        let is_current = self
            .last_check
            .as_ref()
            .is_some_and(|last| last.judgement.tree == self.work.files.tree);
        let of_tasks = self.graph.tasks.iter().flat_map(|state| &state.flaky);
        let flaky: BTreeSet<_> = self.evidence.flaky.iter().chain(of_tasks).cloned().collect();
        let blind =
            self.blind.as_ref().map(|all| all.iter().map(|one| self.blind_result(one)).collect());
        let of_tasks = self
            .graph
            .tasks
            .iter()
            .filter_map(|task| task.tests_failed_first(self.test_results()))
            .max();
        let evidence = if is_current { self.evidence.clone() } else { Evidence::default() };
        // A landing may merge the reviewed change with a newer base, and need no other review.
        let is_reviewed = self.at_review.tree == self.work.files.tree
            || (self.landing.is_some() && self.approved(Mode::Diff).is_some());
        let AtReview { examples, requirements, misquoted, .. } =
            if is_reviewed { self.at_review.clone() } else { AtReview::default() };
        Evidence {
            examples,
            requirements,
            misquoted,
            flaky: flaky.into_iter().collect(),
            leftovers: self.evidence.leftovers.clone(),
            blind,
            tests_failed_first: evidence.tests_failed_first.or(of_tasks),
            ..evidence
        }
    }

    fn blind_result(&self, BlindTest { requirement, file, status }: &BlindTest) -> BlindResult {
        let status = match (status, self.proofs.iter().find(|proof| proof.is_at(&file.path))) {
            (BlindStatus::Passed | BlindStatus::Failed, None) => BlindStatus::Dropped,
            (BlindStatus::Passed | BlindStatus::Failed, Some(proof)) => match proof.status {
                ProofStatus::NeverFailed => BlindStatus::Passed,
                ProofStatus::Fails => BlindStatus::Failed,
                ProofStatus::Holds => BlindStatus::Fixed,
            },
            (other, _) => other.clone(),
        };
        BlindResult { requirement: requirement.clone(), path: file.path.clone(), status }
    }

    /// Every finding that the user should hear of.
    pub fn findings(&self) -> Vec<GateFinding> {
        let listed = |gate, finding: &Finding, blocking, proof_result| GateFinding {
            gate,
            blocking,
            reviewers: Vec::new(),
            proof_result,
            finding: finding.clone(),
        };
        let mut all = Vec::new();
        for state in &self.gates {
            let gate = state.mode;
            let record = &state.record;
            let unproved = state.open().iter().filter(|open| self.reproduced(open).is_none());
            all.extend(unproved.map(|finding| listed(gate, finding, true, None)));
            all.extend(record.notes.iter().map(|finding| listed(gate, finding, false, None)));
            let refuted = |finding| listed(gate, finding, false, Some(Proved::Refuted));
            all.extend(record.refuted.iter().map(refuted));
        }
        let is_fixed = self.approved(Mode::Diff).is_some();
        let reproduced =
            self.proofs.iter().filter(|proof| proof.status != ProofStatus::NeverFailed);
        all.extend(reproduced.map(|Reproduced { finding, output, tests, .. }| {
            listed(
                Mode::Diff,
                finding,
                !is_fixed,
                Some(Proved::Reproduced {
                    is_regression: false,
                    output: output.clone(),
                    tests: tests.clone(),
                }),
            )
        }));
        let panel = self.panel.remaining.iter().filter(|left| {
            !matches!(left.proof_result, Some(Proved::Reproduced { .. })) || !left.finding.is_high()
        });
        let waiting = self.panel.waiting.iter().map(|one| (one, true));
        all.extend(waiting.chain(panel.map(|one| (one, false))).map(|(one, blocking)| {
            GateFinding {
                reviewers: one.reviewers.clone(),
                ..listed(Mode::Diff, &one.finding, blocking, one.proof_result.clone())
            }
        }));
        all
    }
}
