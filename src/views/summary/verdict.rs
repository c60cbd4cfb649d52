//! How a run has ended and what that rests on, in one line.

use crate::{
    inputs::text::{counted, headline},
    model::{
        outcome::{Outcome, State},
        results::Counts,
        stop::StopReason,
    },
    views::attention::needs_a_look,
};

/// The ticket, and what has become of it.
pub(super) fn verdict(outcome: &Outcome) -> String {
    let verdict = match (outcome.result, &outcome.branch, &outcome.landed) {
        (State::Success, _, Some(landed)) => {
            format!("has landed on {}, as {}", landed.branch, landed.commit.short())
        }
        (State::Success, Some(branch), _) if ran_tests(outcome) => {
            format!("is ready on {branch}: {}", grounds(outcome))
        }
        (State::Success, Some(branch), _) => {
            format!("passed review on {branch}: {}", grounds(outcome))
        }
        (State::Success, ..) if outcome.dry_run => "went through a dry run".into(),
        (State::Success, ..) => "passed, and has no branch".into(),
        (State::Stuck, ..) => "is stuck".into(),
        (State::Error, ..) if outcome.refused => "was refused".into(),
        (State::Error, ..) => "ended in an error".into(),
        _ if outcome.paused().is_some() => "is paused".into(),
        _ => "was interrupted".into(),
    };
    format!("{} {verdict}", outcome.ticket)
}

fn ran_tests(Outcome { evidence, .. }: &Outcome) -> bool {
    evidence.checks.iter().any(|check| check.name.runs_tests())
        && evidence.tests.is_none_or(|counts| counts.passed > 0)
}

/// What a success rests on, and how many things need a look.
pub fn grounds(outcome: &Outcome) -> String {
    let tests = tests_in_words(outcome);
    match needs_a_look(outcome).len() {
        0 => format!("{tests}; nothing was flagged"),
        1 => format!("{tests}; 1 thing needs a look"),
        count => format!("{tests}; {count} things need a look"),
    }
}

/// Of work that has passed.
pub fn tests_in_words(outcome: &Outcome) -> String {
    match outcome.evidence.tests {
        // The first release kept no evidence.
        _ if outcome.evidence.checks.is_empty() && !outcome.checks.is_empty() => {
            "its checks pass".into()
        }
        _ if !ran_tests(outcome) => "no test was run".into(),
        None => "the test command passes, with no results per test".into(),
        Some(Counts { passed, failed, .. }) => {
            let old = if failed > 0 { format!(" and {failed} still fail") } else { String::new() };
            format!("{} pass{}{old}", counted(passed, "test"), if passed == 1 { "es" } else { "" })
        }
    }
}

/// For a notice.
pub fn in_a_line(outcome: &Outcome) -> String {
    let reason = outcome.reason.as_ref().map(StopReason::to_string).unwrap_or_default();
    let why = match (&outcome.review, &outcome.question, outcome.paused()) {
        (Some(review), ..) => return format!("{}: {}", outcome.ticket, review.verdict),
        (_, Some(question), _) => question.clone(),
        (.., Some(document)) => format!("its {document} is ready to read"),
        _ => reason.lines().next().unwrap_or_default().into(),
    };
    let line =
        if why.is_empty() { verdict(outcome) } else { format!("{}: {why}", verdict(outcome)) };
    crate::views::terminal::plain(&headline(&line, 300))
}
