//! A batch's outcomes, added up for each pair.

mod export;
pub mod format;
mod page;
pub mod view;

use std::collections::BTreeMap;

use serde::Serialize;

use super::stats::{Mean, Rate, round};
use crate::{
    inputs::text::headline,
    model::{
        git::{CommitId, TreeId},
        outcome::{BatchOutcome, State},
        stop::StopReason,
    },
};

/// The runs by pair, ticket and trial. It keeps little of each, so that memory stays flat.
#[derive(Default)]
pub struct Scoreboard(BTreeMap<(String, String, u32), Score>);

#[derive(Serialize)]
pub struct Score {
    pub ticket: String,
    pub pair: String,
    pub trial: u32,
    pub run: String,
    pub result: State,
    pub reason: Option<String>,
    pub branch: Option<String>,
    pub pull_request: Option<String>,
    pub verified: Option<bool>,
    pub first_verified: Option<bool>,
    pub rounds: u32,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
    pub cost_complete: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// The base's commit and the work's tree.
    #[serde(skip)]
    pub change: Option<(CommitId, TreeId)>,
}

/// Interrupted runs count only under `unfinished` and `total_cost_usd`.
#[derive(Debug, Serialize)]
pub struct PairScore {
    pub pair: String,
    pub runs: usize,
    pub unfinished: usize,
    pub stuck: usize,
    pub errors: usize,
    pub success: Option<Rate>,
    /// Of the runs that have a hidden check, those whose work passes it, approved or not.
    pub verified: Option<Rate>,
    /// Of the approved runs that have one, those whose work fails it.
    pub false_successes: Option<Rate>,
    /// Of the runs whose work failed it before review, those where it now passes.
    pub review_fixed: Option<Rate>,
    /// Of the runs whose work passed it before review, those where it now fails.
    pub review_broke: Option<Rate>,
    pub rounds: Option<Mean>,
    pub seconds: Option<Mean>,
    pub cost_usd: Option<Mean>,
    pub total_cost_usd: Option<f64>,
    pub cost_complete: bool,
}

impl Score {
    pub fn has_ended(&self) -> bool {
        self.result.is_final() || self.result == State::Error
    }

    pub fn is_good(&self) -> bool {
        self.result == State::Success && self.verified != Some(false)
    }

    pub fn is_false_success(&self) -> bool {
        self.result == State::Success && self.verified == Some(false)
    }
}

impl From<&BatchOutcome> for Score {
    fn from(
        BatchOutcome { outcome, pair, trial, verified, first_verified, verify_failure }: &BatchOutcome,
    ) -> Self {
        Self {
            ticket: outcome.ticket.clone(),
            pair: pair.clone(),
            trial: *trial,
            run: outcome.run.clone(),
            result: outcome.result,
            reason: outcome
                .reason
                .as_ref()
                .map(StopReason::to_string)
                .or(verify_failure.clone())
                .map(|reason| headline(&reason, 300)),
            branch: outcome.branch.clone(),
            pull_request: outcome.pull_request.clone(),
            verified: *verified,
            first_verified: *first_verified,
            rounds: outcome.gates.iter().map(|gate| gate.rounds).fold(0, u32::saturating_add),
            seconds: outcome.seconds,
            cost_usd: outcome.usage.total.cost_usd,
            cost_complete: outcome.usage.total.cost_complete || outcome.usage.total.turns == 0,
            skipped: outcome.skipped,
            change: outcome.tree.clone().map(|tree| (outcome.base.clone(), tree)),
        }
    }
}

impl Scoreboard {
    /// A run counts once. Of two outcomes for it, the later stands, unless it got less far.
    pub fn add(&mut self, score: Score) {
        let progress = |score: &Score| (score.result.is_final(), score.result == State::Error);
        let key = (score.pair.clone(), score.ticket.clone(), score.trial);
        if self.0.get(&key).is_none_or(|known| progress(known) <= progress(&score)) {
            self.0.insert(key, score);
        }
    }

    pub fn has(&self, outcome: &BatchOutcome) -> bool {
        self.0.contains_key(&(outcome.pair.clone(), outcome.outcome.ticket.clone(), outcome.trial))
    }

    pub fn scores(&self) -> impl Iterator<Item = &Score> + Clone {
        self.0.values()
    }

    pub fn pairs(&self) -> Vec<PairScore> {
        let all: Vec<_> = self.scores().collect();
        all.chunk_by(|a, b| a.pair == b.pair).map(pair_score).collect()
    }
}

fn pair_score(all: &[&Score]) -> PairScore {
    let runs = || all.iter().filter(|run| run.has_ended());
    let ended = |state| runs().filter(move |run| run.result == state);
    let changed_from = |first| {
        let began = runs().filter(move |run| run.first_verified == Some(first));
        Rate::of(began.filter_map(move |run| Some(run.verified? != first)))
    };
    PairScore {
        pair: all[0].pair.clone(),
        runs: runs().count(),
        unfinished: all.len() - runs().count(),
        stuck: ended(State::Stuck).count(),
        errors: ended(State::Error).count(),
        success: Rate::of(runs().map(|run| run.result == State::Success)),
        verified: Rate::of(runs().filter_map(|run| run.verified)),
        false_successes: Rate::of(ended(State::Success).filter_map(|run| Some(!run.verified?))),
        review_fixed: changed_from(false),
        review_broke: changed_from(true),
        rounds: Mean::of(runs().map(|run| run.rounds.into())),
        seconds: Mean::of(runs().map(|run| run.seconds)),
        cost_usd: Mean::of(runs().filter_map(|run| run.cost_usd)),
        total_cost_usd: all
            .iter()
            .filter_map(|run| run.cost_usd)
            .reduce(|sum, cost| sum + cost)
            .map(round),
        cost_complete: all.iter().all(|run| run.cost_complete),
    }
}
