//! What a calibration found.

use spar_mailbox_schemas::Confidence;

use super::score::{Calibration, Rates, Trial};
use crate::{
    batch::{scoreboard::view::rate, stats::Mean},
    inputs::text::{counted, headline},
    views::terminal::{Paint, Tone, dollars, rows_of, table},
};

const PAINT: Paint = Paint::Stdout;

/// One review as it ends.
pub fn line(critic: &str, review: &Trial, threshold: Confidence) -> String {
    let (tone, verdict) = match (&review.failure, review.defects.is_empty()) {
        (Some(_), _) => (Tone::Bad, "no review"),
        (None, false) if review.is_caught(threshold) => (Tone::Good, "caught"),
        (None, false) => (Tone::Doubt, "missed"),
        (None, true) if review.is_blocked(threshold) => (Tone::Doubt, "false alarm"),
        (None, true) => (Tone::Good, "passed"),
    };
    let why =
        review.failure.as_ref().map(|why| format!(" · {}", headline(why, 120))).unwrap_or_default();
    let rest = format!("{critic}  {}{why}", headline(&review.case, 70));
    format!(
        "{} {}",
        Paint::Stderr.text(tone, format!("{verdict:<11}")),
        Paint::Stderr.text(Tone::Plain, rest)
    )
}

/// `labels` says where the cases' answers come from.
pub fn report(critics: &[Calibration], labels: &str) -> String {
    let note = format!("In brackets: 95% intervals. {labels}");
    critics.iter().map(critic).collect::<String>() + "\n" + &PAINT.text(Tone::Quiet, note) + "\n"
}

fn critic(one: &Calibration) -> String {
    let plain = |text: String| PAINT.text(Tone::Plain, text);
    let cost = one.cost_usd.map_or("none reported".into(), |Mean { mean, low, high }| {
        let interval =
            low.zip(high).map(|(low, high)| format!(" ({}–{})", dollars(low), dollars(high)));
        format!("{}{} for a review", dollars(mean), interval.unwrap_or_default())
    });
    let names = |names: &[String]| {
        let counted = names.chunk_by(String::eq).map(|same| match same.len() {
            1 => same[0].clone(),
            times => format!("{} ×{times}", same[0]),
        });
        (!names.is_empty()).then(|| plain(headline(&counted.collect::<Vec<_>>().join(", "), 300)))
    };
    let failed = (one.failed > 0).then(|| {
        PAINT.text(Tone::Bad, format!("{} that did not finish", counted(one.failed, "review")))
    });
    let rows = [
        (
            "caught",
            one.rates
                .caught
                .map(|_| format!("{} of the defects, at the right place", rate(one.rates.caught))),
        ),
        ("blocked", one.blocked.map(|_| format!("{} of them, for any reason", rate(one.blocked)))),
        (
            "alarms",
            one.rates
                .false_alarms
                .map(|_| format!("{} of the clean changes", rate(one.rates.false_alarms))),
        ),
        (
            "proofs",
            Some(one.proofs_reproduced.map_or("none run".into(), |_| {
                format!("{} reproduced", rate(one.proofs_reproduced))
            })),
        ),
        ("cost", Some(cost)),
        ("missed", names(&one.missed)),
        ("alarm on", names(&one.falsely_blocked)),
        ("left out", failed),
    ];
    let mut text = format!("\n{}\n\n", PAINT.text(Tone::Strong, &one.critic));
    for (label, line) in rows {
        text.extend(rows_of(PAINT, label, line.as_slice()).map(|row| row + "\n"));
    }
    let row = |&Rates { threshold, caught, false_alarms }: &Rates| {
        let (tone, mark) = if threshold == one.rates.threshold {
            (Tone::Strong, " (yours)")
        } else {
            (Tone::Plain, "")
        };
        [format!("{threshold}{mark}"), rate(caught), rate(false_alarms)]
            .map(|cell| PAINT.text(tone, cell))
    };
    let thresholds = table(
        PAINT,
        ["CONFIDENCE", "CAUGHT", "FALSE ALARMS"],
        one.thresholds.iter().map(row).collect(),
    );
    text + "\n  " + &thresholds.join("  ")
}
