//! The closing summary of a run.

mod next;
mod verdict;

pub use self::verdict::{grounds, in_a_line, tests_in_words};
use self::{next::next, verdict::verdict};
use super::{
    attention::{Kind, decisions, in_a_line as finding, needs_a_look, tests_of},
    examples,
    terminal::{NEXT, Paint, Tone, dollars, rows_of},
};
use crate::{
    inputs::text::{counted, headline},
    model::{
        cost::Spend,
        landing::Behind,
        outcome::{Outcome, State, TaskResult},
        requirement::{RequirementResult, Support},
        review::Proved,
        sandbox::SandboxMode,
        stop::StopReason,
    },
};

const PAINT: Paint = Paint::Stdout;

/// How many lines of a check's output are shown, from its start and from its end.
const EXCERPT: (usize, usize) = (5, 5);

fn heading(outcome: &Outcome) -> String {
    let mark = match outcome.result {
        State::Success => "✓",
        State::Error => "✗",
        _ => "■",
    };
    format!(
        "\n{} {}\n\n",
        PAINT.text(outcome.result.into(), mark),
        PAINT.text(Tone::Strong, verdict(outcome))
    )
}

/// All that `spar land` has to add to the summary that the user has read.
pub fn landed(outcome: &Outcome) -> String {
    let warnings: Vec<_> =
        outcome.warnings.iter().map(|warning| PAINT.text(Tone::Doubt, warning)).collect();
    heading(outcome)
        + &rows_of(PAINT, "warnings", &warnings).map(|row| row + "\n").collect::<String>()
}

/// The reason's first line and the ends of its rest.
fn why(outcome: &Outcome) -> Vec<String> {
    let reason = outcome.reason.as_ref().map(StopReason::to_string).unwrap_or_default();
    let mut lines: Vec<_> = reason.lines().map(|line| PAINT.text(Tone::Plain, line)).collect();
    let middle = 1 + EXCERPT.0..lines.len().saturating_sub(EXCERPT.1);
    if middle.len() > 1 {
        let more =
            format!("… {} more lines, which `spar report {}` shows", middle.len(), outcome.run);
        lines.splice(middle, [PAINT.text(Tone::Quiet, more)]);
    }
    lines
}

pub fn summary(outcome: &Outcome) -> String {
    let plain = |text: String| PAINT.text(Tone::Plain, text);
    let mut text = heading(outcome);
    let gates = outcome.gates.iter().map(|gate| {
        let high = if gate.high > 0 {
            format!(", {}", counted(gate.high, "blocking finding"))
        } else {
            String::new()
        };
        let rounds = counted(gate.rounds, "round");
        let (tone, state) = match gate.approved {
            Some(_) => (Tone::Good, format!("passed in {rounds}")),
            None if outcome.is_overruled(gate) => (Tone::Doubt, "settled by your answer".into()),
            None if gate.rounds == 0 => (Tone::Doubt, "not reviewed yet".into()),
            None => (Tone::Doubt, format!("not passed after {rounds}")),
        };
        format!("{} {}", gate.gate, PAINT.text(tone, state + &high))
    });
    let items = needs_a_look(outcome);
    let to_look_at = |kind, tone| {
        let own = items.iter().filter(|item| item.kind == kind);
        own.map(|item| PAINT.text(tone, &item.text)).collect()
    };
    let refuted = outcome.findings.iter().filter(|one| one.proof_result == Some(Proved::Refuted));
    let evidence = &outcome.evidence;
    let replayed =
        outcome.replay_of.iter().map(|of| plain(format!("of run {of}, {}", replies(outcome))));
    let remarks = outcome.remarks.iter().map(|remark| {
        if remark.waiting {
            PAINT.text(Tone::Doubt, format!("not yet acted on: {}", headline(&remark.text, 160)))
        } else {
            plain(headline(&remark.text, 160))
        }
    });
    let behind = outcome.behind.iter().map(|Behind { branch, commits }| {
        PAINT.text(
            Tone::Doubt,
            format!(
                "{branch} has {} that this work was not checked with",
                counted(*commits, "commit")
            ),
        )
    });
    let mut rows = vec![
        (
            "draft",
            outcome.pull_request.iter().map(|address| PAINT.text(Tone::Accent, address)).collect(),
        ),
        ("replay", replayed.collect()),
        ("why", why(outcome)),
        (
            "question",
            outcome
                .question
                .iter()
                .flat_map(|text| text.lines())
                .map(|line| plain(line.into()))
                .collect(),
        ),
        ("open", to_look_at(Kind::Open, Tone::Bad)),
        ("warnings", to_look_at(Kind::Warning, Tone::Doubt)),
        ("notes", to_look_at(Kind::Note, Tone::Plain)),
        ("risks", to_look_at(Kind::Risk, Tone::Plain)),
        ("behind", behind.collect()),
        ("you said", remarks.collect()),
        ("asked for", evidence.requirements.iter().map(requirement).collect()),
        (
            "examples",
            evidence.examples.iter().flat_map(|one| examples::lines(PAINT, one)).collect(),
        ),
    ];
    rows.extend(
        decisions(outcome).map(|(label, all)| {
            (label, all.iter().map(|text| plain(headline(text, 300))).collect())
        }),
    );
    rows.extend([
        ("checks", checks(outcome).into_iter().map(plain).collect()),
        ("tests", evidence.in_words().into_iter().map(plain).collect()),
        ("blind", evidence.unlisted_blind().map(|one| plain(one.to_string())).collect()),
        ("refuted", refuted.map(finding).map(plain).collect()),
        ("gates", gates.filter(|_| !outcome.dry_run).collect()),
        ("tasks", tasks(&outcome.tasks)),
        (
            "sandbox",
            Vec::from_iter(
                (outcome.sandbox != SandboxMode::Off).then(|| outcome.sandbox.to_string()),
            ),
        ),
        (
            "not found",
            outcome
                .not_found
                .iter()
                .cloned()
                .reduce(|all, one| format!("{all}; {one}"))
                .into_iter()
                .collect(),
        ),
        ("cost", vec![cost(&outcome.usage.total)]),
    ]);
    // A run that needs a person says what to do as soon as it has said why.
    let question = rows
        .iter()
        .position(|(label, _)| *label == "question")
        .filter(|_| outcome.result != State::Success);
    let next = next(outcome).into_iter().map(|line| PAINT.text(Tone::Accent, line)).collect();
    rows.insert(question.map_or(rows.len(), |at| at + 1), (NEXT, next));
    text.extend(
        rows.iter().flat_map(|(label, lines)| rows_of(PAINT, label, lines)).map(|row| row + "\n"),
    );
    text
}

fn checks(outcome: &Outcome) -> Vec<String> {
    match &outcome.evidence.checks[..] {
        _ if outcome.result != State::Success => Vec::new(),
        // An older spar kept only the commands.
        [] => outcome.checks.iter().map(|command| format!("passed: {command}")).collect(),
        checks => {
            checks.iter().map(|check| format!("{}: {}", check.in_words(), check.command)).collect()
        }
    }
}

/// Where a replay's replies came from.
pub fn replies(outcome: &Outcome) -> String {
    let live =
        outcome.live_from.as_ref().map(|step| format!(", and from real agents since {step}"));
    format!("from its recorded replies{}", live.unwrap_or_default())
}

fn requirement(one: &RequirementResult) -> String {
    let tone = match one.status {
        Support::Proved => Tone::Good,
        Support::Tested => Tone::Plain,
        Support::Untested => Tone::Doubt,
    };
    let status = PAINT.text(tone, format!("{:<8}", one.status.to_string()));
    let tests = (!one.tests.is_empty())
        .then(|| PAINT.text(Tone::Quiet, format!(" ({})", tests_of(one, 1))));
    format!(
        "{status} {}{}",
        PAINT.text(Tone::Plain, headline(&one.in_words(), 200)),
        tests.unwrap_or_default()
    )
}

/// One task that is done needs no row.
fn tasks(tasks: &[TaskResult]) -> Vec<String> {
    let done = tasks.iter().filter(|task| task.status.is_done()).count();
    let gap = |task: &TaskResult| {
        let gap = headline(task.gap.as_ref()?, 160);
        Some(PAINT.text(Tone::Doubt, format!("task {} is not done: {gap}", task.id)))
    };
    let count = (tasks.len() > done.min(1)).then(|| format!("{done} of {} done", tasks.len()));
    count.into_iter().chain(tasks.iter().filter_map(gap)).collect()
}

pub fn cost(spend: &Spend) -> String {
    let turns = counted(spend.turns, "turn");
    let money = match spend.cost_usd {
        Some(cost) if spend.cost_complete => format!("{} for {turns}", dollars(cost)),
        Some(cost) => format!("at least {} for {turns}, as some reported no cost", dollars(cost)),
        None => format!("none reported for {turns}"),
    };
    match (spend.input_tokens, spend.output_tokens) {
        (0, 0) => money,
        (input, output) if spend.cached_tokens > 0 => {
            format!("{money}; {input} tokens in ({} cached), {output} out", spend.cached_tokens)
        }
        (input, output) => format!("{money}; {input} tokens in, {output} out"),
    }
}
