//! Plans that have a box for each task: Spec Kit's, OpenSpec's, Kiro's, and plain checklists.

use std::collections::HashSet;

use super::{Form, Found, ID, Reading, TASK_WORDS};
use crate::{
    inputs::plan::{
        MAX_READ, fields,
        outline::{Kind, Line, Outline, Part, Section},
    },
    macros::regex,
    model::task::Mark,
};

/// Where most of the boxes have ids, the others are not tasks.
pub fn with_ids(outline: &Outline) -> Found {
    let mut items = items(outline);
    // Under "5. Verification", the boxes that go on with the others' numbers are tasks too.
    let is_work = |item: &Section| item.lines[0].part == Part::Work;
    let ids: HashSet<_> =
        items.iter().filter(|item| is_work(item)).filter_map(|item| item.id).collect();
    let is_criterion = |item: &Section| {
        let heading = heading_of(outline, item);
        item.id.is_none_or(|id| ids.contains(id))
            || regex!("(?i)criteria|of done").is_match(&heading.text)
    };
    items.retain(|item| !ids.is_empty() && (is_work(item) || !is_criterion(item)));
    let first = &items.iter().find(|item| item.id.is_some())?.lines[0].text;
    let form = if regex!(r"(?i)^u(nit)?\s*\d").is_match(first) {
        Form::Units
    } else if regex!(r"(?i)^t-?\d").is_match(first) {
        Form::SpecKit
    } else if regex!(r"(?i)_requirements:").is_match(outline.source)
        || items.iter().any(|item| !children(outline, item, &items).is_empty())
    {
        Form::Kiro
    } else if 2 * items.iter().filter(|item| item.id.is_some()).count() < items.len() {
        return None;
    } else {
        Form::NumberedChecklist
    };
    if form == Form::Units {
        items.retain(|item| item.id.is_some());
    }
    let items = with_what_follows(outline, items);
    Some(Ok(if form == Form::Kiro {
        kiro(outline, &items)
    } else {
        Reading::of(form, outline, &items)
    }))
}

pub fn plain(outline: &Outline) -> Found {
    let mut items = items(outline);
    items.retain(|item| item.lines[0].part == Part::Work);
    let first = items.first()?.lines[0].number;
    let is_outcome = |item: &&Section| {
        regex!(r"(?i)\b(pass(es)?|works?( correctly| as expected)?|succeeds|successfully|is green|exists?|(are|is|has been) \w+ed)\W*$").is_match(item.title)
    };
    let is_announced = |item: &&Section| {
        let above =
            outline.headings().filter(|(at, _)| outline.span_of(*at).contains(&item.span.start));
        let name = regex!(
            r"(?i)\b(tasks?|to.?dos?|checklist|steps|work items|implementation|phase|progress)\b"
        );
        above.filter(|(at, _)| *at > 0).any(|(_, heading)| name.is_match(&heading.text))
    };
    let work = outline
        .lines
        .iter()
        .filter(|line| line.part == Part::Work && line.level().is_none())
        .count();
    let listed: usize = items.iter().map(|item| item.lines.len()).sum();
    let mut lists = items.chunk_by(|one, next| one.under == next.under);
    if let Some(list) = lists.find(|list| 2 * list.iter().filter(is_outcome).count() > list.len()) {
        return Some(Err(format!(
            "its boxes from line {} read as criteria, and not as tasks",
            list[0].lines[0].number
        )));
    }
    let is_list_of_tasks = |item: &Section| {
        let heading = heading_of(outline, item);
        heading.level().is_some() && regex!(r"(?i)\b(tasks|to.?dos?)\b").is_match(&heading.text)
    };
    if let Some(line) = other_work(outline, &items).filter(|_| !items.iter().all(is_list_of_tasks))
    {
        return Some(Err(format!(
            "its boxes are not all of its work, which goes on at line {line}"
        )));
    }
    Some(if work > 3 * listed + 10 && items.iter().take(50).any(|item| !is_announced(&item)) {
        Err(format!(
            "it is mostly prose, and nothing says that its boxes, from line {first}, are its tasks"
        ))
    } else {
        Ok(Reading::of(Form::Checklist, outline, &with_what_follows(outline, items)))
    })
}

/// The line of a numbered part, or of a table of tasks, that no box stands for.
fn other_work(outline: &Outline, items: &[Section]) -> Option<usize> {
    let numbered = regex!(
        r"(?i)^\W*(\d+[.)]\s|(phase|step|stage|part|milestone|task)\s+(\d|[IVX]+\b|one\b|two\b))"
    );
    let is_part = |line: &Line| match line.kind {
        Kind::Heading(_) | Kind::Prose => line.starts_block && numbered.is_match(&line.text),
        Kind::Row { header } => {
            header && regex!(r"(?i)(^|\t)\s*(task|step)s?\s*\t").is_match(&line.text)
        }
        _ => false,
    };
    let parts: Vec<_> = (0..outline.lines.len())
        .filter(|&at| outline.lines[at].part == Part::Work && is_part(&outline.lines[at]))
        .collect();
    let has_no_box = |&(place, &at): &(usize, &usize)| {
        let line = &outline.lines[at];
        let next = parts.get(place + 1).map_or(usize::MAX, |&next| outline.lines[next].span.start);
        let end = match line.kind {
            Kind::Heading(_) => outline.span_of(at).end,
            Kind::Prose => next,
            _ => line.span.end,
        };
        items
            .get(items.partition_point(|item| item.span.start < line.span.start))
            .is_none_or(|item| item.span.start >= end)
    };
    parts.iter().enumerate().find(has_no_box).map(|(_, &at)| outline.lines[at].number)
}

/// Whether `section` is a list of boxes, with at most a few lines around that and no criteria of its own.
pub fn fills(outline: &Outline, section: &Section) -> bool {
    let work = || {
        outline
            .within(&section.span)
            .iter()
            .filter(|line| line.part == Part::Work && line.starts_block)
    };
    let boxes = work().filter(|line| line.mark().is_some()).count();
    boxes > 0
        && work().filter(|line| line.mark().is_none() && line.level().is_none()).count() <= 2
        && section.lines.iter().all(|line| line.part != Part::Criteria)
        && work().all(|line| line.kind != Kind::Code)
}

/// The outermost boxes that are not out of scope.
pub fn items<'a>(outline: &'a Outline) -> Vec<Section<'a>> {
    let mut sections = Vec::<Section>::new();
    let mut under = 0;
    for (at, line) in outline.lines.iter().enumerate() {
        let is_nested = sections.last().is_some_and(|last| last.span.contains(&line.span.start));
        if line.level().is_some() {
            under = line.number;
        } else if line.mark().is_some()
            && !is_nested
            && !line.text.trim().is_empty()
            && line.part != Part::OutOfScope
        {
            sections.push(Section { under, ..item(outline, at) });
        }
    }
    sections
}

fn item<'a>(outline: &'a Outline, at: usize) -> Section<'a> {
    let numbered = regex!(format!(
        r"(?i)^(?:\*\s*)?(?:(?:{TASK_WORDS}|unit)\s*({ID})|(t-?\d+[a-z]?|u\d+|\d+(?:\.\d+)+[a-z]?)|(\d+)[.):])[\s:：.)—–-]+(.*)"
    ));
    let line = &outline.lines[at];
    let found = numbered.captures(&line.text);
    let mut parts =
        found.iter().flat_map(|found| found.iter().skip(1).flatten()).map(|part| part.as_str());
    outline.section(at, parts.next(), parts.next().unwrap_or(&line.text), line.span.end)
}

fn place(outline: &Outline, line: &Line) -> usize {
    outline.lines.element_offset(line).unwrap_or_default()
}

/// Each item runs to the next, or to a heading, since its fields and criteria need not be indented.
fn with_what_follows<'a>(outline: &'a Outline, items: Vec<Section<'a>>) -> Vec<Section<'a>> {
    let starts: Vec<_> =
        items.iter().map(|item| item.span.start).chain([outline.source.len()]).collect();
    let extended = |(item, &next): (Section<'a>, &usize)| {
        let after = outline.within(&(item.span.end..next));
        let last =
            after.iter().position(|line| line.level().is_some() || line.part == Part::OutOfScope);
        // A line such as "Backend:" belongs to the list below it.
        let last = last.or(after
            .len()
            .checked_sub(1)
            .filter(|&last| next < outline.source.len() && after[last].text.ends_with(':')));
        let end = last
            .map_or(next, |last| outline.source[..after[last].span.start].rfind('\n').unwrap_or(0));
        Section {
            under: item.under,
            ..outline.section(
                place(outline, &item.lines[0]),
                item.id,
                item.title,
                end.max(item.span.end),
            )
        }
    };
    items.into_iter().zip(&starts[1..]).map(extended).collect()
}

/// The boxes `2.1` and `2.2` of the box `2.`, whether they are indented or not.
fn children<'a>(
    outline: &'a Outline,
    group: &Section<'a>,
    all: &[Section<'a>],
) -> Vec<Section<'a>> {
    let Some(id) = group.id.filter(|id| id.parse::<u32>().is_ok()) else { return Vec::new() };
    let is_child = |own: &Section| {
        own.id
            .and_then(|own| own.strip_prefix(id)?.strip_prefix('.')?.parse::<u32>().ok())
            .is_some()
    };
    let nested = group.lines[1..]
        .iter()
        .filter(|line| line.mark().is_some())
        .map(|line| item(outline, place(outline, line)));
    let later = all[all.partition_point(|own| own.span.start <= group.span.start)..]
        .iter()
        .take_while(|own| is_child(own));
    nested.filter(is_child).chain(later.cloned()).collect()
}

/// A box that only groups others is no task. `[ ]*` is optional, and `[-]` has been begun.
fn kiro(outline: &Outline, items: &[Section]) -> Reading {
    let mut tasks = Vec::new();
    let mut end = 0;
    for group in items {
        if group.span.start < end || tasks.len() >= MAX_READ {
            continue;
        }
        let children = children(outline, group, items);
        let own = children.first().map(|first| &outline.source[group.span.start..first.span.start]);
        for section in if children.is_empty() { std::slice::from_ref(group) } else { &children } {
            let mut declared = fields::read(section, outline.source);
            declared.context.extend(own.map(|text| text.trim().to_owned()));
            match section.lines[0].kind {
                Kind::Checkbox(Mark::Open, _) if section.lines[0].text.starts_with('*') => {
                    declared.task.mark = Mark::Other('*');
                }
                Kind::Checkbox(Mark::Other('-'), at) => {
                    (declared.task.mark, declared.task.boxes) = (Mark::Open, vec![at]);
                }
                _ => {}
            }
            if section.span == children.first().unwrap_or(group).span {
                declared.span.start = group.span.start;
            }
            end = section.span.end;
            tasks.push(declared);
        }
        if let (Kind::Checkbox(Mark::Open, at), Some(last), false) =
            (group.lines[0].kind, tasks.last_mut(), children.is_empty())
        {
            last.task.boxes.push(at);
        }
    }
    Reading::new(Form::Kiro, tasks)
}

/// The line that `item` stands under.
fn heading_of<'a>(outline: &'a Outline, item: &Section) -> &'a Line {
    &outline.lines[outline.lines.partition_point(|line| line.number < item.under)]
}
