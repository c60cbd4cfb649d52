//! The forms that plans are written in, each with a reader of its own.

mod backlog;
mod checklist;
mod cursor;
mod exec_plan;
mod gsd;
mod headings;
mod task_master;
#[cfg(test)]
mod tests;

use std::fmt;

pub use headings::{ID, TASK_WORDS};

use super::{
    MAX_READ, Reason,
    fields::{self, Declared},
    left_out::LeftOut,
    outline::{Outline, Section},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// spar's own, and those of superpowers and the like.
    Tasks,
    Units,
    Phases,
    Steps,
    SpecKit,
    /// OpenSpec's, among others.
    NumberedChecklist,
    Kiro,
    Checklist,
    Cursor,
    Gsd,
    ExecPlan,
    TaskMaster,
    Backlog,
}

/// What a reader has found. Its tasks are in the order of the text, and do not overlap.
pub struct Reading {
    pub form: Form,
    pub tasks: Vec<Declared>,
    pub goal: Option<String>,
    pub left_out: Vec<LeftOut>,
}

/// `None` if the text is not in the reader's form. An error says why it cannot be sure of the tasks.
type Found = Option<Result<Reading, String>>;

/// The forms that have the surest signs come first.
pub fn recognise(outline: &Outline) -> Found {
    let readers = [
        task_master::read,
        cursor::read,
        gsd::read,
        backlog::read,
        exec_plan::read,
        headings::tasks,
        headings::units,
        checklist::with_ids,
        headings::phases,
        checklist::plain,
    ];
    readers.iter().find_map(|read| read(outline))
}

impl Reading {
    pub fn new(form: Form, tasks: Vec<Declared>) -> Self {
        Self { form, tasks, goal: None, left_out: Vec::new() }
    }

    fn of(form: Form, outline: &Outline, sections: &[Section]) -> Self {
        let sections = || sections.iter().take(MAX_READ);
        let skipped = sections().filter(|section| fields::is_done_by_criteria_alone(section));
        let skipped = skipped.map(|section| {
            LeftOut::new(section.lines[0].number, &section.lines[0].text, Reason::CriteriaTicked)
        });
        let tasks = sections().map(|section| fields::read(section, outline.source));
        Self { left_out: skipped.collect(), ..Self::new(form, tasks.collect()) }
    }

    /// Each task that names no dependency follows the one before.
    fn in_sequence(mut self) -> Self {
        for task in &mut self.tasks {
            task.follows = true;
        }
        self
    }
}

impl Form {
    /// Whether its tasks make sense only beside the rest of the plan.
    pub(super) fn needs_background(self) -> bool {
        !matches!(self, Self::Tasks | Self::SpecKit | Self::NumberedChecklist)
    }

    /// Whether a dependency that matches no id is the plan's own mistake.
    pub(super) fn has_firm_ids(self) -> bool {
        !matches!(self, Self::Phases | Self::Steps | Self::ExecPlan)
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tasks => "a heading for each task",
            Self::Units => "implementation units",
            Self::Phases => "a heading for each phase",
            Self::Steps => "a heading for each step",
            Self::SpecKit => "Spec Kit tasks",
            Self::NumberedChecklist => "a numbered checklist",
            Self::Kiro => "Kiro tasks",
            Self::Checklist => "a checklist",
            Self::Cursor => "a Cursor plan",
            Self::Gsd => "a GSD plan",
            Self::ExecPlan => "an ExecPlan",
            Self::TaskMaster => "Task Master tasks",
            Self::Backlog => "a Backlog.md task",
        })
    }
}
