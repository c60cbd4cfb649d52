//! A run as a page.

use std::path::PathBuf;

use data_encoding::BASE64;
use minijinja::{context, value::Serde};
use serde_json::{Value, json};
use spar_mailbox_schemas::Address;

use super::{Story, spent};
use crate::{
    error::Result,
    files,
    model::{
        diff::FileDiff,
        example::{ExampleResult, Printed},
        mail::{Body, Envelope, Mail, Notice, TEST_FIRST},
    },
    picture,
    views::{
        attention::{decisions, tests_of},
        mail::{body, gist, latency},
        page,
    },
};

const MAX_DIFF: usize = 1 << 20;
const MAX_BODY: usize = 16 << 10;

pub fn html(story: &Story, diff: &str) -> Result<String> {
    let columns = story.roles_in_order();
    let column =
        |address: &Address| columns.iter().position(|&role| role == address.role()).unwrap_or(0);
    let arrow = |Envelope { seq, mail, .. }: &Envelope| {
        let (tone, gist) = gist(&mail.message);
        let is_notice = matches!(mail.message, Body::Notice(_));
        let from = column(if is_notice { mail.actor() } else { &mail.from });
        let to = column(if is_notice { mail.actor() } else { &mail.to });
        json!({
            "seq": seq, "gate": mail.gate, "tag": mail.message.tag(), "gist": gist, "tone": format!("{tone:?}").to_lowercase(),
            "left": from.min(to), "width": from.abs_diff(to), "leftward": to < from, "is_reply": mail.reply_to.is_some(),
            "actor": if let Address::Worker(_) | Address::Reviewer(_) = mail.actor() { Some(mail.actor()) } else { None },
            "latency": latency(mail), "route": format!("{} → {}", mail.from, mail.to),
            // The page is for passing on, so it leaves out where things are on this machine.
            "body": shorten(&body(&Mail { files: None, ..mail.clone() }), MAX_BODY),
        })
    };
    let uncovered =
        story.outcome.as_ref().and_then(|outcome| outcome.evidence.lines.uncovered.as_deref());
    let evidence = story.outcome.iter().map(|outcome| &outcome.evidence);
    let requirements = evidence.clone().flat_map(|evidence| &evidence.requirements);
    let requirements = requirements.map(|one| (one.status, one.in_words(), tests_of(one, 5)));
    let values = context! {
        requirements => Serde(requirements.collect::<Vec<_>>()),
        examples => Serde(evidence.flat_map(|evidence| &evidence.examples).map(example).collect::<Vec<_>>()),
        decisions => Serde(story.outcome.iter().flat_map(decisions).filter(|(_, all)| !all.is_empty()).collect::<Vec<_>>()),
        findings => Serde(story.settled_findings().collect::<Vec<_>>()),
        tasks => Serde(story.tasks()),
        story => Serde(story),
        cost => spent(&story.spend),
        started => story.started.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        columns => Serde(&columns),
        arrows => Serde(story.exchanges().map(arrow).collect::<Vec<_>>()),
        lanes => Serde(lanes(story)),
        files => Serde(files(&shorten(diff, MAX_DIFF), uncovered.unwrap_or_default())),
    };
    page::render(include_str!("page.html"), include_str!("page.css"), values)
}

fn example(ExampleResult { title, command, before, after }: &ExampleResult) -> Value {
    let picture = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let found = files::read_start(file).ok().and_then(|bytes| picture::checked(&name, bytes));
        let found = found.map(|(format, bytes)| (format.media_type, BASE64.encode(&bytes)));
        json!({"name": name, "found": found})
    };
    let side = |name: &str, printed: &Printed| {
        let pictures: Vec<_> = printed.files.iter().map(picture).collect();
        json!({"name": name, "output": printed.output.trim_end(), "failure": printed.failure(), "pictures": pictures})
    };
    let sides = if before == after {
        vec![side("The same before and after", after)]
    } else {
        vec![side("Before", before), side("After", after)]
    };
    json!({"title": title, "command": command, "sides": sides})
}

fn shorten(text: &str, limit: usize) -> String {
    let cut = if text.len() > limit { "\n[spar: the rest is not shown]" } else { "" };
    format!("{}{cut}", &text[..text.floor_char_boundary(limit)])
}

/// For each actor, and for the checks, a bar for each stretch of work, in percent of the run.
fn lanes(story: &Story) -> Vec<Value> {
    let elapsed = |envelope: &Envelope| envelope.at.duration_since(story.started).as_secs_f64();
    let whole = story.mail.last().map_or(0.0, elapsed).max(0.001);
    let mut lanes: Vec<(String, Vec<Value>)> = Vec::new();
    for envelope in &story.mail {
        let mail = &envelope.mail;
        let (tone, mut gist) = gist(&mail.message);
        let (name, seconds, failed) = match (&mail.message, mail.latency_ms) {
            (Body::Notice(Notice::Check { name, seconds, cached: false, passed, .. }), _) => (
                "checks".into(),
                *seconds,
                !passed && !mail.message.is_trial() && name != TEST_FIRST,
            ),
            (body, Some(millis)) => {
                gist = format!("{} ({})", gist, latency(mail).unwrap_or_default());
                (
                    mail.actor().to_string(),
                    millis as f64 / 1000.0,
                    matches!(body, Body::Notice(_)) || tone == crate::views::terminal::Tone::Bad,
                )
            }
            _ => continue,
        };
        let start = (elapsed(envelope) - seconds).max(0.0);
        let bar = json!({"seq": envelope.seq, "gist": gist, "gate": mail.gate, "failed": failed,
            "left": format!("{:.2}", 100.0 * start / whole), "width": format!("{:.2}", 100.0 * (elapsed(envelope) - start) / whole)});
        match lanes.iter_mut().find(|(known, _)| *known == name) {
            Some((_, bars)) => bars.push(bar),
            None => lanes.push((name, vec![bar])),
        }
    }
    lanes.into_iter().map(|(name, bars)| json!({"name": name, "bars": bars})).collect()
}

/// Each file of a diff, with each line's kind. `uncovered` are each `path:first-last`.
fn files(diff: &str, uncovered: &[String]) -> Vec<Value> {
    let file = |patch: &str| {
        let (head, hunks) =
            patch.split_at(patch.find("\n@@").or(patch.find('\n')).unwrap_or(patch.len()));
        let header = head.lines().next().unwrap_or_default();
        let name = header.rsplit_once(" b/").map_or(header, |(_, name)| name);
        let range = |place: &String| {
            let (first, last) = place.strip_prefix(name)?.strip_prefix(':')?.split_once('-')?;
            Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
        };
        let ranges: Vec<_> = uncovered.iter().filter_map(range).collect();
        let diff = FileDiff { patch: patch.into(), ..FileDiff::default() };
        let mut numbers = diff.added_lines().map(|(number, _)| number);
        let mut kind = |line: &str| match line.chars().next() {
            Some('+')
                if numbers
                    .next()
                    .is_some_and(|number| ranges.iter().any(|it| it.contains(&number))) =>
            {
                "uncovered"
            }
            Some('+') => "added",
            Some('-') => "removed",
            Some('@') => "hunk",
            _ => "same",
        };
        let lines: Vec<_> = hunks.lines().skip(1).map(|line| (kind(line), line)).collect();
        let count = |wanted| lines.iter().filter(|(kind, _)| *kind == wanted).count();
        json!({
            "name": name, "added": count("added") + count("uncovered"), "removed": count("removed"),
            "uncovered": count("uncovered"), "lines": lines,
        })
    };
    diff.split("\ndiff --git ").filter(|patch| !patch.is_empty()).map(file).collect()
}
