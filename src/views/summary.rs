//! The closing summary of a run.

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
        results::Counts,
        review::Proved,
        sandbox::SandboxMode,
        stop::StopReason,
    },
};

const PAINT: Paint = Paint::Stdout;

/// How many lines of a check's output are shown, from its start and from its end.
const EXCERPT: (usize, usize) = (5, 5);

/// The ticket, and what has become of it.
fn verdict(outcome: &Outcome) -> String {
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
    super::terminal::plain(&headline(&line, 300))
}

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
    let remarks = outcome.remarks.iter().map(|remark| match remark.waiting {
        true => {
            PAINT.text(Tone::Doubt, format!("not yet acted on: {}", headline(&remark.text, 160)))
        }
        false => plain(headline(&remark.text, 160)),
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

fn next(outcome: &Outcome) -> Vec<String> {
    let Outcome { run, base, .. } = outcome;
    let resume = format!("spar resume {run}");
    let say = format!("spar say {run} -m \"...\"");
    let open = format!("spar open {run}");
    let Some(branch) = &outcome.branch else {
        let go_on = (outcome.result != State::Success).then_some(resume);
        return outcome
            .hint
            .iter()
            .cloned()
            .chain([format!("spar tail {run}")])
            .chain(go_on)
            .collect();
    };
    let note =
        outcome.handover.iter().map(|folder| format!("git show {branch}:{folder}/README.md"));
    match outcome.result {
        State::Success if outcome.landed.is_some() => vec![say],
        State::Success => {
            let land = outcome.pull_request.is_none().then(|| format!("spar land {run}"));
            let look = [format!("git diff {base:.12}..{branch}"), open];
            look.into_iter().chain([say]).chain(land).collect()
        }
        State::Stuck if matches!(outcome.reason, Some(StopReason::CostCap(_))) => {
            vec![format!("{resume} --cost-usd DOLLARS")]
        }
        State::Stuck if matches!(outcome.reason, Some(StopReason::TokenCap(_))) => {
            vec![format!("{resume} --tokens N")]
        }
        State::Stuck
            if matches!(
                outcome.reason,
                Some(StopReason::ProtectedPaths(_) | StopReason::Leftovers(_))
            ) =>
        {
            note.chain([format!("{resume} --allow PATH")]).collect()
        }
        State::Stuck if matches!(outcome.reason, Some(StopReason::ChecksFailed(_))) => {
            let reload = format!("{resume} --reload    after correcting spar.toml");
            note.chain([format!("{resume} --answer \"...\""), reload, open]).collect()
        }
        State::Stuck => note.chain([format!("{resume} --answer \"...\""), open]).collect(),
        State::Error => outcome.hint.iter().cloned().chain([resume]).collect(),
        _ => {
            let attachments = outcome.worktree.iter().filter(|_| !outcome.gates.is_empty());
            attachments
                .map(|path| format!("read or edit the documents in {}/.spar", path.display()))
                .chain([if outcome.paused().is_some() { say } else { open }])
                .chain([resume])
                .collect()
        }
    }
}
