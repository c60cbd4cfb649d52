//! Markdown as a flat list of lines, so that an example in a code block is never taken for a task.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex_lite::Captures;

use crate::{macros::regex, model::task::Mark};

pub struct Outline<'a> {
    pub source: &'a str,
    pub lines: Vec<Line>,
}

#[derive(Debug)]
pub struct Line {
    pub kind: Kind,
    pub part: Part,
    /// Without emphasis or a leading box. Code spans keep their backticks.
    pub text: String,
    pub number: usize,
    /// Whether it begins at the margin, outside any list.
    pub starts_block: bool,
    /// In the source. A list item's covers all that is nested in it.
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Heading(usize),
    Item,
    /// A list item with a box, and where the box's mark is in the source.
    Checkbox(Mark, usize),
    Prose,
    /// A table's header or row, with a tab after each cell.
    Row {
        header: bool,
    },
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Work,
    /// Also questions and risks, which are no more to be carried out than criteria are.
    Criteria,
    OutOfScope,
}

impl<'a> Outline<'a> {
    /// In which every line is work.
    pub fn plain(source: &'a str) -> Self {
        Self { source, lines: lines(source) }
    }

    /// Each heading, with its place among the lines.
    pub fn headings(&self) -> impl Iterator<Item = (usize, &Line)> {
        self.lines.iter().enumerate().filter(|(_, line)| line.level().is_some())
    }

    /// From the heading at `at` to the next of its level or above.
    pub fn span_of(&self, at: usize) -> Range<usize> {
        let closes =
            |line: &&Line| line.level().is_some() && line.level() <= self.lines[at].level();
        self.lines[at].span.start
            ..self.lines[at + 1..]
                .iter()
                .find(closes)
                .map_or(self.source.len(), |line| line.span.start)
    }

    /// The lines that start inside `span`.
    pub fn within(&self, span: &Range<usize>) -> &[Line] {
        let from = |at| self.lines.partition_point(|line| line.span.start < at);
        &self.lines[from(span.start)..from(span.end).max(from(span.start))]
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.source.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1
    }

    /// The task whose first line is the one at `at`.
    pub fn section<'s>(
        &'s self,
        at: usize,
        id: Option<&'s str>,
        title: &'s str,
        end: usize,
    ) -> Section<'s> {
        let lines = &self.lines[at..];
        let lines = &lines[..lines.partition_point(|line| line.span.start < end).max(1)];
        Section { id, title, lines, span: lines[0].span.start..end, under: 0 }
    }
}

impl Line {
    pub fn mark(&self) -> Option<Mark> {
        if let Kind::Checkbox(mark, _) = self.kind { Some(mark) } else { None }
    }

    pub fn level(&self) -> Option<usize> {
        match self.kind {
            Kind::Heading(level) => Some(level),
            _ => None,
        }
    }

    /// The label, in lower case, and the value of a line such as `**Depends on:** Task 1`.
    pub fn field(&self) -> Option<(String, &str)> {
        let (label, value) = match self.kind {
            Kind::Code | Kind::Row { .. } => return None,
            Kind::Heading(_) => self.text.split_once([':', '：']).unwrap_or((&self.text, "")),
            Kind::Prose if self.text.len() < 24 => {
                self.text.split_once([':', '：']).unwrap_or((&self.text, ""))
            }
            _ => self.text.split_once([':', '：'])?,
        };
        // Bold that ends in a colon is not emphasis to CommonMark when a letter follows.
        let trimmed = label.trim_matches(|c: char| !c.is_alphanumeric());
        let value = value.strip_prefix("**").unwrap_or(value).trim();
        (label.len() <= 48 && !label.contains('`')).then(|| (trimmed.to_lowercase(), value))
    }
}

fn lines(source: &str) -> Vec<Line> {
    let source = &*respaced(source);
    let breaks: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
    let line = |kind, span: Range<usize>, depth| Line {
        starts_block: depth == 0,
        kind,
        part: Part::Work,
        text: String::new(),
        number: breaks.partition_point(|&at| at < span.start) + 1,
        span,
    };
    let mut lines: Vec<Line> = Vec::new();
    // Whether the next text belongs to the last line.
    let mut open = false;
    let mut depth = 0;
    for (event, span) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let started = match &event {
            Event::Start(Tag::Heading { level, .. }) => Some(Kind::Heading(*level as usize)),
            Event::Start(Tag::Item) => Some(item(source, &span)),
            Event::Start(Tag::TableHead) => Some(Kind::Row { header: true }),
            Event::Start(Tag::TableRow) => Some(Kind::Row { header: false }),
            Event::Start(Tag::CodeBlock(_)) => Some(Kind::Code),
            Event::Text(_) | Event::Code(_) if !open => Some(Kind::Prose),
            _ => None,
        };
        open |= started.is_some();
        lines.extend(started.map(|kind| line(kind, span.clone(), depth)));
        match event {
            Event::Start(Tag::Item) => depth += 1,
            Event::End(TagEnd::Item) => depth -= 1,
            _ => {}
        }
        let Some(last) = lines.last_mut() else { continue };
        match event {
            Event::Text(text) => last.text.push_str(&text),
            Event::Code(code) => last.text.extend(["`", &code, "`"]),
            // In a path such as `pkg/__init__.py`, the underscores are no emphasis.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                if open && source[..span.start].ends_with('/') =>
            {
                last.text.push_str("__");
            }
            Event::End(TagEnd::TableCell) => last.text.push('\t'),
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::Item
                | TagEnd::CodeBlock
                | TagEnd::Table,
            ) => open = false,
            _ => {}
        }
    }
    for line in &mut lines {
        // Pasted text has no-break spaces, which `\s` does not match.
        line.text = line.text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    }
    for line in lines.iter_mut().filter(|line| matches!(line.kind, Kind::Checkbox(..))) {
        line.text = regex!(r"^\[.\]\s*").replace(&line.text, "").into();
    }
    lines
}

/// CommonMark takes a heading or an item for prose if a no-break space follows its marker, or a BOM comes before
/// it. It takes front matter for a heading. Each becomes as many blanks as it has bytes, so that every offset holds.
fn respaced(source: &str) -> String {
    let front = regex!(r"\A\x{feff}?(\s*---[ \t\r]*\n[\w-]+[ \t]*:(.*\n)+?---[ \t\r]*(\n|\z))?")
        .find(source);
    let (front, body) = source.split_at(front.map_or(0, |front| front.end()));
    let front = front.bytes().map(|byte| if byte == b'\n' { '\n' } else { '\r' });
    let body = regex!(r"(?m)^([ \t]*(?:#+|[-*+]|\d+[.)]))([\xa0\u2000-\u200a\u202f\u3000])")
        .replace_all(body, |found: &Captures| found[1].to_owned() + &" ".repeat(found[2].len()));
    front.chain(body.chars()).collect()
}

fn item(source: &str, span: &Range<usize>) -> Kind {
    let checkbox = regex!(r"^\s*(?:[-*+]|\d+[.)])\s+\[([^\]\n])\](?:[^(\[:]|$)");
    let first_line = source[span.clone()].trim_start_matches('\n');
    let Some(found) = checkbox.captures(first_line).and_then(|found| found.get(1)) else {
        return Kind::Item;
    };
    let at = span.end - first_line.len() + found.start();
    match found.as_str().chars().next() {
        Some('x' | 'X' | '✓' | '✔' | '✅') => Kind::Checkbox(Mark::Ticked, at),
        Some(blank) if blank.is_whitespace() => Kind::Checkbox(Mark::Open, at),
        // `[1]` and `[P]` are a footnote and a tag.
        Some(other) if !other.is_alphanumeric() => Kind::Checkbox(Mark::Other(other), at),
        _ => Kind::Item,
    }
}

/// The part of a plan that is one task.
#[derive(Clone)]
pub struct Section<'a> {
    /// `None` for an item that has no id of its own.
    pub id: Option<&'a str>,
    pub title: &'a str,
    pub lines: &'a [Line],
    pub span: Range<usize>,
    /// The line of the last heading before it.
    pub under: usize,
}
