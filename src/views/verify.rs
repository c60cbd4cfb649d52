//! What `spar verify` found: in the terminal, as Markdown and as SARIF.

use serde_json::{Value, json};

use super::{
    markdown::{code_block, escape},
    sarif::{locations, log, message, rule},
    summary::grounds,
    terminal::{NEXT, Paint, Tone, rows_of},
};
use crate::{
    ecosystems::source::{has_word, test_name},
    inputs::text::counted,
    macros::regex,
    model::{
        diff::FileDiff,
        evidence::{Evidence, abridged, listed},
        outcome::{Outcome, State},
        stop::StopReason,
    },
    verifiers::{Fact, Remedy},
};

/// One kind of thing that a reader should look at.
struct Problem {
    name: &'static str,
    text: &'static str,
    items: Vec<String>,
    /// Whether it fails the change, unless the user has allowed it.
    is_fault: bool,
}

fn problems(evidence: &Evidence) -> Vec<Problem> {
    let failed = Problem {
        name: "failed",
        text: "These tests fail, and did not on the base",
        items: evidence.failed.clone(),
        is_fault: true,
    };
    let facts = evidence.facts().into_iter().map(|Fact { name, text, items, weight, .. }| {
        Problem { name, text, items, is_fault: weight.remedy().is_some() }
    });
    [failed].into_iter().chain(facts).filter(|problem| !problem.items.is_empty()).collect()
}

/// What is to be done about the verifier's fact that failed the change, if one did.
fn remedy(outcome: &Outcome) -> Option<&'static Remedy> {
    let is_reason = |fact: &Fact| {
        let reason = fact.weight.remedy().map(|remedy| (remedy.reason)(listed(&fact.items)));
        reason.is_some() && reason == outcome.reason
    };
    outcome.evidence.facts().into_iter().find(is_reason)?.weight.remedy()
}

impl Problem {
    fn is_error(&self, outcome: &Outcome) -> bool {
        self.is_fault && outcome.result != State::Success
    }
}

fn verdict(outcome: &Outcome) -> String {
    let evidence = &outcome.evidence;
    let verdict = match (outcome.result, &outcome.reason) {
        (State::Success, _) => format!("passes: {}", grounds(outcome)),
        (_, Some(StopReason::LostTests(_))) => {
            format!(
                "loses {}",
                counted(
                    evidence.losses.lost.len() + evidence.losses.dropped_failures.len(),
                    "test"
                )
            )
        }
        (State::Stuck, _) => {
            remedy(outcome).map_or("fails its checks".into(), |it| format!("has {}", it.subject))
        }
        _ => "could not be verified".into(),
    };
    format!("{:.7}..{:.7} {verdict}", outcome.base, outcome.head.clone().unwrap_or_default())
}

/// Each kind of evidence that there is, with its lines.
fn rows(evidence: &Evidence) -> Vec<(&'static str, Vec<String>)> {
    let checks =
        evidence.checks.iter().map(|check| format!("{}: {}", check.in_words(), check.command));
    let summaries = evidence.summaries().into_iter().map(|(label, line)| (label, vec![line]));
    [("checks", checks.collect())].into_iter().chain(summaries).collect()
}

/// What a check printed, or why there is no result.
fn detail(outcome: &Outcome) -> Option<String> {
    match outcome.reason.as_ref()? {
        _ if remedy(outcome).is_some() => None,
        StopReason::ChecksFailed(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// The warnings that no problem repeats.
fn other_warnings(outcome: &Outcome) -> impl Iterator<Item = &String> {
    let listed = outcome.evidence.warnings();
    outcome.warnings.iter().filter(move |warning| !listed.contains(warning))
}

pub fn terminal(outcome: &Outcome) -> String {
    let paint = Paint::Stdout;
    let (tone, mark) =
        if outcome.result == State::Success { (Tone::Good, "✓") } else { (Tone::Bad, "✗") };
    let mut lines = vec![format!(
        "\n{} {}\n",
        paint.text(tone, mark),
        paint.text(Tone::Strong, verdict(outcome))
    )];
    let mut add = |label: &str, tone, texts: Vec<String>| {
        lines.extend(rows_of(
            paint,
            label,
            &Vec::from_iter(texts.iter().map(|text| paint.text(tone, text))),
        ));
    };
    add(
        "why",
        Tone::Plain,
        detail(outcome).iter().flat_map(|text| text.lines()).map(Into::into).collect(),
    );
    for (label, texts) in rows(&outcome.evidence) {
        add(label, Tone::Plain, texts);
    }
    for problem in problems(&outcome.evidence) {
        let (label, tone) =
            if problem.is_error(outcome) { ("error", Tone::Bad) } else { ("warning", Tone::Doubt) };
        add(label, tone, vec![format!("{}:", problem.text)]);
        add(
            "",
            Tone::Plain,
            abridged(&problem.items).iter().map(|item| format!("  {item}")).collect(),
        );
    }
    for warning in other_warnings(outcome) {
        add("warning", Tone::Doubt, vec![warning.clone()]);
    }
    let next = match (remedy(outcome), outcome.result) {
        (Some(remedy), _) => Some(format!("to accept that, pass {}", remedy.flag)),
        (_, State::Success | State::Stuck) => None,
        _ => outcome.hint.clone().or(Some(format!("spar resume {}", outcome.run))),
    };
    add(NEXT, Tone::Accent, Vec::from_iter(next));
    lines.join("\n") + "\n"
}

pub fn markdown(outcome: &Outcome) -> String {
    let rows = rows(&outcome.evidence).into_iter();
    let rows = rows.flat_map(|(label, texts)| {
        texts.into_iter().map(move |text| format!("\n| {label} | {} |", escape(&text)))
    });
    let table = Some(rows.collect::<String>()).filter(|rows| !rows.is_empty());
    let problems = problems(&outcome.evidence).into_iter().map(|problem| {
        let items: String =
            abridged(&problem.items).iter().map(|item| format!("\n- {}", escape(item))).collect();
        format!(
            "**{}.** {}:\n{items}",
            if problem.is_error(outcome) { "Error" } else { "Warning" },
            problem.text
        )
    });
    let blocks = [format!("## spar verify: {}", verdict(outcome))]
        .into_iter()
        .chain(table.map(|rows| format!("| What | Result |\n|---|---|{rows}")))
        .chain(problems)
        .chain(other_warnings(outcome).map(|warning| format!("> **Warning:** {}", escape(warning))))
        .chain(detail(outcome).map(|text| code_block(&text)));
    blocks.collect::<Vec<_>>().join("\n\n") + "\n"
}

/// `files` are those of the change.
pub fn sarif(outcome: &Outcome, files: &[FileDiff]) -> Value {
    let mut problems = problems(&outcome.evidence);
    if let Some(StopReason::ChecksFailed(text)) = &outcome.reason {
        problems.insert(
            0,
            Problem {
                name: "check",
                text: "A check fails",
                items: vec![text.clone()],
                is_fault: true,
            },
        );
    }
    let results = problems.iter().flat_map(|problem| {
        let level = if problem.is_error(outcome) { "error" } else { "warning" };
        problem.items.iter().map(move |item| {
            let (path, lines) = place(item, files);
            let text = message(&format!("{}: {item}", problem.text));
            json!({"ruleId": problem.name, "level": level, "message": text, "locations": locations(path, lines)})
        })
    });
    let help = "spar found this by running the project's checks on the base and on the change.";
    let rules = problems.iter().map(|problem| rule(problem.name, problem.text, help));
    let errors = Vec::from_iter(detail(outcome).filter(|_| !outcome.result.is_final()));
    log(rules.collect(), results.collect(), &errors)
}

/// The changed file and the lines that a test, a hunk or a path is about. Code scanning shows no
/// result without those, so failing all else it is the first file.
fn place<'a>(item: &str, files: &'a [FileDiff]) -> (&'a str, (u32, u32)) {
    let name = test_name(item.split(" (").next().unwrap_or(item));
    let rest = |file: &FileDiff| {
        item.strip_prefix(&file.path).filter(|rest| rest.is_empty() || rest.starts_with([':', ' ']))
    };
    let named = files.iter().find(|file| rest(file).is_some());
    let Some(file) =
        named.or(files.iter().find(|file| has_word(&file.patch, name))).or(files.first())
    else {
        return ("", (1, 1));
    };
    let numbers = rest(file).and_then(|rest| regex!(r"^:(\d+)(?:-(\d+))?").captures(rest));
    let number = |group| numbers.as_ref()?.get(group)?.as_str().parse().ok();
    let first = number(1).or(file.touched().new.first().copied()).unwrap_or(1).max(1);
    (&file.path, (first, number(2).unwrap_or(first)))
}
