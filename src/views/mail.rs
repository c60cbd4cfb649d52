//! Mail in a line of words.

use std::time::Duration;

use serde_json::{Value, json};
use spar_actors::turn::Usage;
use spar_mailbox_schemas::{Cause, Finding, Message};

use super::terminal::{Paint, Tone, local, plain, span};
use crate::{
    inputs::text::{counted, headline},
    model::{
        check::CheckKind,
        mail::{AFTER, BEFORE, Body, Envelope, FOR_REVIEW, Mail, Notice, experiment},
        stop::StopReason,
    },
};

const WIDTH: usize = 160;

/// One line of `spar tail`.
pub fn line(Envelope { seq, at, mail, run, .. }: &Envelope, with_run: bool) -> String {
    let paint = Paint::Stdout;
    let (tone, gist) = gist(&mail.message);
    let run = if with_run { format!("{run} ") } else { String::new() };
    let kind = if matches!(mail.message, Body::Message(_)) { Tone::Accent } else { Tone::Quiet };
    let tag = mail.message.tag();
    let is_narrow = paint.columns().is_some_and(|columns| columns < 120);
    // A narrow terminal has no room to line up what the mail says.
    let [route_width, tag_width, latency_width] = if is_narrow { [0; 3] } else { [22, 23, 6] };
    let columns = [
        (Tone::Quiet, format!("{run}{seq:>4} {}", local(*at, "%H:%M:%S"))),
        (Tone::Plain, format!("{:<route_width$}", route(mail))),
        (kind, format!("{tag:<tag_width$}")),
        (Tone::Quiet, format!("{:>latency_width$}", latency(mail).unwrap_or_default())),
        (tone, gist),
    ];
    let shown = columns.into_iter().filter(|(_, text)| !text.is_empty());
    let line = shown.map(|(tone, text)| paint.text(tone, text)).collect::<Vec<_>>().join(" ");
    paint.wrap(&line, run.len() + if is_narrow { 14 } else { 68 })
}

pub fn route(mail: &Mail) -> String {
    if mail.from == mail.to {
        mail.to.to_string()
    } else {
        format!("{} → {}", mail.from, mail.to)
    }
}

pub fn latency(mail: &Mail) -> Option<String> {
    mail.latency_ms.map(|millis| span(Duration::from_millis(millis)))
}

/// The whole message, indented, and then where to find what lies behind it.
pub fn body(mail: &Mail) -> String {
    let mut json = json!(mail.message);
    json.as_object_mut().and_then(|fields| fields.shift_remove("type"));
    let mut lines = Vec::new();
    outline(&json, "", &mut lines);
    lines.extend(mail.step.iter().map(|step| format!("step: {step}")));
    lines.extend(
        mail.usage
            .filter(|usage| *usage != Usage::default())
            .map(|usage| format!("usage: {}", json!(usage))),
    );
    lines.extend(mail.files.iter().map(|path| format!("files: {}", path.display())));
    plain(&lines.join("\n"))
}

/// JSON as indented fields, with each text as it would be read and not as it is escaped.
fn outline(json: &Value, indent: &str, lines: &mut Vec<String>) {
    let fields: Vec<(String, &Value)> = match json {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), value)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    let deeper = format!("{indent}  ");
    for (name, value) in fields {
        match value {
            Value::Null => {}
            Value::String(text) if text.contains('\n') => {
                lines.push(format!("{indent}{name}:"));
                lines.extend(text.lines().map(|line| format!("{deeper}│ {line}")));
            }
            Value::String(text) => lines.push(format!("{indent}{name}: {text}")),
            Value::Array(items) if items.is_empty() => lines.push(format!("{indent}{name}: none")),
            Value::Array(_) | Value::Object(_) => {
                lines.push(format!("{indent}{name}:"));
                outline(value, &deeper, lines);
            }
            other => lines.push(format!("{indent}{name}: {other}")),
        }
    }
}

/// What a piece of mail says.
pub fn gist(body: &Body) -> (Tone, String) {
    let (tone, text) = match body {
        Body::Message(message) => of_message(message),
        Body::Notice(notice) => of_notice(notice),
    };
    (tone, headline(&text, WIDTH))
}

fn of_message(message: &Message) -> (Tone, String) {
    match message {
        Message::DraftRequest(draft) => (Tone::Plain, format!("draft the {}", draft.mode)),
        Message::ReviewRequest(review) => {
            (Tone::Plain, format!("review the {}, round {}", review.mode, review.round))
        }
        Message::ReviseRequest(revise) if revise.cause == Some(Cause::Remark) => {
            (Tone::Plain, format!("act on {}", counted(revise.findings.len(), "remark")))
        }
        Message::ReviseRequest(revise) => {
            (Tone::Plain, format!("fix or rebut {}", counted(revise.findings.len(), "finding")))
        }
        Message::Rebut(rebut) => {
            (Tone::Plain, format!("rebuts finding {}: {}", rebut.finding_index, rebut.reasoning))
        }
        Message::TaskAssignment(task) => {
            let first_line = task.objective.lines().next().unwrap_or_default();
            (Tone::Plain, first_line.trim_start_matches(['#', ' ']).into())
        }
        Message::ContextRequest(request) => {
            (Tone::Plain, format!("task {} asks: {}", request.task, request.question))
        }
        Message::ReviewFindings(review) => {
            match (&review.unable, review.findings.iter().filter(|f| f.is_high()).count()) {
                (Some(why), _) if !why.trim().is_empty() => {
                    (Tone::Bad, format!("unable to review: {why}"))
                }
                _ if review.findings.is_empty() => (Tone::Good, "no findings".into()),
                (_, 0) => (
                    Tone::Good,
                    format!("{}, none high", counted(review.findings.len(), "finding")),
                ),
                (_, high) => (
                    Tone::Doubt,
                    format!("{}, {high} high", counted(review.findings.len(), "finding")),
                ),
            }
        }
        Message::ConsolidateRequest(request) => {
            (Tone::Plain, format!("weigh {}", counted(request.findings.len(), "finding")))
        }
        Message::Consolidation(reply) => (Tone::Plain, counted(reply.decisions.len(), "decision")),
        Message::TestsRequest(_) => (Tone::Plain, "write blind tests".into()),
        Message::TestsProposal(reply) => (Tone::Plain, counted(reply.tests.len(), "test file")),
        Message::SetupRequest(_) => (Tone::Plain, "propose the checks".into()),
        Message::SetupProposal(reply) => (
            Tone::Plain,
            format!("proposes to test with: {}", reply.test.as_deref().unwrap_or("nothing")),
        ),
        Message::Revision(revision) => (Tone::Plain, revision.summary.clone()),
        Message::FindingDrop(drop) => {
            (Tone::Good, format!("drops finding {}: {}", drop.finding_index, drop.reason))
        }
        Message::FindingHold(hold) => {
            (Tone::Doubt, format!("holds finding {}: {}", hold.finding_index, hold.counter))
        }
        Message::TaskOutcome(outcome) => (
            if outcome.status.is_done() { Tone::Plain } else { Tone::Doubt },
            format!("{}: {}", outcome.status, outcome.summary),
        ),
    }
}

fn of_notice(notice: &Notice) -> (Tone, String) {
    let took = |seconds| span(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    match notice {
        Notice::Start { pid } => (Tone::Quiet, format!("started as pid {pid}")),
        Notice::Exit { pid, how, expected: true } => {
            (Tone::Quiet, format!("pid {pid} ended ({how})"))
        }
        Notice::Exit { pid, how, .. } => (Tone::Bad, format!("pid {pid} was lost ({how})")),
        Notice::Timeout { why } | Notice::Failure { why } => (Tone::Bad, why.clone()),
        Notice::Abandoned => (Tone::Doubt, "its turn was cut off".into()),
        Notice::FreshPair { .. } => (Tone::Doubt, "starting a fresh pair".into()),
        Notice::Wait { until, why } => {
            (Tone::Doubt, format!("waiting until {} ({why})", local(*until, "%a %H:%M:%S")))
        }
        Notice::Resume { answer: Some(answer) } => {
            (Tone::Plain, format!("resumed with the answer: {answer}"))
        }
        Notice::Resume { answer: None } => (Tone::Plain, "resumed".into()),
        Notice::Remark { text } => (Tone::Strong, format!("you said: {text}")),
        Notice::Landed(landed) => {
            (Tone::Good, format!("landed on {} as {}", landed.branch, landed.commit.short()))
        }
        Notice::CheckStart { name, command } => (Tone::Quiet, format!("running {name}: {command}")),
        Notice::Check { name, passed: true, seconds, .. } if name == FOR_REVIEW => {
            (Tone::Quiet, format!("made throwaway checkouts in {}", took(*seconds)))
        }
        Notice::Check { name, passed, seconds, .. } if let Some(what) = experiment(name) => {
            let how = match ([BEFORE, AFTER].contains(&&**name), passed) {
                (true, true) => "an example runs",
                (true, false) => "an example fails",
                (false, true) => "the check passes",
                (false, false) => "the check fails",
            };
            (Tone::Quiet, format!("{what}, {how} ({})", took(*seconds)))
        }
        Notice::Check { name, command, passed: true, seconds, .. }
            if *name == CheckKind::Services.to_string() =>
        {
            (Tone::Quiet, format!("started {command} in {}", took(*seconds)))
        }
        Notice::Check { name, cached: true, .. } => {
            (Tone::Good, format!("{name} passed on this tree before"))
        }
        Notice::Check { name, passed, seconds, .. } => {
            let took = took(*seconds);
            if *passed {
                (Tone::Good, format!("{name} passed in {took}"))
            } else {
                (Tone::Bad, format!("{name} failed after {took}"))
            }
        }
        Notice::Commit { commit, subject } => {
            (Tone::Quiet, format!("committed {commit:.7} {subject}"))
        }
        Notice::Gate { gate, rounds, approved: Some(_), .. } => {
            (Tone::Good, format!("{gate} gate passed in {}", counted(*rounds, "round")))
        }
        Notice::Gate { gate, rounds: 0, .. } => {
            (Tone::Doubt, format!("the run stopped before the {gate} was reviewed"))
        }
        Notice::Gate { gate, rounds, .. } => (
            Tone::Doubt,
            format!("{gate} gate ended with no approval after {}", counted(*rounds, "round")),
        ),
        Notice::Proof { path, result } => (Tone::Accent, format!("the proof {path}: {result}")),
        Notice::Schedule { text } => (Tone::Accent, text.clone()),
        Notice::Warning { text } => (Tone::Doubt, text.clone()),
        Notice::End { reason: Some(reason @ StopReason::Paused(_)), .. } => {
            (Tone::Doubt, reason.to_string())
        }
        Notice::End { result, reason: Some(reason) } => {
            ((*result).into(), format!("{result}: {reason}"))
        }
        Notice::End { result, reason: None } => ((*result).into(), result.to_string()),
        Notice::Rejected { error, raw } => {
            (Tone::Bad, format!("rejected, because {}; it said: {raw}", headline(error, 90)))
        }
    }
}

pub fn finding(paint: Paint, finding: &Finding) -> String {
    format!(
        "{} {} {}",
        paint.text(
            if finding.is_high() { Tone::Doubt } else { Tone::Quiet },
            format!("{} ({})", finding.severity, finding.confidence)
        ),
        paint.text(Tone::Accent, headline(&finding.location, 60)),
        paint.text(Tone::Plain, headline(&finding.issue, 300)),
    )
}
