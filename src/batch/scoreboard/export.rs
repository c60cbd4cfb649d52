//! The scoreboard for other programs.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{PairScore, Score, Scoreboard, view::verdict};
use crate::{
    batch::stats::Rate,
    error::{Context, Result},
    model::outcome::State,
    views::terminal::plain,
};

/// A row for each pair.
pub fn csv(board: &Scoreboard) -> Result<String> {
    let rows: Vec<_> = board.pairs().iter().map(fields).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    if let Some(first) = rows.first() {
        writer.write_record(first.iter().map(|(name, _)| name)).cannot("write CSV")?;
    }
    for row in &rows {
        writer.write_record(row.iter().map(|(_, value)| value)).cannot("write CSV")?;
    }
    String::from_utf8(writer.into_inner().cannot("write CSV")?).cannot("write CSV")
}

fn fields(pair: &PairScore) -> Vec<(String, String)> {
    let number = |name: &str, value: Option<f64>| {
        (name.to_owned(), value.map(|value| value.to_string()).unwrap_or_default())
    };
    let rate = |(name, rate): (&str, Option<Rate>)| {
        let part =
            |ending, read: fn(Rate) -> f64| number(&format!("{name}{ending}"), rate.map(read));
        [
            part("", |r| r.count as f64),
            part("_of", |r| r.of as f64),
            part("_rate", |r| r.rate),
            part("_low", |r| r.low),
            part("_high", |r| r.high),
        ]
    };
    let counts = [
        ("runs", pair.runs),
        ("unfinished", pair.unfinished),
        ("stuck", pair.stuck),
        ("errors", pair.errors),
    ];
    let rates = [
        ("success", pair.success),
        ("verified", pair.verified),
        ("false_successes", pair.false_successes),
        ("review_fixed", pair.review_fixed),
        ("review_broke", pair.review_broke),
    ];
    let means = [
        ("mean_rounds", pair.rounds),
        ("mean_seconds", pair.seconds),
        ("mean_cost_usd", pair.cost_usd),
    ];
    let mut fields = vec![("pair".into(), inert(&pair.pair))];
    fields.extend(counts.map(|(name, count)| number(name, Some(count as f64))));
    fields.extend(rates.into_iter().flat_map(rate));
    fields.extend(means.map(|(name, mean)| number(name, mean.map(|one| one.mean))));
    fields.push(number("total_cost_usd", pair.total_cost_usd));
    fields.push(("cost_complete".into(), pair.cost_complete.to_string()));
    fields
}

/// Text that no spreadsheet takes for a formula, even one that splits cells at semicolons.
fn inert(text: &str) -> String {
    let guard = |part: &str| {
        if part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            format!("'{part}")
        } else {
            part.into()
        }
    };
    plain(text).replace(['\t', '\n'], " ").split(';').map(guard).collect::<Vec<_>>().join(";")
}

/// A suite for each pair, and a case for each run.
pub fn junit(board: &Scoreboard) -> Result<String> {
    let scores: Vec<_> = board.scores().collect();
    let mut report = Report::new("spar");
    for runs in scores.chunk_by(|a, b| a.pair == b.pair) {
        let mut suite = TestSuite::new(runs[0].pair.as_str());
        suite.add_test_cases(runs.iter().copied().map(case));
        report.add_test_suite(suite);
    }
    report.to_string().cannot("write JUnit XML")
}

fn case(score: &Score) -> TestCase {
    let mut status = match score.result {
        _ if score.is_good() => TestCaseStatus::success(),
        State::Success | State::Stuck => TestCaseStatus::non_success(NonSuccessKind::Failure),
        State::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::skipped(),
    };
    status.set_type(verdict(score).1).set_message(score.reason.as_deref().unwrap_or_default());
    let mut case = TestCase::new(format!("{} #{}", score.ticket, score.trial), status);
    case.set_classname(score.pair.as_str())
        .set_time(Duration::try_from_secs_f64(score.seconds).unwrap_or_default());
    case.set_system_out(format!(
        "run {}, branch {}",
        score.run,
        score.branch.as_deref().unwrap_or("none")
    ));
    case
}
