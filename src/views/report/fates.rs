//! What became of each finding, traced through the mail.

use serde::Serialize;
use spar_mailbox_schemas::{Address, Finding, Message, Mode, ReviewFindings};

use crate::model::{
    mail::{Body, Envelope, Notice},
    outcome::{GateFinding, Outcome},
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
    let mut all = Vec::new();
    // The list that a ruling's index points into.
    let mut sent: &[Finding] = &[];
    for envelope in mail {
        match &envelope.mail.message {
            Body::Message(Message::ReviewFindings(review)) => {
                add_review(&mut all, envelope, review)
            }
            Body::Message(Message::ReviseRequest(request)) => {
                sent = &request.findings;
                for finding in sent {
                    set_fate(&mut all, finding, Fate::Open, None);
                }
            }
            Body::Message(Message::FindingDrop(drop)) => {
                if let Some(finding) = sent.get(drop.finding_index as usize) {
                    set_fate(&mut all, finding, Fate::Dropped, Some(&drop.reason));
                }
            }
            Body::Message(Message::FindingHold(hold)) => {
                if let Some(finding) = sent.get(hold.finding_index as usize) {
                    set_fate(&mut all, finding, Fate::Held, Some(&hold.counter));
                }
            }
            Body::Notice(Notice::Proof { path, result: Proved::Refuted }) => {
                let has_it = |one: &&mut Fated| {
                    one.fate == Fate::Noted
                        && one.finding.proof.as_ref().is_some_and(|proof| proof.path == *path)
                };
                if let Some(one) = all.iter_mut().rev().find(has_it) {
                    one.fate = Fate::Refuted;
                    one.because = Some(format!("its own test, {path}, passes"));
                }
            }
            _ => {}
        }
    }
    if let Some(outcome) = outcome {
        apply_outcome(&mut all, outcome);
    }
    all
}

/// Adds the new findings of `review`. An open one that its author no longer reports is fixed.
fn add_review(
    all: &mut Vec<Fated>,
    Envelope { seq, mail, .. }: &Envelope,
    review: &ReviewFindings,
) {
    let ReviewFindings { mode: gate, round, .. } = *review;
    let is_earlier =
        |one: &&mut Fated| one.by == mail.from && one.gate == gate && one.round < round;
    for one in all.iter_mut().filter(is_earlier) {
        let is_back = review.findings.iter().any(|finding| is_same(&one.finding, finding));
        if matches!(one.fate, Fate::Open | Fate::Held) && !is_back {
            one.fate = Fate::Fixed;
            one.because = Some(format!("not reported again in round {round}"));
        }
    }
    for finding in &review.findings {
        if !all.iter().any(|one| one.gate == gate && is_same(&one.finding, finding)) {
            all.push(Fated {
                seq: *seq,
                gate,
                round,
                by: mail.from.clone(),
                finding: finding.clone(),
                fate: Fate::Noted,
                because: None,
            });
        }
    }
}

/// The outcome has the last word on what still blocks, what a proof shows fixed, and what a panel discarded.
fn apply_outcome(all: &mut [Fated], outcome: &Outcome) {
    for GateFinding { finding, .. } in outcome.findings.iter().filter(|one| one.blocking) {
        if !all.iter().any(|one| one.fate == Fate::Held && is_same(&one.finding, finding)) {
            set_fate(all, finding, Fate::Open, None);
        }
    }
    let is_settled =
        |one: &&GateFinding| !one.blocking && one.finding.is_high() && one.reviewers.is_empty();
    for GateFinding { finding, proof_result, .. } in outcome.findings.iter().filter(is_settled) {
        if let (Some(Proved::Reproduced { .. }), Some(proof)) = (proof_result, &finding.proof) {
            let because = format!("{} failed before the fix, and passes now", proof.path);
            set_fate(all, finding, Fate::Fixed, Some(&because));
        }
    }
    let Some(review) = &outcome.review else { return };
    for one in &review.discarded {
        let because = one.why.to_string().replace('_', " ");
        set_fate(all, &one.reported.finding, Fate::Discarded, Some(&because));
    }
    for one in review.findings.iter().filter(|one| one.finding.is_high()) {
        set_fate(all, &one.finding, Fate::Open, None);
    }
}

fn set_fate(all: &mut [Fated], finding: &Finding, fate: Fate, because: Option<&str>) {
    for one in all.iter_mut().filter(|one| is_same(&one.finding, finding)) {
        one.fate = fate;
        one.because = because.map(Into::into);
    }
}

pub fn is_same(a: &Finding, b: &Finding) -> bool {
    (&a.location, &a.issue) == (&b.location, &b.issue)
}
