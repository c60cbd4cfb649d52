//! Which lines of a plan say what to do, which say how to judge it, and which say what not to do.

use super::outline::{Kind, Line, Outline, Part};
use crate::macros::regex;

impl<'a> Outline<'a> {
    pub fn with_parts(source: &'a str) -> Self {
        let mut outline = Self::plain(source);
        mark(&mut outline.lines);
        outline
    }
}

/// A heading names the part of its whole section. A label such as "Done when:" names that of the list below it.
fn mark(lines: &mut [Line]) {
    let mut sections = Vec::<(usize, Part)>::new();
    let mut list = None::<(Part, usize)>;
    for (at, line) in lines.iter_mut().enumerate() {
        list = list.filter(|(_, end)| line.span.start < *end);
        match line.kind {
            Kind::Heading(level) => {
                sections.retain(|(own, _)| *own < level);
                let is_title = at == 0 && level == 1;
                sections.push((level, if is_title { Part::Work } else { named(&line.text) }));
                list = None;
            }
            Kind::Prose | Kind::Item => {
                match (named(line.text.split([':', '：']).next().unwrap_or_default()), line.kind) {
                    // A line of prose that an item wraps onto ends no list.
                    (Part::Work, Kind::Prose) if line.starts_block => list = None,
                    (Part::Work, _) => {}
                    (part, Kind::Item) => list = Some((part, line.span.end)),
                    (part, _) if line.starts_block => list = Some((part, usize::MAX)),
                    _ => {}
                }
            }
            _ => {}
        }
        line.part = sections
            .iter()
            .map(|(_, part)| *part)
            .chain(list.map(|(part, _)| part))
            .max()
            .unwrap_or(Part::Work);
    }
}

/// Most words count only as the whole name, since "Input validation" is work.
fn named(name: &str) -> Part {
    let name = regex!(r"\(.*\)|^[^A-Za-z]+|[^A-Za-z]+$")
        .replace_all(name, "")
        .replace('’', "'")
        .to_lowercase();
    let out = regex!(
        r"(?x)^(explicit(ly)?\ )?(out.of.scope|non.?goals?|not\ (in\ scope|doing|planned|included|now)|what\ (we|i)('re|\ are|'m|\ am)\ not\ doing
        |won'?t\ (do|fix|have)|deferred|scope\ boundaries|icebox|someday|post.mvp)\b
        |^(future( \ (work|enhancements?|improvements?|considerations?|ideas|features|phases?|extensions?))?|later|maybe\ later|exclusions)$"
    );
    let criteria = regex!(
        r"(?x)^((\w+|phase\ \d+)\ )?((acceptance|success|exit|completion|done|validation|verification)\ criteria|definition\ of\ done)\b
        |^((automated|manual|final|overall|post.\w+|phase\ \d+)\ )?(acceptance|validation|verification|verify|qa|testing\ checklist|manual\ testing)
          (\ (and|&)\ (acceptance|validation|verification|testing))?(\ (checklist|checks?|commands|steps|plan|tests|gates?|strategy|loop))?$
        |^((done|complete|finished)\ when|dod|success\ metrics|test\ (plan|scenarios)|quality\ gates|(review|pre.?merge|completion)\ checklist
          |(open|unresolved)\ questions|risks)$"
    );
    match name.trim() {
        name if name.len() > 60 => Part::Work,
        name if out.is_match(name) => Part::OutOfScope,
        name if criteria.is_match(name) => Part::Criteria,
        _ => Part::Work,
    }
}
