//! The text of a plan that is in no task. Each piece goes to its tasks, goes to every worker, or is listed as left out.

use std::ops::Range;

use super::{
    fields::Declared,
    forms::Reading,
    left_out::{LeftOut, Reason},
    outline::{Line, Outline, Part},
};
use crate::{macros::regex, model::task::Mark};

/// A longer introduction is not repeated in each of its tasks.
const MAX_INTRODUCTION: usize = 8000;

#[derive(Default)]
pub struct Rest<'a> {
    pub out_of_scope: Vec<&'a str>,
    pub background: Vec<&'a str>,
    pub left_out: Vec<LeftOut>,
}

/// The sections that have the word in their heading.
pub fn constraints<'a>(outline: &Outline<'a>, tasks: &[Declared]) -> Vec<&'a str> {
    let text = |(at, line): (usize, &Line)| {
        let Range { start, end } = outline.span_of(at);
        let next = tasks.iter().map(|task| task.span.start).find(|&next| next > line.span.start);
        outline.source[start..end.min(next.unwrap_or(end))].trim()
    };
    let is_outside = |line: &Line| !tasks.iter().any(|task| task.span.contains(&line.span.start));
    outline
        .headings()
        .filter(|(_, line)| is_constraints(line) && is_outside(line))
        .map(text)
        .collect()
}

fn is_constraints(line: &Line) -> bool {
    regex!("(?i)constraints").is_match(&line.text)
}

pub fn share<'a>(outline: &Outline<'a>, Reading { form, tasks, .. }: &mut Reading) -> Rest<'a> {
    let mut rest = Rest::default();
    let mut has_own_criteria = false;
    let spans: Vec<_> = tasks.iter().map(|task| task.span.clone()).collect();
    let inside = |span: &Range<usize>| {
        spans.partition_point(|own| own.start < span.start)
            ..spans.partition_point(|own| own.start < span.end)
    };
    // The sections that the piece is in, from the outermost.
    let mut sections: Vec<(&Line, Range<usize>)> = Vec::new();
    for (span, at) in pieces(outline, &spans) {
        let text = outline.source[span.clone()].trim();
        let lines = outline.within(&span);
        let (Some(first), true) = (lines.first(), text.contains(char::is_alphanumeric)) else {
            if form.needs_background() && text.contains(char::is_alphanumeric) {
                rest.background.push(text);
            }
            continue;
        };
        sections.retain(|(_, own)| own.contains(&span.start));
        sections.extend(at.map(|at| (&outline.lines[at], outline.span_of(at))));
        let group =
            sections.iter().rev().map(|(_, own)| inside(own)).find(|group| !group.is_empty());
        let group = group.filter(|group| group.len() < spans.len());
        let previous = inside(&(0..span.start)).last();
        let is_between = previous.is_some_and(|previous| previous + 1 < spans.len());
        let follows = |task: &usize| {
            outline.source[spans[*task].end.min(span.start)..span.start].trim().is_empty()
        };
        let owner = previous.filter(|task| match &group {
            Some(group) if group.contains(task) => true,
            _ => is_between || (has_own_criteria && follows(task)),
        });
        let open_boxes = lines.iter().filter(|line| line.mark() == Some(Mark::Open)).count();
        let reason = match (first.part, owner, &group) {
            (Part::OutOfScope, ..) => {
                rest.out_of_scope.push(text);
                Reason::OutOfScope
            }
            (Part::Criteria, Some(owner), _) => {
                tasks[owner].add_criteria(text, lines);
                has_own_criteria = true;
                continue;
            }
            (Part::Criteria, ..) => Reason::Criteria,
            _ if sections.iter().any(|(heading, _)| is_constraints(heading)) => continue,
            (.., Some(group))
                if text.len() + tasks[group.start].context.concat().len() <= MAX_INTRODUCTION =>
            {
                for task in &mut tasks[group.clone()] {
                    task.context.push(text.into());
                }
                if open_boxes == 0 {
                    continue;
                }
                Reason::Background
            }
            _ => Reason::Background,
        };
        let is_heading_alone = lines.len() == 1 && at.is_some();
        if form.needs_background() && reason != Reason::OutOfScope && !is_heading_alone {
            rest.background.push(text);
        }
        let is_opening = previous.is_none() && span.start <= outline.lines[0].span.start;
        let is_given = reason == Reason::Background && (form.needs_background() || is_opening);
        if open_boxes > 0 || reason == Reason::OutOfScope || !(is_given || is_heading_alone) {
            let title = sections
                .last()
                .filter(|_| first.part == Part::Work)
                .map_or(first, |(heading, _)| heading);
            rest.left_out
                .push(LeftOut { open_boxes, ..LeftOut::new(first.number, &title.text, reason) });
        }
    }
    rest
}

/// What `tasks` leave, cut at each heading and where the part changes. With each is its heading's place, if it has one.
fn pieces(outline: &Outline, tasks: &[Range<usize>]) -> Vec<(Range<usize>, Option<usize>)> {
    let mut cuts = vec![(0, None)];
    let mut part = Part::Work;
    for (at, line) in outline.lines.iter().enumerate() {
        if line.level().is_some() || (line.part != part && line.starts_block) {
            let start = outline.source[..line.span.start].rfind('\n').map_or(0, |end| end + 1);
            cuts.push((start, line.level().map(|_| at)));
            part = line.part;
        }
    }
    cuts.extend(tasks.iter().flat_map(|task| [(task.start, None), (task.end, None)]));
    cuts.push((outline.source.len(), None));
    cuts.sort();
    let is_in_task = |at: usize| {
        tasks[..tasks.partition_point(|task| task.start <= at)]
            .last()
            .is_some_and(|task| at < task.end)
    };
    let piece = |pair: &[(usize, Option<usize>)]| (pair[0].0..pair[1].0, pair[0].1);
    cuts.windows(2)
        .map(piece)
        .filter(|(span, _)| !span.is_empty() && !is_in_task(span.start))
        .collect()
}
