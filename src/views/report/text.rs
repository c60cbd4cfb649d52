//! A run as Markdown for a pull request, and as a Mermaid sequence diagram.

use spar_mailbox_schemas::{Address, Mode};

use super::{Change, Story, overview, spent};
use crate::{
    forge::inert::{inert, without_mentions},
    inputs::text::{counted, headline},
    macros::regex,
    model::{mail::Body, outcome::State, stop::StopReason},
    views::{
        mail::gist,
        markdown::{CELL, code_block, escape, table},
        review::verdict,
        summary::replies,
        terminal::plain,
    },
};

/// Mermaid refuses a diagram with much more.
const MAX_ARROWS: usize = 300;
const MAX_COMMITS: usize = 20;
/// For the bodies of all of those.
const MAX_WHY: usize = 12_000;

pub fn markdown(story: &Story) -> String {
    tell(story, Vec::new())
}

/// Its title and body. `issue` is the address of the one that the run is for.
pub fn pull_request(story: &Story, issue: Option<&str>) -> (String, String) {
    let (flag, verb) =
        if story.state == State::Success { ("", "Closes") } else { ("Needs a person: ", "For") };
    let handover = story.outcome.iter().filter_map(|outcome| outcome.handover.as_ref());
    let blocks =
        (issue.map(|issue| format!("{verb} {issue}")).into_iter()).chain(handover.map(|folder| {
            format!("Where it stopped, and how to go on, is in {}/README.md.", escape(folder))
        }));
    (
        format!("{flag}{}", without_mentions(&inert(&plain(&story.title)))),
        tell(story, blocks.collect()),
    )
}

/// What changed and why, and the files.
fn change(Change { commits, files, builds_on, .. }: &Change) -> Vec<String> {
    let mut blocks =
        Vec::from_iter((!commits.is_empty()).then(|| "### What changed and why".into()));
    for (subject, body) in commits.iter().take(MAX_COMMITS) {
        blocks.push(format!("**{}**", escape(&headline(subject, CELL))));
        // A list in an agent's summary stays one.
        let body = &body[..body.floor_char_boundary(MAX_WHY / commits.len().min(MAX_COMMITS))];
        for paragraph in body.split("\n\n").filter(|text| !text.trim().is_empty()) {
            let mut parts = regex!(r"(?m)^ *[-*] +").split(paragraph).map(escape);
            let start = parts.next().filter(|text| !text.is_empty());
            blocks.push(
                Vec::from_iter(start.into_iter().chain(parts.map(|item| format!("- {item}"))))
                    .join("\n"),
            );
        }
    }
    blocks.extend(
        commits
            .get(MAX_COMMITS)
            .map(|_| format!("And {} more commits.", commits.len() - MAX_COMMITS)),
    );
    if !builds_on.is_empty() {
        blocks.push(format!("It builds on the work for {}.", escape(&builds_on.join(", "))));
    }
    let size = |(path, size): &(String, Option<usize>)| {
        vec![path.clone(), size.map_or("binary".into(), |lines| lines.to_string())]
    };
    blocks.extend(table("Files", &["File", "Lines"], files.iter().map(size)));
    blocks
}

/// What is known of the work, as plain lines.
pub fn evidence(story: &Story) -> String {
    let rows = evidence_rows(story).map(|row| format!("{:<14} {}", row[0], row[1..].join("  ")));
    let line = |label: String, text: &str| format!("{label:<14} {text}");
    let items = story.needs_a_look.iter().map(|item| line(item.kind.to_string(), &item.text));
    let requirements = story.outcome.iter().flat_map(|outcome| &outcome.evidence.requirements);
    let requirements = requirements.map(|one| line(one.status.to_string(), &one.in_words()));
    items.chain(requirements).chain(rows).map(|line| line + "\n").collect()
}

/// `more` goes after the verdict.
fn tell(story: &Story, more: Vec<String>) -> String {
    let review = story.outcome.as_ref().and_then(|outcome| outcome.review.as_ref());
    let verdict = match (story.state, review) {
        (_, Some(review)) => format!("**{}.**", verdict(review).1),
        (State::Success, _) if let Some(grounds) = &story.grounds => {
            let what = if story.branch.is_some() { "Passed review" } else { "Passed" };
            format!("**{what}: {grounds}.**")
        }
        (State::Success, _) => "**Ended in success.**".into(),
        (State::Stuck, _) => "**Stuck: this needs a person.**".into(),
        _ if story.paused => "**Paused, for a person to read.**".into(),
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
    blocks.extend(outcome.filter_map(|outcome| {
        let of = outcome.replay_of.as_ref()?;
        Some(format!("> This is a replay of run `{of}`, {}.", escape(&replies(outcome))))
    }));
    blocks.extend(more);
    blocks.extend(overview::blocks(story));
    blocks.extend(change(&story.change));
    blocks.extend(table("Evidence", &["What", "Result", "Detail"], evidence_rows(story)));
    let tasks = story.tasks().iter().map(|task| {
        let first =
            (task.tests_failed_first == Some(true)).then(|| "a new test failed first".to_owned());
        let notes: Vec<_> = task.gap.iter().chain(&first).cloned().collect();
        vec![task.id.clone(), task.title.clone(), task.status.to_string(), notes.join("; ")]
    });
    blocks.extend(table("Tasks", &["Task", "Title", "Status", "Notes"], tasks));
    let findings = story.settled_findings().map(|one| {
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

fn evidence_rows(story: &Story) -> impl Iterator<Item = Vec<String>> {
    let outcome = story.outcome.iter();
    let gates = outcome.clone().flat_map(|outcome| &outcome.gates).map(move |gate| {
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
    gates.chain(checks).chain(shown).chain(proofs)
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
        let from = mail.from.role();
        let to = mail.to.role();
        let text = label(&(name + &gist(&mail.message).1));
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
