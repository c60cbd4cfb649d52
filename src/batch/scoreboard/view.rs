//! How the pairs of a batch compare, in words and as a table.

use std::time::Duration;

use super::{PairScore, Score, Scoreboard};
use crate::{
    batch::stats::{Mean, Rate},
    inputs::text::headline,
    model::outcome::State,
    views::terminal::{Paint, Tone, dollars, span, table},
};

/// Such as `9/10 90% (60–98)`.
pub fn rate(rate: Option<Rate>) -> String {
    rate.map_or("-".into(), |Rate { count, of, rate, low, high }| {
        format!("{count}/{of} {:.0}% ({:.0}–{:.0})", 100.0 * rate, 100.0 * low, 100.0 * high)
    })
}

fn fraction(rate: Option<Rate>) -> String {
    rate.map_or("-".into(), |rate| format!("{}/{}", rate.count, rate.of))
}

pub(super) fn time(seconds: f64) -> String {
    span(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

const COLUMNS: [&str; 10] =
    ["PAIR", "SUCCESS", "VERIFIED", "FALSE", "FIXED", "BROKE", "ROUNDS", "TIME", "COST", "TOTAL"];

pub(super) fn cells(pair: &PairScore) -> [String; 10] {
    let mean = |mean: Option<Mean>, show: &dyn Fn(f64) -> String| {
        mean.map_or("-".into(), |one| show(one.mean))
    };
    let cost = |amount| format!("{}{}", if pair.cost_complete { "" } else { "≥" }, dollars(amount));
    [
        headline(&pair.pair, 40),
        rate(pair.success),
        rate(pair.verified),
        fraction(pair.false_successes),
        fraction(pair.review_fixed),
        fraction(pair.review_broke),
        mean(pair.rounds, &|rounds| format!("{rounds:.1}")),
        mean(pair.seconds, &time),
        mean(pair.cost_usd, &cost),
        pair.total_cost_usd.map_or("-".into(), cost),
    ]
}

pub(super) fn comparison(board: &Scoreboard, paint: Paint) -> String {
    let pairs = board.pairs();
    let row = |pair: &PairScore| {
        let mut tones = [Tone::Plain; 10];
        tones[0] = Tone::Strong;
        tones[3] = if pair.false_successes.is_some_and(|rate| rate.count > 0) {
            Tone::Bad
        } else {
            Tone::Plain
        };
        let cells = cells(pair);
        std::array::from_fn(|at| paint.text(tones[at], &cells[at]))
    };
    let mut notes =
        vec!["In brackets: 95% intervals. Rounds, time and cost are means for one run.".to_owned()];
    if pairs.iter().any(|pair| pair.verified.is_some()) {
        notes.push(
            "FALSE: approved, but fails verify. FIXED, BROKE: review made verify pass, or fail."
                .into(),
        );
    }
    match pairs.iter().map(|pair| pair.unfinished).sum() {
        0 => {}
        count => notes.push(format!("Interrupted runs are left out: {count}.")),
    }
    table(paint, COLUMNS, pairs.iter().map(row).collect()).concat()
        + &paint.text(Tone::Quiet, notes.join("\n"))
        + "\n"
}

/// A run's result in a word or two.
pub(super) fn verdict(score: &Score) -> (Tone, String) {
    match (score.result, score.verified) {
        _ if score.skipped => (Tone::Doubt, "skipped".into()),
        (State::Success, Some(false)) => (Tone::Bad, "false success".into()),
        (State::Success, Some(true)) => (Tone::Good, "verified".into()),
        (result, _) => (result.into(), result.to_string()),
    }
}

/// One run on one line. With `is_matrix`, it names the pair and the trial.
pub fn line(score: &Score, is_matrix: bool, paint: Paint) -> String {
    let (tone, verdict) = verdict(score);
    let which = is_matrix.then(|| format!("{} #{}", headline(&score.pair, 40), score.trial));
    let cost = score.cost_usd.map(dollars);
    let why = score.reason.as_ref().map(|reason| headline(reason, 120));
    let details = [
        which,
        Some(time(score.seconds)),
        cost,
        score.pull_request.clone().or(score.branch.clone()),
        why,
    ];
    format!(
        "{} {}  {}",
        paint.text(tone, format!("{verdict:<13}")),
        paint.text(Tone::Strong, headline(&score.ticket, 60)),
        paint.text(Tone::Plain, details.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
    )
}
