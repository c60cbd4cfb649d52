//! Finding the tasks in an outline: numbered headings, or else the items of a checklist.

use std::ops::Range;

use super::{
    fields,
    outline::{Kind, Line, Section, section_end},
};
use crate::macros::regex;

/// "Task" in the languages that plans are most often written in.
pub const TASK_WORDS: &str = "tasks?|tareas?|tarefas?|t[âa]ches?|aufgaben?|attività|taak|zadanie|\
    görev|tugas|uppgift|nhiệm vụ|[Зз]адач[аиу]?|[Зз]авдання|任务|任務|タスク|태스크|작업";
/// `3`, `2.1`, `4b`, `T012` or `A1`.
pub const ID: &str = r"[a-z]{0,2}\d{1,6}(?:\.\d{1,4})*[a-z]?";

pub fn find(lines: &[Line], source_end: usize) -> Vec<Section<'_>> {
    let named = regex!(format!(
        r"(?i)^(?:\[.\])?[^\w{LETTERS}]*(?:(?:{TASK_WORDS})[\s#-]*({ID}|\b(?-i:[A-Z])\b)|(t-?\d+[a-z]?))(?:\b|$)[\s:：.)—–-]*(.*)"
    ));
    let headed = headings(lines, source_end, named);
    if !headed.is_empty() {
        return with_unnumbered(headed, lines, source_end);
    }
    // Any other word may be "task" in a language that we do not know, or may be "phase".
    let numbered = regex!(format!(r"(?i)^(?:[^\s\d]+\s*)?({ID})\s*[:：.)—–-]\s*(\D.*)"));
    let headed = headings(lines, source_end, numbered);
    let items = checklist(lines);
    let is_step = |section: &Section| {
        regex!(r"(?i)^(step|étape|schritt|paso)\b").is_match(&section.lines[0].text)
    };
    let lists_files = |section: &Section| {
        let first_box =
            section.lines.iter().position(|line| matches!(line.kind, Kind::Checkbox(..)));
        fields::lists_files(&section.lines[1..first_box.unwrap_or(section.lines.len())])
    };
    if items.iter().all(|item| item.id.is_none())
        && headed.iter().any(|section| lists_files(section) || is_step(section))
    {
        headed
    } else {
        items
    }
}

/// Adds the likes of "Final task", where they stand level with the numbered tasks and have boxes.
fn with_unnumbered<'a>(
    mut sections: Vec<Section<'a>>,
    lines: &'a [Line],
    source_end: usize,
) -> Vec<Section<'a>> {
    let level = sections[0].lines[0].level();
    let names_task = regex!(r"(?i)^(\w+ task|task \w+)\s*([:.—–-]|$)");
    for (at, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.level() == level && names_task.is_match(&line.text))
    {
        let span = line.span.start..section_end(&lines[at..], source_end);
        let own = within(&lines[at..], &span);
        let is_free = sections
            .iter()
            .all(|other| other.span.end <= span.start || span.end <= other.span.start);
        let is_index = regex!("(?i)list|summary|overview|status").is_match(&line.text);
        if is_free && !is_index && own.iter().any(|line| matches!(line.kind, Kind::Checkbox(..))) {
            sections.push(Section { id: None, title: &line.text, lines: own, span, under: 0 });
        }
    }
    sections.sort_by_key(|section| section.span.start);
    sections
}

/// Cyrillic, kana, Chinese and Hangul, which `\w` leaves out.
const LETTERS: &str = "\u{400}-\u{4ff}\u{3040}-\u{d7af}";

fn headings<'a>(
    lines: &'a [Line],
    source_end: usize,
    form: &regex_lite::Regex,
) -> Vec<Section<'a>> {
    let mut sections: Vec<Section> = Vec::new();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.level().is_some()) {
        let Some(found) = form.captures(&line.text) else { continue };
        let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        let (id, title) = (parts.next(), parts.next().unwrap_or_default());
        if let Some(last) = sections.last_mut().filter(|last| last.span.contains(&line.span.start))
        {
            let suffix = id
                .zip(last.id)
                .and_then(|(id, parent)| unpadded(id).strip_prefix(unpadded(parent)));
            if suffix.is_some_and(|suffix| suffix.starts_with(|c: char| !c.is_ascii_digit())) {
                // Task 2.1 inside task 2 is one of its steps.
                continue;
            }
            last.span.end = line.span.start;
            last.lines = within(last.lines, &last.span);
        }
        let span = line.span.start..section_end(&lines[at..], source_end);
        sections.push(Section { id, title, lines: within(&lines[at..], &span), span, under: 0 });
    }
    sections
}

fn unpadded(id: &str) -> &str {
    id.trim_start_matches('0')
}

fn checklist(lines: &[Line]) -> Vec<Section<'_>> {
    let numbered = regex!(format!(
        r"(?i)^(?:(?:{TASK_WORDS})\s*({ID})|(t-?\d+[a-z]?|\d+(?:\.\d+)+[a-z]?)|(\d+)[.):])[\s:：.)—–-]+(.*)"
    ));
    let mut sections: Vec<Section> = Vec::new();
    let mut under = 0;
    for (at, line) in lines.iter().enumerate() {
        let nested = sections.last().is_some_and(|last| last.span.contains(&line.span.start));
        match line.kind {
            Kind::Heading(_) => under = line.number,
            Kind::Checkbox(..) if !nested && !line.text.trim().is_empty() => {
                let found = numbered.captures(&line.text);
                let mut parts = found.iter().flat_map(|found| found.iter().skip(1).flatten());
                let id = parts.next().map(|id| id.as_str());
                let title = parts.next().map_or(line.text.as_str(), |title| title.as_str());
                let span = line.span.clone();
                sections.push(Section {
                    id,
                    title,
                    lines: within(&lines[at..], &span),
                    span,
                    under,
                });
            }
            _ => {}
        }
    }
    sections
}

/// The first of `lines`, and those after it that start inside `span`.
fn within<'a>(lines: &'a [Line], span: &Range<usize>) -> &'a [Line] {
    &lines[..lines.partition_point(|line| line.span.start < span.end).max(1)]
}
