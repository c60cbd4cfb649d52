//! Plans: Markdown that lists tasks, in spar's own form or in those of other tools.
//!
//! [`outline`] turns Markdown into lines, [`sections`] finds the tasks among them, [`fields`] reads
//! what each task declares, and [`links`] resolves their dependencies.

mod fields;
mod links;
mod outline;
mod sections;
#[cfg(test)]
mod tests;

use std::fmt;

use crate::{macros::regex, model::task::Task};

pub const MAX_TASKS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// What the tasks are for.
    pub goal: Option<String>,
    /// What holds for every task, word for word.
    pub constraints: Option<String>,
    pub tasks: Vec<Task>,
}

/// Why a plan cannot be carried out.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    pub line: usize,
    pub why: String,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.why)
    }
}

impl Plan {
    /// `source` with the boxes of `task` ticked and all else as it was, if it has that task.
    pub fn tick(source: &str, task: &Task) -> Option<String> {
        let body = source.trim_start_matches('\u{feff}');
        let same = Self::parse(body)
            .ok()?
            .tasks
            .into_iter()
            .find(|own| (&own.id, &own.title) == (&task.id, &task.title))?;
        let mut ticked = source.to_owned();
        for at in same.boxes.iter().rev().map(|at| at + source.len() - body.len()) {
            ticked.replace_range(at..source.ceil_char_boundary(at + 1), "x");
        }
        Some(ticked)
    }

    /// Whether `text`, which this was read from, opens with anything but its goal or its first task.
    pub fn has_title(&self, text: &str) -> bool {
        let opening = text.trim_start().lines().next().unwrap_or_default();
        let Some(first) = self.tasks.first() else { return true };
        let opens_with =
            |part: &String| part.lines().next().is_some_and(|line| opening.contains(line));
        opening.starts_with("# ") || !(opens_with(&first.title) || self.goal.iter().any(opens_with))
    }

    /// Text with no tasks in it is a plan with none.
    pub fn parse(source: &str) -> Result<Self, Flaw> {
        let lines = outline::lines(source);
        let sections = sections::find(&lines, source.len());
        if let Some(extra) = sections.get(MAX_TASKS) {
            let why = format!("a plan holds at most {MAX_TASKS} tasks; split it");
            return Err(Flaw { line: extra.lines[0].number, why });
        }
        let declared = sections.iter().map(|section| fields::read(section, source)).collect();
        let goal = lines.iter().filter_map(outline::Line::field).find(|(label, _)| label == "goal");
        let constraints: Vec<_> = (0..lines.len())
            .filter(|&at| {
                lines[at].level().is_some() && regex!("(?i)constraints").is_match(&lines[at].text)
            })
            .filter(|&at| {
                !sections.iter().any(|section| section.span.contains(&lines[at].span.start))
            })
            .map(|at| {
                let next_task =
                    sections.iter().map(|s| s.span.start).find(|&s| s > lines[at].span.start);
                let end = outline::section_end(&lines[at..], source.len())
                    .min(next_task.unwrap_or(usize::MAX));
                source[lines[at].span.start..end].trim()
            })
            .collect();
        Ok(Self {
            goal: goal.map(|(_, goal)| goal.into()),
            constraints: (!constraints.is_empty()).then(|| constraints.join("\n\n")),
            tasks: links::resolve(declared, &lines)?,
        })
    }
}
