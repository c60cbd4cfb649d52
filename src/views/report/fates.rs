//! What became of each finding, traced through the mail.

use serde::Serialize;
use spar_mailbox_schemas::{Address, Finding, Message, Mode};

use crate::model::{
    mail::{Body, Envelope, Notice},
    outcome::Outcome,
    review::Proved,
};

#[derive(Serialize)]
pub struct Fated {
    /// The message that first reported it.
    pub seq: i64,
    pub gate: Mode,
    pub round: u32,
    pub by: Address,
    #[serde(flatten)]
    pub finding: Finding,
    pub fate: Fate,
    /// The words that decided it.
    pub because: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It never blocked.
    Noted,
    Open,
    /// The work was revised, and whoever found it did not report it again.
    Fixed,
    Dropped,
    Held,
    Refuted,
    Discarded,
}

spar_mailbox_schemas::display_as_json!(Fate);

pub fn trace(mail: &[Envelope], outcome: Option<&Outcome>) -> Vec<Fated> {
    let mut all: Vec<Fated> = Vec::new();
    // The list that a ruling's index points into.
    let mut sent: &[Finding] = &[];
    let set_fate =
        |all: &mut [Fated], finding: Option<&Finding>, fate, because: Option<&String>| {
            for one in all
                .iter_mut()
                .filter(|one| finding.is_some_and(|finding| is_same(&one.finding, finding)))
            {
                (one.fate, one.because) = (fate, because.cloned());
            }
        };
    for Envelope { seq, mail, .. } in mail {
        match &mail.message {
            Body::Message(Message::ReviewFindings(review)) => {
                for one in all.iter_mut().filter(|one| {
                    one.by == mail.from && one.gate == review.mode && one.round < review.round
                }) {
                    let is_back =
                        review.findings.iter().any(|finding| is_same(&one.finding, finding));
                    if matches!(one.fate, Fate::Open | Fate::Held) && !is_back {
                        (one.fate, one.because) = (
                            Fate::Fixed,
                            Some(format!("not reported again in round {}", review.round)),
                        );
                    }
                }
                for finding in &review.findings {
                    if !all
                        .iter()
                        .any(|one| one.gate == review.mode && is_same(&one.finding, finding))
                    {
                        let (gate, round, by) = (review.mode, review.round, mail.from.clone());
                        all.push(Fated {
                            seq: *seq,
                            gate,
                            round,
                            by,
                            finding: finding.clone(),
                            fate: Fate::Noted,
                            because: None,
                        });
                    }
                }
            }
            Body::Message(Message::ReviseRequest(request)) => {
                sent = &request.findings;
                sent.iter().for_each(|finding| set_fate(&mut all, Some(finding), Fate::Open, None));
            }
            Body::Message(Message::FindingDrop(drop)) => set_fate(
                &mut all,
                sent.get(drop.finding_index as usize),
                Fate::Dropped,
                Some(&drop.reason),
            ),
            Body::Message(Message::FindingHold(hold)) => set_fate(
                &mut all,
                sent.get(hold.finding_index as usize),
                Fate::Held,
                Some(&hold.counter),
            ),
            Body::Notice(Notice::Proof { path, result: Proved::Refuted }) => {
                let has_it = |one: &&mut Fated| {
                    one.fate == Fate::Noted
                        && one.finding.proof.as_ref().is_some_and(|proof| proof.path == *path)
                };
                if let Some(one) = all.iter_mut().rev().find(has_it) {
                    (one.fate, one.because) =
                        (Fate::Refuted, Some(format!("its own test, {path}, passes")));
                }
            }
            _ => {}
        }
    }
    let Some(outcome) = outcome else { return all };
    for remark in outcome.findings.iter().filter(|remark| remark.blocking) {
        let was_held =
            all.iter().any(|one| one.fate == Fate::Held && is_same(&one.finding, &remark.finding));
        set_fate(&mut all, Some(&remark.finding).filter(|_| !was_held), Fate::Open, None);
    }
    for remark in outcome.findings.iter().filter(|remark| {
        !remark.blocking && remark.finding.is_high() && remark.reviewers.is_empty()
    }) {
        if let (Some(Proved::Reproduced { .. }), Some(proof)) =
            (&remark.proof_result, &remark.finding.proof)
        {
            set_fate(
                &mut all,
                Some(&remark.finding),
                Fate::Fixed,
                Some(&format!("{} failed before the fix, and passes now", proof.path)),
            );
        }
    }
    if let Some(review) = &outcome.review {
        for one in &review.discarded {
            set_fate(
                &mut all,
                Some(&one.reported.finding),
                Fate::Discarded,
                Some(&one.why.to_string().replace('_', " ")),
            );
        }
        review
            .findings
            .iter()
            .filter(|one| one.finding.is_high())
            .for_each(|one| set_fate(&mut all, Some(&one.finding), Fate::Open, None));
    }
    all
}

pub fn is_same(a: &Finding, b: &Finding) -> bool {
    (&a.location, &a.issue) == (&b.location, &b.issue)
}
