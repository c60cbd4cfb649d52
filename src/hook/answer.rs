//! Whether the agent goes back, and what it and the user are told.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spar_actors::{prompts::fenced, secrets::redact};

use crate::{
    digest::digest,
    error::Error,
    inputs::text::headline,
    macros::regex,
    model::{
        evidence::{Status, listed},
        git::TreeId,
        outcome::{Outcome, State},
        stop::StopReason,
    },
    verifiers::{Fact, Weight},
    views::{summary::tests_in_words, terminal::plain},
};

const MAX_IN_A_ROW: u32 = 3;
/// In bytes, of what the checks printed, and of any one line about them.
const MAX_OUTPUT: usize = 1200;
const MAX_LINE: usize = 400;

const OPENING: &str = "spar has checked this chat's changes in a clean clone, which has no ignored files. They are not done.";
const CLOSING: &str =
    "If the user asked for this, or you cannot fix it, leave it and tell them so.";

/// What the hook prints. With neither field, the agent stops and no one is told anything.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    #[serde(flatten)]
    block: Option<Block>,
    #[serde(rename = "systemMessage", skip_serializing_if = "Option::is_none")]
    for_user: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "decision", rename = "block")]
struct Block {
    reason: String,
}

impl Answer {
    pub fn tell(text: String) -> Self {
        Self { block: None, for_user: Some(redact(plain(&text))) }
    }

    /// Lets the agent stop, and says why its work was not checked.
    pub fn unknown(error: &Error) -> Self {
        Self::tell(cannot_tell(error))
    }
}

/// What one check of the chat's changes found.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    problems: Vec<Problem>,
    /// For an agent that goes back.
    command: String,
    /// That the checks pass, or why that is not known.
    verdict: Option<String>,
    notes: Vec<String>,
}

/// Something that the chat is shown to have caused.
#[derive(Clone, Serialize, Deserialize)]
struct Problem {
    text: String,
    items: Vec<String>,
    /// For the agent alone.
    detail: String,
    /// The user may have asked for it, so it goes back in only one turn.
    is_objection: bool,
}

impl Report {
    pub fn of(outcome: &Outcome) -> Self {
        let evidence = &outcome.evidence;
        let failed = evidence.checks.iter().filter(|check| check.status == Status::Failed);
        let mut commands: Vec<_> = failed.map(|check| &check.command).collect();
        let mut problems = Vec::new();
        if let Some(StopReason::ChecksFailed(text)) = &outcome.reason {
            let (summary, output) = text.split_once('\n').unwrap_or((text, ""));
            let output = regex!(r"\n\nThe tests that fail, and did not.*").replace_all(output, "");
            let output =
                &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT))..];
            problems.push(Problem {
                text: if evidence.failed.is_empty() {
                    summary.into()
                } else {
                    format!("{summary}, and these tests fail")
                },
                items: evidence.failed.clone(),
                detail: fenced(output),
                is_objection: false,
            });
        } else {
            commands = evidence.checks.iter().map(|check| &check.command).collect();
        }
        let (notes, others): (Vec<_>, Vec<_>) =
            evidence.facts().into_iter().partition(|fact| fact.weight.remedy().is_none());
        problems.extend(others.into_iter().filter_map(Problem::of));
        let of_facts = evidence.warnings();
        let warnings = outcome.warnings.iter().filter(|one| !of_facts.contains(one)).cloned();
        let verdict = match (outcome.result, &outcome.reason) {
            (State::Success, _) => Some(format!("spar: {}.", tests_in_words(outcome))),
            (State::Stuck, _) => None,
            (State::Error, Some(why)) => Some(cannot_tell(&Error::failure(why.to_string()))),
            _ => Some(OUT_OF_TIME.into()),
        };
        let commands = commands.iter().map(|command| format!("`{}`", headline(command, MAX_LINE)));
        Self {
            problems,
            command: commands
                .reduce(|all, one| format!("{all} and {one}"))
                .unwrap_or(VERIFY.into()),
            verdict,
            notes: notes.iter().map(Fact::to_string).chain(warnings).collect(),
        }
    }

    pub fn unknown(error: &Error) -> Self {
        Self { notes: vec![cannot_tell(error)], ..Self::default() }
    }
}

const VERIFY: &str = "`spar verify --uncommitted`";
pub const OUT_OF_TIME: &str = "spar ran out of time, or was stopped, before it had checked this chat's changes. \
    `spar verify --uncommitted` has no such limit.";

fn cannot_tell(error: &Error) -> String {
    let why = headline(error.message.lines().next().unwrap_or_default(), MAX_LINE);
    let hint =
        error.hint.as_ref().map(|hint| format!(" To mend that, {hint}.")).unwrap_or_default();
    format!("spar cannot tell whether this chat's changes are sound: {why}.{hint}")
}

impl Problem {
    fn of(Fact { text, items, weight, .. }: Fact) -> Option<Self> {
        let detail = weight.remedy()?.suggestion.replace("the ticket", "the user's request");
        let is_objection = matches!(weight, Weight::Objection(_));
        Some(Self { text: text.into(), items, detail, is_objection })
    }

    fn line(&self) -> String {
        let items = Some(listed(&self.items)).filter(|items| !items.is_empty());
        let items = items.map(|items| format!(": {}", headline(&items, MAX_LINE)));
        format!("{}{}.", headline(&self.text, MAX_LINE), items.unwrap_or_default())
    }
}

/// What has been said in a chat.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    last: Option<(TreeId, Report)>,
    /// Whether the last answer sent the agent back.
    is_blocked: bool,
    /// How often it has gone back since the user last spoke.
    in_a_row: u32,
    blocked_trees: BTreeSet<String>,
    /// Digests of the notes and the objections that the user has been told.
    told: BTreeSet<String>,
}

impl History {
    /// The last report, if it was on these files.
    pub fn report_on(&self, tree: &TreeId) -> Option<Report> {
        self.last.as_ref().filter(|(last, _)| last == tree).map(|(_, report)| report.clone())
    }

    /// For an agent that wants to stop with `tree`. It `went_on` if a hook has sent it back in this turn.
    pub fn answer(&mut self, tree: &TreeId, mut report: Report, went_on: bool) -> Answer {
        let was_blocked = std::mem::take(&mut self.is_blocked);
        // An agent that never says `went_on` must not loop either.
        if !went_on && !was_blocked {
            self.in_a_row = 0;
        }
        let is_repeat = self.report_on(tree).is_some();
        self.last = Some((tree.clone(), report.clone()));
        if is_repeat && !was_blocked {
            return Answer::default();
        }
        let all = report.problems.clone();
        for Problem { text, items, .. } in report.problems.iter_mut().filter(|one| one.is_objection)
        {
            items.retain(|item| !self.told.contains(&digest(&(&text, item))));
        }
        report.problems.retain(|one| !one.is_objection || !one.items.is_empty());
        if !report.problems.is_empty()
            && self.in_a_row < MAX_IN_A_ROW
            && self.blocked_trees.insert(tree.to_string())
        {
            self.is_blocked = true;
            self.in_a_row += 1;
            return send_back(&report);
        }
        for Problem { text, items, .. } in all.iter().filter(|one| one.is_objection) {
            self.told.extend(items.iter().map(|item| digest(&(text, item))));
        }
        let heading =
            (!all.is_empty()).then(|| "spar let the agent stop, but this still stands:".into());
        let notes = report.notes.iter().filter(|note| self.told.insert(digest(note)));
        let notes = notes.map(|note| headline(note, 2 * MAX_LINE));
        let problems = all.iter().map(|problem| format!("- {}", problem.line()));
        let lines: Vec<_> =
            heading.into_iter().chain(problems).chain(report.verdict).chain(notes).collect();
        if lines.is_empty() { Answer::default() } else { Answer::tell(lines.join("\n")) }
    }
}

fn send_back(Report { problems, command, .. }: &Report) -> Answer {
    let problems = problems.iter().map(|one| format!("{}\n{}\n\n", one.line(), one.detail));
    let problems: String = problems.collect();
    let reason = format!("{OPENING}\n\n{problems}Fix that, then run {command}. {CLOSING}");
    Answer { block: Some(Block { reason: redact(plain(&reason)) }), for_user: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stop is a tree, `+` if the agent went on, and `f` for a failure, `o` for an objection or `p` for a pass.
    /// Each answer is `B` for back, `T` for told, or `-`.
    fn answers(stops: &str) -> String {
        let mut history = History::default();
        let answer = |stop: &str| {
            let problem = Problem {
                text: "These are wrong".into(),
                items: vec!["test_a".into()],
                detail: String::new(),
                is_objection: stop.ends_with('o'),
            };
            let problems = Vec::from_iter((!stop.ends_with('p')).then_some(problem));
            let report = Report { problems, ..Report::default() };
            match history.answer(&TreeId::new(&stop[..1]), report, stop.contains('+')) {
                Answer { block: Some(_), .. } => 'B',
                Answer { for_user: Some(text), .. } if text.contains("test_a") => 'T',
                _ => '-',
            }
        };
        stops.split(' ').map(answer).collect()
    }

    #[test]
    fn no_one_is_trapped() {
        for (stops, expected) in [
            ("1f 2+f 3+p", "BB-"),
            ("1f 1+f 1f", "BT-"),
            ("1f 2+f 1+f", "BBT"),
            ("1f 2+f 3+f 4+f 5+f 6f", "BBBTTB"),
            ("1f 2f 3f 4f 5f", "BBBTB"),
            ("1o 1+o 2o", "BTT"),
            ("1f 1+f 2f", "BTB"),
        ] {
            assert_eq!(answers(stops), expected, "{stops}");
        }
    }
}
