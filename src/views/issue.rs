//! What a daemon writes on a forge.

use super::markdown::{code_block, escape};
use crate::{
    inputs::text::headline,
    model::{
        followed::{Feedback, Followed, Source},
        forge::MARK,
        outcome::{Outcome, State},
    },
};

const MAX_QUESTION: usize = 3000;
const MAX_ANSWER: usize = 1500;

/// How the comment that is known by `name` begins.
pub fn mark(name: &str) -> String {
    format!("{MARK}{name} -->")
}

/// What spar waits for. `detail` is a question, or why no run can start.
pub fn waiting(issue: &Followed, detail: Option<&str>) -> String {
    let detail = detail.map(|text| code_block(&text[..text.floor_char_boundary(MAX_QUESTION)]));
    let words = format!("**spar** {}.", escape(&issue.waiting));
    Vec::from_iter([words].into_iter().chain(detail)).join("\n\n")
}

/// The comment that shows the state.
pub fn state(issue: &Followed, run: Option<&str>, detail: Option<&str>) -> String {
    let mut blocks = vec![waiting(issue, detail)];
    if issue.pull.is_some() && !issue.is_over && !issue.is_withdrawn {
        blocks.push(
            "To ask for changes, review the pull request, or begin a comment with `@spar`.".into(),
        );
    }
    let facts = [
        issue.pull.map(|number| format!("Pull request #{number}")),
        run.map(|run| format!("Run `{run}`")),
    ];
    blocks.extend(facts.into_iter().flatten().reduce(|pull, run| format!("{pull} · {run}")));
    format!("{}\n{}\n", mark("state"), blocks.join("\n\n"))
}

/// How a round has ended. `commit` is the new head, if there is one.
pub fn result(outcome: &Outcome, commit: Option<&str>) -> String {
    match (outcome.result, commit) {
        (State::Success, Some(commit)) => {
            format!("Pushed {commit}, which passed the checks and the review.")
        }
        (State::Success, None) => "Nothing was changed.".into(),
        _ => {
            let reason = outcome.reason.as_ref().map(ToString::to_string).unwrap_or_default();
            format!("This needs a person: {}", escape(&headline(&reason, MAX_ANSWER)))
        }
    }
}

/// For a thread.
pub fn reply(answer: &str, result: &str) -> String {
    format!("{}\n\n{result}", escape(&headline(answer, MAX_ANSWER))).trim_start().into()
}

/// For all that has no thread of its own.
pub fn replies(points: &[(&Feedback, &str)], result: &str) -> String {
    let point = |(feedback, answer): &(&Feedback, &str)| {
        let about = match &feedback.source {
            Source::Ci(name) => format!("The check {name} failed."),
            _ => headline(&feedback.text, 200),
        };
        format!("> {}\n\n{}\n\n", escape(&about), escape(&headline(answer, MAX_ANSWER)))
    };
    points.iter().map(point).collect::<String>() + result
}
