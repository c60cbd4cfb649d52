//! The scoreboard as a page, with a plot of each pair's rate against its cost.

use std::collections::BTreeMap;

use minijinja::{context, value::Serde};
use serde_json::{Value, json};

use super::{
    PairScore, Scoreboard,
    view::{cells, time, verdict},
};
use crate::{
    error::Result,
    views::{page, terminal::dollars},
};

const TICKS: u32 = 5;

pub fn html(board: &Scoreboard) -> Result<String> {
    let pairs = board.pairs();
    let mut tickets: BTreeMap<&str, Vec<Vec<Value>>> = BTreeMap::new();
    for score in board.scores() {
        let (tone, verdict) = verdict(score);
        let note = [
            Some(format!("Trial {}, run {}", score.trial, score.run)),
            score.branch.clone(),
            score.reason.clone(),
        ];
        let column = pairs.iter().position(|pair| pair.pair == score.pair).unwrap_or_default();
        tickets.entry(&score.ticket).or_insert_with(|| vec![Vec::new(); pairs.len()])[column].push(
            json!({
                "verdict": verdict,
                "tone": format!("{tone:?}").to_lowercase(),
                "note": note.into_iter().flatten().collect::<Vec<_>>().join("\n"),
            }),
        );
    }
    let values = context! {
        rows => Serde(pairs.iter().map(cells).collect::<Vec<_>>()),
        runs => board.scores().count(),
        false_successes => board.scores().filter(|score| score.is_false_success()).count(),
        tickets => Serde(tickets.into_iter().collect::<Vec<_>>()),
        plot => Serde(plot(&pairs)),
    };
    page::render(include_str!("page.html"), include_str!("page.css"), values)
}

/// Places are in percent of the plot. With no hidden checks it shows success, and with no costs, time.
fn plot(pairs: &[PairScore]) -> Value {
    let is_verified = pairs.iter().any(|pair| pair.verified.is_some());
    let is_priced = pairs.iter().any(|pair| pair.cost_usd.is_some());
    let place = |pair: &PairScore| {
        let spent = if is_priced { pair.cost_usd } else { pair.seconds };
        spent.map(|spent| spent.mean).zip(if is_verified { pair.verified } else { pair.success })
    };
    let most = pairs.iter().filter_map(place).map(|(spent, _)| spent).fold(0.004, f64::max);
    let step = round_up(most * 1.15 / f64::from(TICKS));
    let point = |(number, pair): (usize, &PairScore)| {
        let (spent, rate) = place(pair)?;
        let [y, top, bottom] =
            [rate.rate, rate.high, rate.low].map(|rate| format!("{:.1}", 100.0 * (1.0 - rate)));
        let x = (100.0 * spent / (step * f64::from(TICKS))).round();
        Some(
            json!({"number": number, "x": x, "y": y, "top": top, "bottom": bottom, "is_floor": is_priced && !pair.cost_complete}),
        )
    };
    let label = |tick| {
        if is_priced { dollars(step * f64::from(tick)) } else { time(step * f64::from(tick)) }
    };
    json!({
        "rate": if is_verified { "Verified rate" } else { "Success rate" },
        "spent": if is_priced { "cost" } else { "time" },
        "ticks": (0..=TICKS).map(label).collect::<Vec<_>>(),
        "points": pairs.iter().enumerate().filter_map(point).collect::<Vec<_>>(),
        "unplotted": pairs.iter().filter(|pair| place(pair).is_none()).map(|pair| &pair.pair).collect::<Vec<_>>(),
    })
}

/// The next 1, 2 or 5 times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|digit| digit * power >= value).unwrap_or(10.0)
}
