//! Cursor's plans: `todos` in the front matter, or in older ones a last section called "To-dos".

use super::{Form, Found, Reading, checklist};
use crate::{
    inputs::{
        front_matter::FrontMatter,
        plan::{MAX_READ, fields::Declared, outline::Outline},
    },
    macros::regex,
};

pub fn read(outline: &Outline) -> Found {
    let (front, body) = FrontMatter::split(outline.source);
    let todos = front.records("todos");
    if todos.is_empty() {
        return as_boxes(outline);
    }
    let todos: Vec<_> = todos.iter().take(MAX_READ).map(|text| FrontMatter::of(text)).collect();
    let has_needs =
        todos.iter().any(|todo| todo.list("dependencies").is_some_and(|needs| !needs.is_empty()));
    let place =
        |id: &String| todos.iter().position(|todo| todo.text("id") == Some(id)).map(|at| at + 1);
    let task = |(todo, number): (&FrontMatter, usize)| {
        let content = todo
            .whole_text("content")
            .ok_or(format!("its todo number {number} has no `content`"))?;
        let line = todo
            .text("id")
            .and_then(|id| outline.source.find(id))
            .map_or(1, |at| outline.line_at(at));
        let mut declared = Declared::new(&number.to_string(), &content, &content, line)
            .with_status(todo.text("status"));
        // The ids are phrases, so tasks go by their places.
        let needs = todo.list("dependencies").unwrap_or_default();
        let needs: Option<Vec<_>> = needs.iter().map(|id| Some(place(id)?.to_string())).collect();
        let needs = needs
            .ok_or(format!("its todo number {number} depends on one that it does not have"))?;
        if has_needs {
            declared.depends.push((line, needs.join(", ")));
        }
        declared.span = 0..outline.source.len() - body.len();
        Ok(declared)
    };
    let tasks = todos.iter().zip(1..).map(task).collect::<Result<_, _>>();
    Some(tasks.map(|tasks| Reading {
        goal: front.whole_text("overview"),
        ..Reading::new(Form::Cursor, tasks)
    }))
}

fn as_boxes(outline: &Outline) -> Found {
    let (at, _) = outline
        .headings()
        .last()
        .filter(|(_, line)| regex!(r"(?i)^to-dos$").is_match(&line.text))?;
    let mut items = checklist::items(outline);
    items.retain(|item| outline.span_of(at).contains(&item.span.start));
    (!items.is_empty()).then(|| Ok(Reading::of(Form::Cursor, outline, &items)))
}
