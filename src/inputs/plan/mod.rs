//! Plans, in spar's own form or in those of other tools.
//!
//! [`outline`] turns Markdown into lines, and [`parts`] marks the criteria and what is out of scope. A reader in
//! [`forms`] finds the tasks, [`fields`] reads what each declares, and [`links`] resolves their dependencies.
//! [`rest`] accounts for all the other text.

mod fields;
mod file_lists;
pub mod footprint;
mod forms;
mod left_out;
mod links;
mod outline;
mod parts;
mod rest;
#[cfg(test)]
mod tests;

use std::fmt;

pub use file_lists::listed_files;
pub use forms::Form;
pub use left_out::{LeftOut, Reason};

use self::{forms::Reading, links::Fault, outline::Outline};
use crate::model::task::Task;

pub const MAX_TASKS: usize = 1000;
/// A reader stops here, which is enough to refuse the plan.
const MAX_READ: usize = MAX_TASKS + 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// `None` if no form fits. There are no tasks then.
    pub form: Option<Form>,
    /// Why the form that came closest does not fit.
    pub doubt: Option<String>,
    /// What the tasks are for.
    pub goal: Option<String>,
    /// What holds for every task, word for word.
    pub constraints: Option<String>,
    /// The rest of a plan whose tasks do not stand by themselves.
    pub background: Option<String>,
    pub tasks: Vec<Task>,
    pub left_out: Vec<LeftOut>,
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
    /// Text that fits no form is a plan with no tasks.
    pub fn parse(source: &str) -> Result<Self, Flaw> {
        let outline = Outline::with_parts(source);
        let doubt = match forms::recognise(&outline) {
            Some(Ok(reading)) => match Self::of(&outline, reading, true) {
                Ok(plan) => return Ok(plan),
                Err(Fault::Stated(flaw)) => return Err(flaw),
                Err(Fault::Misread(flaw)) => Some(flaw.to_string()),
            },
            other => other.and_then(Result::err),
        };
        // A review takes its goal and constraints all the same.
        match Self::of(&outline, Reading::new(Form::Tasks, Vec::new()), false) {
            Ok(plan) => Ok(Self { form: None, doubt, ..plan }),
            Err(Fault::Stated(flaw) | Fault::Misread(flaw)) => Err(flaw),
        }
    }

    /// A plan that can be built, or else why `source` is none.
    pub fn with_tasks(source: &str) -> Result<Self, String> {
        match Self::parse(source).map_err(|flaw| flaw.to_string())? {
            plan if plan.tasks.is_empty() => Err(plan.doubt.unwrap_or("it has no tasks".into())),
            plan => Ok(plan),
        }
    }

    fn of(outline: &Outline, mut reading: Reading, shares_rest: bool) -> Result<Self, Fault> {
        if let Some(extra) = reading.tasks.get(MAX_TASKS) {
            let why = format!("a plan holds at most {MAX_TASKS} tasks; split it");
            return Err(Fault::Stated(Flaw { line: extra.task.line, why }));
        }
        let mut constraints = rest::constraints(outline, &reading.tasks);
        let rest =
            if shares_rest { rest::share(outline, &mut reading) } else { Default::default() };
        constraints.extend(rest.out_of_scope);
        let goal = outline
            .lines
            .iter()
            .filter_map(outline::Line::field)
            .find(|(label, _)| label == "goal");
        let joined = |parts: Vec<&str>| (!parts.is_empty()).then(|| parts.join("\n\n"));
        Ok(Self {
            form: Some(reading.form),
            doubt: None,
            goal: reading.goal.or(goal.map(|(_, goal)| goal.into())),
            constraints: joined(constraints),
            background: joined(rest.background),
            tasks: links::resolve(reading.tasks, &outline.lines, reading.form.has_firm_ids())?,
            left_out: [reading.left_out, rest.left_out].concat(),
        })
    }

    /// `source`, which this was read from, with the boxes of `task` ticked and all else as it was.
    pub fn tick(&self, source: &str, task: &Task) -> Option<String> {
        let same =
            self.tasks.iter().find(|own| (&own.id, &own.title) == (&task.id, &task.title))?;
        let mut ticked = source.to_owned();
        let mut boxes = same.boxes.clone();
        boxes.sort();
        for &at in boxes.iter().rev() {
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
        !matches!(self.form, Some(Form::TaskMaster | Form::Gsd))
            && (opening.starts_with("# ")
                || !(opens_with(&first.title) || self.goal.iter().any(opens_with)))
    }
}
