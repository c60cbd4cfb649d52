//! A plan's tasks and stages, as `spar build --show` prints them.

use serde_json::{Value, json};

use super::terminal::{Paint, Tone};
use crate::{
    inputs::{
        plan::{LeftOut, Plan, Reason},
        text::{counted, headline},
    },
    model::task::{Mark, TaskGraph, TaskState},
};

const PAINT: Paint = Paint::Stdout;

pub fn json(plan: &Plan, graph: &TaskGraph) -> Value {
    let stages = graph.stages();
    let task = |(at, TaskState { task, tier, .. }): (usize, &TaskState)| {
        let wait = stages
            .iter()
            .flatten()
            .find(|(placed, _)| *placed == at)
            .and_then(|(_, wait)| wait.as_ref());
        json!({
            "id": task.id,
            "title": task.title,
            "files": task.files.as_deref().unwrap_or_default(),
            "needs": task.needs.as_deref().unwrap_or_default(),
            "done": task.mark == Mark::Ticked,
            "tier": tier,
            "acceptance": task.acceptance,
            "waits_because": wait.map(ToString::to_string),
        })
    };
    let ids = |stage: &Vec<(usize, _)>| {
        stage.iter().map(|&(at, _)| graph.tasks[at].id()).collect::<Vec<_>>()
    };
    json!({
        "tasks": graph.tasks.iter().enumerate().map(task).collect::<Vec<_>>(),
        "stages": stages.iter().map(ids).collect::<Vec<_>>(),
        "form": plan.form,
        "doubt": plan.doubt,
        "left_out": plan.left_out,
    })
}

/// What a user who has not asked to see the plan should still know.
pub fn doubts(plan: &Plan) -> Vec<String> {
    let why = plan
        .doubt
        .as_ref()
        .map(|why| format!(": {}", PAINT.text(Tone::Plain, why)))
        .unwrap_or_default();
    let unread = format!(
        "This plan is in no form that spar can read for sure{why}.\n\
         `spar build` has the implementer rewrite it, and the critic check that against the original."
    );
    let is_work = |one: &&LeftOut| {
        matches!(one.reason, Reason::ForAPerson | Reason::CriteriaTicked)
            || (one.reason == Reason::Background && one.open_boxes > 0)
    };
    let skipped =
        plan.left_out.iter().filter(is_work).map(|one| format!("Left out: {}", left_out(one)));
    plan.form.is_none().then_some(unread).into_iter().chain(skipped).collect()
}

fn left_out(LeftOut { line, title, reason, open_boxes }: &LeftOut) -> String {
    let reason = match reason {
        Reason::OutOfScope => "out of scope",
        Reason::Criteria => "for the critic",
        Reason::CriteriaTicked => "its criteria are ticked; untick one to run it",
        Reason::Background => "no task",
        Reason::ForAPerson => "for a person",
        Reason::Elsewhere => "not in this plan",
    };
    let boxes = match open_boxes {
        0 => String::new(),
        1 => ", with 1 open box".into(),
        count => format!(", with {count} open boxes"),
    };
    format!("line {line}, {} ({reason}{boxes})", PAINT.text(Tone::Plain, headline(title, 56)))
}

pub fn drawing(plan: &Plan, graph: &TaskGraph) -> String {
    let Some(form) = plan.form else { return doubts(plan).concat() + "\n" };
    let stages = graph.stages();
    let width = graph.tasks.iter().map(|state| state.id().len()).max().unwrap_or(0);
    let name = |state: &TaskState| {
        format!(
            "{} {}",
            PAINT.text(Tone::Strong, format!("{:width$}", state.id())),
            PAINT.text(Tone::Plain, headline(&state.task.title, 64))
        )
    };
    let mut lines = vec![format!("Read as {form}.\n")];
    for (number, stage) in (1..).zip(&stages) {
        for (place, (at, wait)) in stage.iter().enumerate() {
            let state = &graph.tasks[*at];
            let (label, joint, rail) = match (place, stage.len() - place) {
                (0, 1) => (format!("stage {number}"), "──", " "),
                (0, _) => (format!("stage {number}"), "┬─", "│"),
                (_, 1) => (String::new(), "└─", " "),
                _ => (String::new(), "├─", "│"),
            };
            lines.push(format!(
                "{} {joint} {}",
                PAINT.text(Tone::Accent, format!("{label:<9}")),
                name(state)
            ));
            let files = state.task.files.iter().map(|files| {
                (Tone::Quiet, format!("{} ({})", headline(&files.join(", "), 56), state.tier))
            });
            let details = files.chain(wait.iter().map(|wait| (Tone::Doubt, wait.to_string())));
            lines.extend(details.map(|(tone, text)| {
                format!("{:9} {rail}  {:width$} {}", "", "", PAINT.text(tone, text))
            }));
        }
    }
    for state in &graph.tasks {
        if let Mark::Other(mark) = state.task.mark {
            lines.push(format!(
                "{} {}",
                PAINT.text(Tone::Doubt, format!("not done [{mark}]")),
                name(state)
            ));
        }
    }
    lines.extend(plan.left_out.first().map(|_| "\nLeft out of the tasks:".into()));
    lines.extend(plan.left_out.iter().map(|one| format!("  {}", left_out(one))));
    let ticked = graph.tasks.iter().filter(|state| state.task.mark == Mark::Ticked).count();
    let open = counted(stages.concat().len(), "task");
    let stages = counted(stages.len(), "stage");
    lines.push(format!("\n{open} to run in {stages}; {ticked} already ticked."));
    if !graph.is_small() && graph.tasks.iter().any(|state| state.is_open() && state.is_vague()) {
        lines.push(
            "A build first asks the implementer for what is not stated, so it may take fewer."
                .into(),
        );
    }
    lines.join("\n") + "\n"
}
