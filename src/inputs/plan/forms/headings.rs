//! Plans that have a heading for each task: "Task 2", "U2.", "Phase 2" or "Step 2".

use super::{Form, Found, Reading, checklist};
use crate::{
    inputs::plan::{
        MAX_READ, fields,
        outline::{Line, Outline, Part, Section},
    },
    macros::regex,
};

/// "Task" in the languages that plans are most often written in.
pub const TASK_WORDS: &str = "tasks?|tareas?|tarefas?|t[âa]ches?|aufgaben?|attività|taak|zadanie|\
    görev|tugas|uppgift|nhiệm vụ|[Зз]адач[аиу]?|[Зз]авдання|任务|任務|タスク|태스크|작업";
/// `3`, `2.1`, `4b`, `T012` or `A1`.
pub const ID: &str = r"[a-z]{0,2}\d{1,6}(?:\.\d{1,4})*(?:[a-z](?:-\d{1,3}\b)?)?";

/// Cyrillic, kana, Chinese and Hangul, which `\w` leaves out.
const LETTERS: &str = "\u{400}-\u{4ff}\u{3040}-\u{d7af}";

pub fn tasks(outline: &Outline) -> Found {
    let sections = named(outline);
    // "# TASK-006: Engine" is only the title of a plan that has parts of its own.
    let is_title = matches!(&sections[..], [only] if only.lines.len() == outline.lines.len());
    let has_parts =
        || [phases, units].iter().any(|read| read(outline).is_some_and(|found| found.is_ok()));
    if sections.is_empty() || (is_title && has_parts()) {
        return None;
    }
    let overlaps = |phase: &Section| {
        sections
            .iter()
            .any(|task| task.span.start < phase.span.end && phase.span.start < task.span.end)
    };
    let (with_tasks, without): (Vec<_>, Vec<_>) =
        phase_headings(outline).into_iter().take(MAX_READ).partition(overlaps);
    Some(
        match without.iter().find(|phase| {
            phase.lines.len() > 1 && with_tasks.iter().all(|other| other.id != phase.id)
        }) {
            Some(phase) if !with_tasks.is_empty() => Err(format!(
                "its phase at line {} has no task heading, as the others do",
                phase.lines[0].number
            )),
            _ => Ok(Reading::of(Form::Tasks, outline, &sections)),
        },
    )
}

pub fn units(outline: &Outline) -> Found {
    let sections = matching(
        outline,
        regex!(r"(?i)^(?:\[.\])?\W*(?:unit\s*(u?\d+[a-z]?)|(u\d+[a-z]?))\b[\s:.)—–-]*(.*)"),
        false,
    );
    (!sections.is_empty()).then(|| Ok(Reading::of(Form::Units, outline, &sections)))
}

pub fn phases(outline: &Outline) -> Found {
    let phases = phase_headings(outline);
    let steps = called(outline, regex!(format!(r"(?i){START}(?:step|schritt|paso){NUMBER}")));
    let is_outer = |one: &[Section], other: &[Section]| {
        one.first()
            .is_some_and(|first| other.first().is_none_or(|own| first.span.start < own.span.start))
    };
    let (form, sections) = match (phases, steps) {
        (phases, steps) if phases.len() > 1 && (steps.len() < 2 || is_outer(&phases, &steps)) => {
            (Form::Phases, phases)
        }
        (_, steps) if steps.len() > 1 => (Form::Steps, steps),
        // Any other word may be "task" in a language that we do not know.
        _ => (Form::Steps, Some(numbered(outline)).filter(|all| all.iter().any(is_task))?),
    };
    // Phases that are nothing but boxes only group a checklist.
    if form == Form::Phases
        && !sections.iter().any(is_task)
        && sections.iter().all(|phase| checklist::fills(outline, phase))
    {
        return None;
    }
    let is_unnumbered = |line: &Line| {
        line.level() == sections[0].lines[0].level()
            && line.part == Part::Work
            && regex!(r"(?i)^\W*(first|final|last|extra|bonus) (phase|step)\b").is_match(&line.text)
    };
    if let Some(line) = outline.lines.iter().find(|line| is_unnumbered(line)) {
        return Some(Err(format!(
            "its heading at line {} has no number, as the others do",
            line.number
        )));
    }
    let reading = Reading::of(form, outline, &sections);
    Some(
        in_order(&sections)
            .map(|()| if form == Form::Phases { reading.in_sequence() } else { reading }),
    )
}

fn phase_headings<'a>(outline: &'a Outline) -> Vec<Section<'a>> {
    called(outline, regex!(format!(r"(?i){START}(?:phase|milestone|stage|fase|étape|pr){NUMBER}")))
}

const START: &str = r"^(?:\[.\])?\W*(?:\d[\d.]*\s+)?";
const NUMBER: &str = r"[\s#]*(\d{1,6}(?:\.\d{1,4})*[a-z]?|\b(?:(?-i:[A-Z]|[IVX]+)|one|two|three|four|five|six|seven|eight|nine|ten))\b[\s:：.)—–-]*(.*)";

/// A number that is skipped or comes twice means that the headings are not the whole list, or not only that.
pub fn in_order(sections: &[Section]) -> Result<(), String> {
    let number =
        |section: &Section| regex!(r"^\d+").find(section.id?)?.as_str().parse::<u32>().ok();
    let is_odd = |pair: &&[Section]| match (number(&pair[0]), number(&pair[1])) {
        _ if pair[0].id == pair[1].id => true,
        (Some(last), Some(next)) => !(last..=last + 1).contains(&next),
        _ => false,
    };
    match sections.windows(2).find(is_odd) {
        Some(pair) => Err(format!(
            "its headings are not numbered in order, at line {}",
            pair[1].lines[0].number
        )),
        None => Ok(()),
    }
}

/// Whether it lists files ahead of its boxes, or is called a step.
pub fn is_task(section: &Section) -> bool {
    let first_box = section.lines.iter().position(|line| line.mark().is_some());
    fields::lists_files(&section.lines[1..first_box.unwrap_or(section.lines.len())])
        || regex!(r"(?i)^(step|étape|schritt|paso)\b").is_match(&section.lines[0].text)
}

/// The sections that are called a task. One such as "Final task" counts if it is level with them and has boxes.
pub fn named<'a>(outline: &'a Outline) -> Vec<Section<'a>> {
    let form = regex!(format!(
        r"(?i)^(?:\[.\])?[^\w{LETTERS}]*(?:(?:{TASK_WORDS})[\s#-]*({ID}|\b(?-i:[A-Z])\b)|(t-?\d+[a-z]?))(?:\b|$)[\s:：.)—–-]*(.*)"
    ));
    let mut sections = matching(outline, form, true);
    let Some(level) = sections.first().map(|first| first.lines[0].level()) else { return sections };
    let names_task = regex!(r"(?i)^(\w+ task|task \w+)\s*([:.—–-]|$)");
    for (at, line) in outline
        .headings()
        .filter(|(_, line)| line.level() == level && names_task.is_match(&line.text))
    {
        let own = outline.section(at, None, &line.text, outline.span_of(at).end);
        let is_free = sections
            .iter()
            .all(|other| other.span.end <= own.span.start || own.span.end <= other.span.start);
        let is_index = regex!("(?i)list|summary|overview|status").is_match(&line.text);
        if is_free
            && !is_index
            && line.part == Part::Work
            && own.lines.iter().any(|line| line.mark().is_some())
        {
            sections.push(own);
        }
    }
    sections.sort_by_key(|section| section.span.start);
    sections
}

pub fn numbered<'a>(outline: &'a Outline) -> Vec<Section<'a>> {
    matching(outline, regex!(format!(r"(?i)^(?:[^\s\d]+\s*)?({ID})\s*[:：.)—–-]\s*(\D.*)")), true)
}

/// The outermost of those that are in `form`, if they are work.
pub fn called<'a>(outline: &'a Outline, form: &regex_lite::Regex) -> Vec<Section<'a>> {
    let mut sections = matching(outline, form, false);
    // A title such as "Phase 2 of the move" holds the whole plan.
    if matches!(&sections[..], [only] if only.lines.len() == outline.lines.len()) {
        sections = from(outline, 1, form, false);
    }
    sections.retain(|section| section.lines[0].part == Part::Work);
    sections
}

/// `form` captures an id and a title. With `splits`, one that is inside another ends that, unless its id is a part of it.
fn matching<'a>(outline: &'a Outline, form: &regex_lite::Regex, splits: bool) -> Vec<Section<'a>> {
    from(outline, 0, form, splits)
}

fn from<'a>(
    outline: &'a Outline,
    first: usize,
    form: &regex_lite::Regex,
    splits: bool,
) -> Vec<Section<'a>> {
    let mut sections: Vec<Section> = Vec::new();
    let is_wanted = |(at, line): &(usize, &Line)| *at >= first && line.part != Part::OutOfScope;
    for (at, line) in outline.headings().filter(is_wanted) {
        let Some(found) = form.captures(&line.text) else { continue };
        let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        let id = parts.next();
        let title = parts.next().unwrap_or_default();
        if let Some(last) = sections.last_mut().filter(|last| last.span.contains(&line.span.start))
        {
            let suffix = id.zip(last.id).and_then(|(id, parent)| {
                id.trim_start_matches('0').strip_prefix(parent.trim_start_matches('0'))
            });
            if !splits
                || suffix.is_some_and(|suffix| suffix.starts_with(|c: char| !c.is_ascii_digit()))
            {
                // Task 2.1 inside task 2 is one of its steps.
                continue;
            }
            last.span.end = line.span.start;
            last.lines = outline.within(&last.span);
            // A title that has an id, above the tasks.
            if id.is_some_and(|id| regex!(r"^\D*0*1(\.1)?$").is_match(id))
                && last.lines[0].level() == Some(1)
                && last.span.start == outline.lines[0].span.start
            {
                sections.pop();
            }
        }
        sections.push(outline.section(at, id, title, outline.span_of(at).end));
    }
    sections
}
