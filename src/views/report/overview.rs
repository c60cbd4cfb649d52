//! The part of the Markdown report that decides a merge: what needs a look, what was asked for, and what changed for a user.

use super::Story;
use crate::{
    inputs::text::{counted, headline},
    model::example::{ExampleResult, Printed},
    views::{
        attention::{decisions, tests_of},
        markdown::{code_block, escape, list, table},
    },
};

/// With this limit for each command and output, the report fits the body of a pull request.
const MAX_OUTPUT: usize = 1000;

pub fn blocks(story: &Story) -> Vec<String> {
    let items =
        story.needs_a_look.iter().map(|item| format!("{}: {}", capitalised(item.kind), item.text));
    let mut blocks = Vec::from_iter(list("Needs a look", items));
    let remarks = story.change.remarks.iter();
    let remarks = remarks
        .map(|one| format!("{}{}", if one.waiting { "Not yet acted on: " } else { "" }, one.text));
    let evidence = story.outcome.iter().map(|outcome| &outcome.evidence);
    let rows = evidence.clone().flat_map(|evidence| &evidence.requirements);
    let rows = rows.map(|one| vec![one.status.to_string(), one.in_words(), tests_of(one, 3)]);
    blocks.extend(
        table("Requirements", &["Status", "Requirement", "Tests"], rows)
            .or_else(|| list("Requirements", story.change.requirements.iter().cloned())),
    );
    blocks.extend(list("Asked for later", remarks));
    let examples: Vec<_> =
        evidence.flat_map(|evidence| &evidence.examples).flat_map(example).collect();
    if !examples.is_empty() {
        blocks.push("### Before and after".into());
    }
    blocks.extend(examples);
    let decided = story.outcome.iter().flat_map(decisions);
    let decided = decided.flat_map(|(label, all)| {
        all.iter().map(move |text| format!("{}: {text}", capitalised(label)))
    });
    blocks.extend(list("Choices", decided));
    blocks
}

fn example(ExampleResult { title, command, before, after }: &ExampleResult) -> Vec<String> {
    let block = |text: &str| {
        let cut = if text.len() > MAX_OUTPUT {
            "\n[spar: `spar report --html` shows the rest]"
        } else {
            ""
        };
        code_block(&format!("{}{cut}", &text[..text.floor_char_boundary(MAX_OUTPUT)]))
    };
    let side = |name: &str, printed: &Printed| {
        let pictures = (!printed.files.is_empty()).then(|| {
            format!("{}, which `spar report --html` shows", counted(printed.files.len(), "picture"))
        });
        let notes = printed.failure().into_iter().chain(pictures).map(|note| format!(" ({note})"));
        let label = format!("{name}{}", notes.collect::<String>());
        match printed.output.trim() {
            "" => format!("{label}: no output."),
            _ => format!("{label}:\n\n{}", block(&printed.output)),
        }
    };
    let mut blocks =
        vec![format!("**{}**", escape(&headline(title, 200))), block(&format!("$ {command}"))];
    if before == after {
        blocks.push(side("The same before and after", after));
    } else {
        blocks.extend([side("Before", before), side("After", after)]);
    }
    blocks
}

fn capitalised(label: impl ToString) -> String {
    let label = label.to_string();
    label[..1].to_uppercase() + &label[1..]
}
