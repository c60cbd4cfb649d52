//! A run as Markdown for a pull request, and as a Mermaid sequence diagram.

use spar_mailbox_schemas::{Address, Mode};

use super::{Story, spent};
use crate::{
    inputs::text::{counted, headline},
    model::{diff::FileDiff, mail::Body, outcome::State, stop::StopReason},
    views::{
        mail::gist,
        markdown::{code_block, escape},
        review::verdict,
        summary::replies,
        terminal::plain,
    },
};

/// Mermaid refuses a diagram with much more.
const MAX_ARROWS: usize = 300;
/// With these limits the report fits the body of a pull request.
const MAX_ROWS: usize = 40;
const CELL: usize = 200;

pub fn markdown(story: &Story) -> String {
    tell(story, Vec::new())
}

/// Its title and body. `issue` is the address of the one that the run is for.
pub fn pull_request(story: &Story, issue: Option<&str>, files: &[FileDiff]) -> (String, String) {
    let (flag, verb) =
        if story.state == State::Success { ("", "Closes") } else { ("Needs a person: ", "For") };
    let handover = story.outcome.iter().filter_map(|outcome| outcome.handover.as_ref());
    let size = |file: &FileDiff| {
        vec![file.path.clone(), file.size.map_or("binary".into(), |lines| lines.to_string())]
    };
    let blocks = (issue.map(|issue| format!("{verb} {issue}")).into_iter())
        .chain(handover.map(|folder| {
            format!("Where it stopped, and how to go on, is in {}/README.md.", escape(folder))
        }))
        .chain(table("What changed", &["File", "Lines"], files.iter().map(size)));
    (format!("{flag}{}", plain(&story.title)), tell(story, blocks.collect()))
}

/// `more` goes before the evidence.
fn tell(story: &Story, more: Vec<String>) -> String {
    let review = story.outcome.as_ref().and_then(|outcome| outcome.review.as_ref());
    let verdict = match (story.state, review) {
        (_, Some(review)) => format!("**{}.**", verdict(review).1),
        (State::Success, _) if story.branch.is_some() => "**Passed review.**".into(),
        (State::Success, _) => "**Ended in success.**".into(),
        (State::Stuck, _) => "**Stuck: this needs a person.**".into(),
        (state, _) => format!("**Not passed: the run's state is {state}.**"),
    };
    let branch =
        story.branch.as_ref().map(|branch| format!(" on {}", escape(branch))).unwrap_or_default();
    let mut blocks = vec![
        format!("## {}: {}", escape(&story.ticket), escape(&story.title)),
        format!(
            "{verdict} Run `{}`{branch} took {} and {}. Cost: {}.",
            story.run,
            story.took,
            counted(story.spend.turns, "turn"),
            spent(&story.spend)
        ),
    ];
    let outcome = story.outcome.iter();
    blocks.extend(
        outcome
            .clone()
            .flat_map(|outcome| {
                outcome.reason.iter().map(StopReason::to_string).chain(outcome.question.clone())
            })
            .map(|text| code_block(&text)),
    );
    blocks.extend(outcome.clone().filter_map(|outcome| {
        let of = outcome.replay_of.as_ref()?;
        Some(format!("> This is a replay of run `{of}`, {}.", escape(&replies(outcome))))
    }));
    blocks
        .extend(story.warnings.iter().map(|warning| format!("> **Warning:** {}", escape(warning))));

    blocks.extend(more);
    let gates = outcome.clone().flat_map(|outcome| &outcome.gates).map(|gate| {
        let kind = if gate.gate == Mode::Diff { "tree" } else { "blob" };
        let result = match &gate.approved {
            Some(id) => format!("approved {kind} {id:.12}"),
            None if outcome.clone().any(|outcome| outcome.is_overruled(gate)) => {
                "settled by a person's answer".into()
            }
            None => "not passed".into(),
        };
        vec![
            format!("{} gate", gate.gate),
            result,
            format!(
                "{}, {}",
                counted(gate.rounds, "round"),
                counted(gate.high, "blocking finding")
            ),
        ]
    });
    let checks = story.checks.iter().map(|check| {
        vec![
            check.name.clone(),
            format!("{} on tree {:.12}", check.words, check.tree),
            check.command.clone(),
        ]
    });
    let shown = story
        .evidence
        .iter()
        .map(|(name, words)| vec![(*name).into(), words.clone(), String::new()]);
    let proofs = story
        .proofs
        .iter()
        .map(|proof| vec!["proof".into(), proof.words.clone(), proof.path.clone()]);
    blocks.extend(table(
        "Evidence",
        &["What", "Result", "Detail"],
        gates.chain(checks).chain(shown).chain(proofs),
    ));
    let tasks = outcome.flat_map(|outcome| &outcome.tasks).map(|task| {
        let first = task.tests_failed_first.map(|failed| {
            if failed { "its tests failed first" } else { "its tests passed without it" }.to_owned()
        });
        let notes: Vec<_> = task.gap.iter().chain(&first).chain(&task.risks).cloned().collect();
        vec![task.id.clone(), task.title.clone(), task.status.to_string(), notes.join("; ")]
    });
    blocks.extend(table("Tasks", &["Task", "Title", "Status", "Notes"], tasks));
    let findings = story.findings.iter().map(|one| {
        let fate = one
            .because
            .as_ref()
            .map_or(one.fate.to_string(), |because| format!("{}: {because}", one.fate));
        vec![
            one.gate.to_string(),
            one.finding.severity.to_string(),
            one.finding.location.clone(),
            one.finding.issue.clone(),
            fate,
        ]
    });
    blocks.extend(table("Findings", &["Gate", "Severity", "Where", "Issue", "Fate"], findings));
    let roles = story.roles.iter().map(|one| {
        vec![one.role.to_string(), one.spend.turns.to_string(), one.took.clone(), one.cost.clone()]
    });
    blocks.extend(table("Time and cost", &["Role", "Turns", "Time", "Cost"], roles));
    blocks.push(format!(
        "<details><summary>The mail</summary>\n\n```mermaid\n{}```\n\n</details>",
        mermaid(story)
    ));
    blocks.join("\n\n") + "\n"
}

fn table(title: &str, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Option<String> {
    let line = |cells: Vec<String>| {
        format!(
            "| {} |",
            cells.iter().map(|cell| escape(&headline(cell, CELL))).collect::<Vec<_>>().join(" | ")
        )
    };
    let mut rows: Vec<_> = rows.map(line).collect();
    let more = rows.split_off(rows.len().min(MAX_ROWS)).len();
    let more = if more > 0 {
        format!("\n\nAnd {more} more, which `spar report --html` shows.")
    } else {
        String::new()
    };
    (!rows.is_empty()).then(|| {
        format!(
            "### {title}\n\n| {} |\n|{}\n{}{more}",
            header.join(" | "),
            "---|".repeat(header.len()),
            rows.join("\n")
        )
    })
}

pub fn mermaid(story: &Story) -> String {
    let mut lines = vec!["sequenceDiagram".to_owned()];
    lines.extend(story.roles_in_order().iter().map(|role| format!("participant {role}")));
    let mut exchanges = story.exchanges();
    for envelope in exchanges.by_ref().take(MAX_ARROWS) {
        let mail = &envelope.mail;
        let name = match mail.actor() {
            Address::Worker(name) | Address::Reviewer(name) => format!("{name}: "),
            _ => String::new(),
        };
        let (from, to, text) =
            (mail.from.role(), mail.to.role(), label(&(name + &gist(&mail.message).1)));
        lines.push(match mail.message {
            Body::Notice(_) => format!("Note over {to}: {text}"),
            Body::Message(_) if mail.reply_to.is_some() => format!("{from}-->>{to}: {text}"),
            Body::Message(_) => format!("{from}->>{to}: {text}"),
        });
    }
    if let more @ 1.. = exchanges.count() {
        lines.push(format!("Note over lead: and {more} more"));
    }
    lines.join("\n    ") + "\n"
}

/// Mermaid reads `;`, `#`, `%%`, tags and `$$` in a label, so all but plain punctuation goes by its code.
fn label(text: &str) -> String {
    let code = |c: char| {
        if c.is_alphanumeric() || " .,()/'-…".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let label: String = plain(&headline(text, 60)).chars().map(code).collect();
    if label.is_empty() { "(no text)".into() } else { label }
}
