//! Before and after: the writers' examples as a step, and what agents are told of them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;
use spar_actors::prompts::fenced;

use super::{
    checks::{check_step, step},
    services::Services,
};
use crate::model::{
    example::{Account, ExampleResult, Printed},
    linked::LinkedFile,
    state::{AtReview, RunState},
    step::StepPath,
    stop::Flow,
    work::ATTACHMENTS,
};

/// Runs the examples on the work that is about to be reviewed.
pub async fn run(cx: &Services, run: &mut RunState) -> Flow<()> {
    let work = &run.work;
    let base = run.base(&cx.job);
    let asked = &run.account.examples;
    let tree = work.files.tree.clone();
    let mut examples = Vec::new();
    if !asked.is_empty() {
        let both = async {
            Ok(step(
                cx,
                Duration::ZERO,
                cx.checker.run_examples(&cx.worktrees, work, base, asked).await?,
            ))
        };
        let input = (&tree, &base.tree, asked, cx.job.reloads);
        examples = check_step(cx, StepPath::new("examples"), &input, both).await?.value;
    }
    run.at_review = AtReview { tree, examples, ..AtReview::default() };
    Ok(())
}

/// The pictures that the examples wrote, to go among the critic's attachments.
pub fn pictures(run: &RunState) -> Vec<LinkedFile> {
    let sides = run.at_review.examples.iter().flat_map(|example| [&example.before, &example.after]);
    let mut all: Vec<_> = sides.flat_map(|printed| &printed.files).collect();
    all.dedup();
    let file = |path: &PathBuf| LinkedFile {
        label: name_of(path),
        name: name_of(path),
        path: path.clone(),
        unsaved: Vec::new(),
    };
    all.into_iter().map(file).collect()
}

/// With its folder's name, since the two runs name their pictures alike.
fn name_of(picture: &Path) -> String {
    let parts: Vec<_> = picture.iter().rev().take(2).map(|part| part.to_string_lossy()).collect();
    parts.iter().rev().fold("example".into(), |name, part| format!("{name}-{part}"))
}

pub fn for_critic(run: &RunState) -> Vec<String> {
    let side = |name: &str, printed: &Printed| {
        let failure = printed.failure().map(|how| format!(" ({how})")).unwrap_or_default();
        let pictures = printed
            .files
            .iter()
            .map(|file| format!("\nIt wrote `{ATTACHMENTS}/{}`.", name_of(file)));
        format!("{name}{failure}:\n{}{}", fenced(&printed.output), pictures.collect::<String>())
    };
    let example =
        |(number, ExampleResult { title, command, before, after }): (u32, &ExampleResult)| {
            let outputs = if before == after {
                side("It shows no change. On both the base and the work", after)
            } else {
                format!("{}\n{}", side("On the base", before), side("On the work", after))
            };
            let command = fenced(&format!("# {title}\n{command}"));
            format!("The lead ran the writer's example {number}:\n{command}\n{outputs}")
        };
    let choices = &run.account.choices;
    let choices = (!choices.is_empty()).then(|| {
        format!(
            "The writer says that the ticket left these open. The user will see them, so report one only if it is wrong:\n{}",
            fenced(&choices.join("\n"))
        )
    });
    (1..).zip(&run.at_review.examples).map(example).chain(choices).collect()
}

pub fn for_writer(Account { examples, choices }: &Account) -> Option<String> {
    (!examples.is_empty() || !choices.is_empty()).then(|| {
        format!(
            "The user will see these examples and choices. If one of the lists no longer fits the work, give \
             all of it again. Otherwise leave it null.\n{}",
            fenced(&json!({"examples": examples, "choices": choices}).to_string())
        )
    })
}
