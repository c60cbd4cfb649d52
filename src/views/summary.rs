//! The closing summary of a run.

use super::{
    mail::finding,
    terminal::{NEXT, Paint, Tone, dollars, rows_of},
};
use crate::{
    inputs::text::{counted, headline},
    model::{
        cost::Spend,
        outcome::{Outcome, Remark, State, TaskResult},
        review::Proved,
        stop::StopReason,
    },
};

const PAINT: Paint = Paint::Stdout;

pub fn summary(outcome: &Outcome) -> String {
    let plain = |text: String| PAINT.text(Tone::Plain, text);
    let why = outcome.reason.as_ref().map(StopReason::to_string).unwrap_or_default();
    let (mark, verdict) = match (outcome.result, &outcome.branch) {
        (State::Success, Some(branch)) => ("✓", format!("is ready on {branch}")),
        (State::Success, None) if outcome.dry_run => ("✓", "went through a dry run".into()),
        (State::Success, None) => ("✓", "passed, and has no branch".into()),
        (State::Stuck, _) => ("■", "is stuck".into()),
        (State::Error, _) => ("✗", "ended in an error".into()),
        _ if matches!(outcome.reason, Some(StopReason::Paused(_))) => ("■", "is paused".into()),
        _ => ("■", "was interrupted".into()),
    };
    let mut text = format!(
        "\n{} {}\n\n",
        PAINT.text(outcome.result.into(), mark),
        PAINT.text(Tone::Strong, format!("{} {verdict}", outcome.ticket)),
    );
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
    let risks = outcome.tasks.iter().flat_map(|task| {
        task.risks.iter().map(|risk| format!("task {}: {}", task.id, headline(risk, 300)))
    });
    // Those have a row of their own.
    let is_blind = |remark: &Remark| {
        let mut blind = outcome.evidence.blind.iter().flatten();
        !remark.blocking
            && blind.any(|test| {
                remark.finding.proof.as_ref().is_some_and(|proof| proof.path == test.path)
            })
    };
    let findings = |wanted: fn(&Remark) -> bool| {
        outcome
            .findings
            .iter()
            .filter(|remark| wanted(remark) && !is_blind(remark))
            .map(remark)
            .collect()
    };
    let replayed =
        outcome.replay_of.iter().map(|of| plain(format!("of run {of}, {}", replies(outcome))));
    let rows: [(&str, Vec<String>); 17] = [
        (
            "draft",
            outcome.pull_request.iter().map(|address| PAINT.text(Tone::Accent, address)).collect(),
        ),
        ("replay", replayed.collect()),
        ("why", why.lines().map(|line| plain(line.into())).collect()),
        (
            "question",
            outcome
                .question
                .iter()
                .flat_map(|text| text.lines())
                .map(|line| plain(line.into()))
                .collect(),
        ),
        ("gates", gates.filter(|_| !outcome.dry_run).collect()),
        ("tasks", tasks(&outcome.tasks)),
        ("checks", checks(outcome).into_iter().map(plain).collect()),
        ("tests", outcome.evidence.in_words().into_iter().map(plain).collect()),
        (
            "blind",
            outcome.evidence.blind.iter().flatten().map(|one| plain(one.to_string())).collect(),
        ),
        ("open", findings(|remark| remark.blocking)),
        ("proofs", findings(|remark| !remark.blocking && remark.proof_result.is_some())),
        ("notes", findings(|remark| !remark.blocking && remark.proof_result.is_none())),
        ("risks", risks.map(plain).collect()),
        (
            "warnings",
            outcome.warnings.iter().map(|warning| PAINT.text(Tone::Doubt, warning)).collect(),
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
        (NEXT, next(outcome).into_iter().map(|line| PAINT.text(Tone::Accent, line)).collect()),
    ];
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

fn remark(remark: &Remark) -> String {
    let source = if remark.reviewers.is_empty() {
        remark.gate.to_string()
    } else {
        remark.reviewers.join(", ")
    };
    let proved = remark.proof_result.as_ref().map(|result| match (result, &remark.finding.proof) {
        (Proved::Reproduced { .. }, Some(proof))
            if !remark.blocking && remark.finding.is_high() =>
        {
            format!(" Reproduced and fixed; {} guards it.", proof.path)
        }
        _ => format!(" Its proof: {result}."),
    });
    format!(
        "{} {}{}",
        PAINT.text(Tone::Plain, source),
        finding(PAINT, &remark.finding),
        PAINT.text(Tone::Strong, proved.unwrap_or_default())
    )
}

fn tasks(tasks: &[TaskResult]) -> Vec<String> {
    let done = tasks.iter().filter(|task| task.status.is_done()).count();
    let failed_first = tasks.iter().filter(|task| task.tests_failed_first == Some(true)).count();
    let proved = if failed_first > 0 {
        format!(", {failed_first} with tests that failed first")
    } else {
        String::new()
    };
    let remark = |task: &TaskResult| {
        let remark = match (&task.gap, task.tests_failed_first) {
            (Some(gap), _) => format!("is not done: {}", headline(gap, 160)),
            (None, Some(false)) => "has tests that pass without its other changes".into(),
            _ => return None,
        };
        Some(PAINT.text(Tone::Doubt, format!("task {} {remark}", task.id)))
    };
    let count = (!tasks.is_empty()).then(|| format!("{done} of {} done{proved}", tasks.len()));
    count.into_iter().chain(tasks.iter().filter_map(remark)).collect()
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
        State::Success => {
            vec![format!("git diff {base:.12}..{branch}"), format!("git switch {branch}")]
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
            note.chain([format!("{resume} --answer \"...\""), reload]).collect()
        }
        State::Stuck => note.chain([format!("{resume} --answer \"...\"")]).collect(),
        State::Error => outcome.hint.iter().cloned().chain([resume]).collect(),
        _ => {
            let attachments = outcome.worktree.iter().filter(|_| !outcome.gates.is_empty());
            attachments
                .map(|path| format!("read or edit the documents in {}/.spar", path.display()))
                .chain([resume])
                .collect()
        }
    }
}
