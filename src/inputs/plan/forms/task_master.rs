//! Task Master's `tasks.json`, and the file that it writes for each task. Subtasks are a task's steps.

use serde_json::Value;

use super::{Form, Found, Reading};
use crate::{
    inputs::plan::{
        MAX_READ,
        fields::Declared,
        left_out::{LeftOut, Reason},
        outline::Outline,
    },
    macros::regex,
};

pub fn read(outline: &Outline) -> Found {
    let source = outline.source;
    let mut reading = if source.trim_start().starts_with('{') {
        match as_json(source)? {
            Ok(reading) => reading,
            doubt => return Some(doubt),
        }
    } else {
        as_text(outline)?
    };
    let ids: Vec<_> = reading.tasks.iter().map(|declared| declared.task.id.clone()).collect();
    for declared in &mut reading.tasks {
        for (line, needs) in &mut declared.depends {
            // `3.2` is a subtask of 3.
            let named = regex!(r"(\d+)(?:\.\d+)*").captures_iter(needs).map(|id| id[1].to_owned());
            let (here, elsewhere): (Vec<_>, Vec<_>) =
                named.filter(|id| *id != declared.task.id).partition(|id| ids.contains(id));
            let left_out = |id| {
                LeftOut::new(
                    *line,
                    &format!("the dependency of task {} on task {id}", declared.task.id),
                    Reason::Elsewhere,
                )
            };
            reading.left_out.extend(elsewhere.iter().map(left_out));
            *needs = here.join(", ");
        }
    }
    Some(Ok(reading))
}

fn as_json(source: &str) -> Found {
    let json: Value = match serde_json::from_str(source) {
        Ok(json) => json,
        Err(error) => {
            return source
                .contains("\"tasks\"")
                .then(|| Err(format!("it is not valid JSON: {error}")));
        }
    };
    let has_tasks =
        |value: &Value| value["tasks"].as_array().is_some_and(|tasks| !tasks.is_empty());
    let mut tags: Vec<_> = json.as_object()?.iter().filter(|(_, tag)| has_tasks(tag)).collect();
    let list = match tags.iter().position(|(name, _)| *name == "master" || tags.len() == 1) {
        _ if has_tasks(&json) => &json,
        Some(at) => tags.remove(at).1,
        None => {
            return (!tags.is_empty())
                .then(|| Err("it has several tags, and none is `master`".into()));
        }
    };
    let task = |task: &Value| {
        let id = Some(plain(&task["id"])).filter(|id| id.parse::<u32>().is_ok());
        let (id, title) =
            id.zip(task["title"].as_str()).ok_or("a task has no number or no title")?;
        let mut text = described(task, "#");
        text.extend(
            task["subtasks"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|step| format!("\n\n{}", described(step, "##"))),
        );
        let mut declared = Declared::new(&id, title, &text, 1).with_status(task["status"].as_str());
        declared.depends.push((1, plain(&task["dependencies"])));
        declared.span = 0..source.len();
        Ok(declared)
    };
    let left_out = tags
        .iter()
        .map(|(name, _)| LeftOut::new(1, &format!("the tag {name}"), Reason::Elsewhere))
        .collect();
    let tasks = list["tasks"].as_array()?.iter().take(MAX_READ).map(task).collect::<Result<_, _>>();
    Some(tasks.map(|tasks| Reading { left_out, ..Reading::new(Form::TaskMaster, tasks) }))
}

/// All that it says, apart from Task Master's own bookkeeping.
fn described(task: &Value, level: &str) -> String {
    let is_own = |name: &str| {
        [
            "id",
            "title",
            "subtasks",
            "dependencies",
            "priority",
            "parentTaskId",
            "parentId",
            "updatedAt",
        ]
        .contains(&name)
    };
    let fields = task
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| !is_own(name) && !plain(value).is_empty());
    format!("{level} {}", plain(&task["title"]))
        + &fields.map(|(name, value)| format!("\n\n{name}: {}", plain(value))).collect::<String>()
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn as_text(outline: &Outline) -> Option<Reading> {
    let source = outline.source;
    let heads: Vec<_> =
        regex!(r"(?im)^#\s*task id:\s*(\d+)").captures_iter(source).take(MAX_READ).collect();
    let starts: Vec<_> =
        heads.iter().filter_map(|head| Some(head.get(0)?.start())).chain([source.len()]).collect();
    let task = |(head, bounds): (&regex_lite::Captures, &[usize])| {
        let text = &source[bounds[0]..bounds[1]];
        let line = outline.line_at(bounds[0]);
        let field = |name: &str| {
            let mut fields = regex!(r"(?m)^(?:# |\*\*)(\w+):\**[ \t]*(.*)").captures_iter(text);
            Some(fields.find(|field| field[1].eq_ignore_ascii_case(name))?.get(2)?.as_str().trim())
        };
        let mut declared =
            Declared::new(&head[1], field("title").unwrap_or_default(), text.trim(), line)
                .with_status(field("status"));
        declared.depends.push((line, field("dependencies").unwrap_or_default().into()));
        declared.span = bounds[0]..bounds[1];
        declared
    };
    (!heads.is_empty()).then(|| {
        Reading::new(Form::TaskMaster, heads.iter().zip(starts.windows(2)).map(task).collect())
    })
}
