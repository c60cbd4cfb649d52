//! What one task's section declares: its files, its commands, and the words that name its needs.

use std::ops::Range;

use super::outline::{Kind, Line, Part, Section};
use crate::{
    inputs::text::headline,
    macros::regex,
    model::task::{Mark, Task},
};

/// A task, and what can only be understood beside the others.
#[derive(Default)]
pub struct Declared {
    pub task: Task,
    pub span: Range<usize>,
    /// What the plan says of the group that it is in.
    pub context: Vec<String>,
    /// Whether it needs the task before it, unless it names others.
    pub follows: bool,
    pub has_own_id: bool,
    /// Whether it is one item of a checklist, rather than a section.
    pub is_item: bool,
    /// Each statement of dependencies, with its line.
    pub depends: Vec<(usize, String)>,
    pub consumes: Vec<String>,
    pub produces: Vec<String>,
    pub group: Option<String>,
    /// Spec Kit's `[P]`, with the line of the heading that bounds its run of parallel tasks.
    pub parallel_under: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Files,
    Depends,
    Consumes,
    Produces,
    Group,
    Acceptance,
    Run,
    Expected,
    Commit,
}

fn label(name: &str) -> Option<Label> {
    let files = regex!(
        "^((new |modified |affected |key |target )?files?( to .*| touched| changed| affected| modified| created)?|write scope|create|modify|tests?|delete|remove|rewrite|\
         rename|move|edit|update|fichiers?|datei(en)?|archivos?|arquivos?|pliki|файлы?|文件|ファイル|파일)$"
    );
    let depends = regex!(
        "^(depends( on)?|dependenc(y|ies)|deps|requires|needs|after|blocked by|prerequisites?|\
         dépend de|depende de|dependencias|abhängig von|зависит от|зависимости|依赖|依存|의존성?)$"
    );
    Some(match name {
        _ if files.is_match(name) => Label::Files,
        _ if depends.is_match(name) => Label::Depends,
        "consumes" => Label::Consumes,
        "produces" => Label::Produces,
        "parallel group" | "wave" => Label::Group,
        "acceptance" | "verify" | "verification" => Label::Acceptance,
        "run" => Label::Run,
        "expected" => Label::Expected,
        "commit" | "commit message" => Label::Commit,
        _ => return None,
    })
}

pub fn read(section: &Section, source: &str) -> Declared {
    let first = &section.lines[0];
    let title = regex!(r"^(\[\w+\]\s*)+").replace(section.title, "");
    let mut declared = Declared {
        task: Task {
            id: section.id.unwrap_or_default().into(),
            title: headline(&title, 200),
            line: first.number,
            text: source[section.span.clone()].trim().into(),
            mark: mark(section),
            boxes: boxes(section.lines)
                .filter(|(mark, _)| *mark == Mark::Open)
                .map(|(_, at)| at)
                .collect(),
            ..Task::default()
        },
        span: section.span.clone(),
        has_own_id: section.id.is_some(),
        is_item: first.level().is_none(),
        parallel_under: section.title.contains("[P]").then_some(section.under),
        ..Declared::default()
    };
    // A label with no value heads the list below it.
    let mut heads = None;
    let mut last_run = None;
    for line in &section.lines[1..] {
        let (own, value) = match line.field().and_then(|(name, value)| Some((label(&name)?, value)))
        {
            // In a list of files, "Verify" names one that is only to be looked at.
            Some((Label::Acceptance, _))
                if heads == Some(Label::Files) && line.kind == Kind::Item =>
            {
                continue;
            }
            Some((label, value))
                if line.mark().is_none() || matches!(label, Label::Acceptance | Label::Run) =>
            {
                (Some(label), value)
            }
            _ => (None, line.text.as_str()),
        };
        // A block of one line is as good as a code span.
        let block = (line.kind == Kind::Code)
            .then(|| format!("`{}`", value.trim()))
            .filter(|span| !span.contains('\n'));
        let is_headed = line.kind == Kind::Item || (block.is_some() && heads != Some(Label::Files));
        let value = block.as_deref().unwrap_or(value);
        match own.or(heads.filter(|_| is_headed)) {
            _ if value.is_empty() || line.part == Part::OutOfScope => {}
            Some(Label::Run) => last_run = command(value),
            // A superpowers plan runs each test twice, and expects the first run to fail.
            Some(Label::Expected)
                if regex!(r"(?i)^(all )?(\d+ )?(tests? )?pass").is_match(value) =>
            {
                declared.task.acceptance.extend(last_run.take());
            }
            Some(label) => declared.take(label, value, line.number),
            None if gives_path(line) => declared.take(Label::Files, value, line.number),
            None => {}
        }
        // With no colon, or after another field on the same line.
        let loose = regex!(r"(?i)(?:^|[|·]\s*)depends on:?\s+([^|·]+)").captures(&line.text);
        if let Some(found) =
            loose.filter(|_| own != Some(Label::Depends) && line.kind != Kind::Code)
        {
            declared.depends.push((line.number, found[1].into()));
        }
        if value.is_empty() || line.kind != Kind::Item {
            heads = own.filter(|_| value.is_empty());
        }
        if let Some(found) =
            regex!(r#"git commit .*?-a?m\s+(?:"([^"$\n]+)"|'([^'\n]+)')"#).captures(&line.text)
        {
            declared.task.commit_message =
                found.iter().skip(1).flatten().next().map(|m| m.as_str().into());
        }
    }
    if let Some(found) =
        regex!(r"(?i)[(\[,;]\s*(?:depends on|blocked by):?\s+([^)\]]+)").captures(&first.text)
    {
        declared.depends.push((first.number, found[1].into()));
    }
    if first.level().is_none() && declared.task.files.is_none() {
        declared.task.files = Some(paths_in_prose(section.title)).filter(|paths| !paths.is_empty());
    }
    declared
}

impl Declared {
    /// For a form that is not read as Markdown.
    pub fn new(id: &str, title: &str, text: &str, line: usize) -> Self {
        let task = Task {
            id: id.into(),
            title: headline(title, 200),
            text: text.into(),
            line,
            ..Task::default()
        };
        Self { task, has_own_id: true, ..Self::default() }
    }

    pub fn with_status(mut self, status: Option<&str>) -> Self {
        self.task.mark = match status
            .unwrap_or_default()
            .to_lowercase()
            .trim_matches(|c: char| !c.is_alphabetic())
        {
            "done" | "completed" | "complete" => Mark::Ticked,
            "cancelled" | "canceled" | "deferred" | "won't do" => Mark::Other('-'),
            _ => Mark::Open,
        };
        self
    }

    /// For those that stand after it, in a section of their own.
    pub fn add_criteria(&mut self, text: &str, lines: &[Line]) {
        self.task.text += &format!("\n\n{text}");
        self.task
            .boxes
            .extend(boxes(lines).filter(|(mark, _)| *mark == Mark::Open).map(|(_, at)| at));
    }

    /// With all of its text.
    pub fn to_task(&self) -> Task {
        match self.context.join("\n\n") {
            context if context.is_empty() => self.task.clone(),
            context => Task {
                text: format!("{}\n\nIt is one of the tasks under:\n\n{context}", self.task.text),
                ..self.task.clone()
            },
        }
    }

    fn take(&mut self, label: Label, value: &str, line: usize) {
        match label {
            Label::Files => add_files(&mut self.task, listed_paths(value)),
            Label::Depends => self.depends.push((line, value.into())),
            Label::Consumes => self.consumes.push(value.into()),
            Label::Produces => self.produces.push(value.into()),
            Label::Group => {
                self.group = value
                    .split([' ', '|'])
                    .find(|w| !w.eq_ignore_ascii_case("wave"))
                    .map(Into::into);
            }
            Label::Acceptance => self.task.acceptance.extend(command(value)),
            Label::Commit => self.task.commit_message = Some(value.trim_matches(['`', '"']).into()),
            Label::Run | Label::Expected => {}
        }
    }
}

pub fn add_files(task: &mut Task, paths: Vec<String>) {
    for path in paths {
        let files = task.files.get_or_insert_default();
        if !files.contains(&path) {
            files.push(path);
        }
    }
}

fn boxes(lines: &[Line]) -> impl Iterator<Item = (Mark, usize)> {
    lines.iter().filter(|line| line.part != Part::OutOfScope).filter_map(|line| match line.kind {
        Kind::Checkbox(mark, at) => Some((mark, at)),
        _ => None,
    })
}

fn mark(section: &Section) -> Mark {
    let marks = || boxes(section.lines).map(|(mark, _)| mark);
    match section.lines[0].kind {
        Kind::Checkbox(mark, _) => mark,
        _ if marks().any(|mark| mark == Mark::Open) => Mark::Open,
        _ if says_done(section) => Mark::Ticked,
        _ => marks().find(|&mark| mark != Mark::Ticked).or(marks().next()).unwrap_or_default(),
    }
}

/// In its heading, or in a status below that.
fn says_done(section: &Section) -> bool {
    let is_status = |(name, value): (String, &str)| {
        name == "status" && regex!(r"(?i)^\W*(done|completed?)\b").is_match(value)
    };
    regex!(r"(?i)^\[x\]|✅|[✓✔]\W*$|[(\[—–-]\s*(done|completed?)\W*$")
        .is_match(&section.lines[0].text)
        || section.lines.iter().take(4).filter_map(Line::field).any(is_status)
}

/// Most authors tick criteria as they are met, but some write them ticked from the start.
pub fn is_done_by_criteria_alone(section: &Section) -> bool {
    let mut boxes = section.lines.iter().filter(|line| line.mark().is_some());
    mark(section) == Mark::Ticked
        && !says_done(section)
        && boxes.all(|line| line.part != Part::Work)
}

/// A value that is one command in a code span, and no more. Anything wordier is for a person to judge.
pub fn command(value: &str) -> Option<String> {
    span(value).filter(|text| is_command(text)).map(Into::into)
}

fn span(value: &str) -> Option<&str> {
    Some(regex!(r"(?i)^`([^`]+)`(?:\s+pass(?:es)?)?\.?$").captures(value)?.get(1)?.as_str())
}

/// Unlike a file's name, an expression, or a command with a `<placeholder>`.
pub fn is_command(text: &str) -> bool {
    let is_file = !text.contains(' ')
        && !paths_in_prose(text).is_empty()
        && !text.starts_with("./")
        && !text.ends_with(".sh");
    regex!(r"^(\w+=|[(!\[{]|[a-z./~][\w./+-]*(\s|$))").is_match(text)
        && !is_file
        && !regex!(r"<[a-z][\w-]*>").is_match(text)
}

/// Whether a field of this name gives files, as "Files" and "Modify" do.
pub fn names_files(name: &str) -> bool {
    label(name) == Some(Label::Files)
}

pub fn lists_files(lines: &[Line]) -> bool {
    let labelled = |line: &Line| line.field().is_some_and(|(name, _)| names_files(&name));
    lines.iter().any(|line| labelled(line) || gives_path(line))
}

/// Whether a line is like "- Utwórz: `src/a.rs`", in any language.
fn gives_path(line: &Line) -> bool {
    line.kind == Kind::Item
        && line.field().is_some_and(|(name, value)| {
            !regex!("read|ref|see|context|example").is_match(&name)
                && span(value).is_some_and(|span| !paths_in_prose(span).is_empty())
        })
}

/// The paths in a list of files, without the remarks after them.
pub fn listed_paths(value: &str) -> Vec<String> {
    let unlabelled = regex!(r"^[^`:/.]{1,24}[:：]\s").replace(value, "");
    let bare = regex!(r"(?:^|\s)[(（][^)）]*[)）]").replace_all(&unlabelled, " ");
    let list = regex!(r"\s[—–-]\s").split(&bare).next().unwrap_or_default();
    let mut spans = list.split('`').skip(1).step_by(2).peekable();
    if spans.peek().is_none() {
        return paths_in_prose(list);
    }
    // The first is a file whatever it looks like, as `Makefile` is. A later one may be a function.
    let first = spans.next().filter(|_| list.trim_start().starts_with('`'));
    first
        .into_iter()
        .chain(spans.filter(|span| {
            is_path(span)
                || span.ends_with("file")
                || regex!(r"^[\w.-]+(/[\w.-]+)+$").is_match(span)
        }))
        .filter_map(tidy)
        .collect()
}

fn paths_in_prose(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || "`,;，、".contains(c));
    let words = words.map(|word| word.trim_start_matches('(').trim_end_matches(['.', ')', ':']));
    words
        .filter(|word| is_path(word) && !word.starts_with('/') && !word.contains('@'))
        .filter_map(tidy)
        .collect()
}

fn is_path(word: &str) -> bool {
    let extension = regex!(r"\.[a-z][a-z0-9]{0,9}(:[\d,–-]+)?$");
    // Without a folder, `config.load` must not pass for a file.
    let known = regex!(
        r"\.(md|txt|rs|py|go|[cm]?[jt]sx?|json|toml|ya?ml|lock|sh|css|html|sql|java|kt|rb|php|cs|swift|c|h|cpp|vue)(:[\d,–-]+)?$"
    );
    let nested = word.contains('/') && (extension.is_match(word) || word.ends_with(['/', '*']));
    (nested || known.is_match(word)) && !word.contains("://")
}

fn tidy(path: &str) -> Option<String> {
    let path = regex!(r":[\d, –-]+$|::.*$").replace(path.trim(), "").replace('\\', "/");
    Some(path.trim_start_matches("./").to_owned()).filter(|path| !path.is_empty())
}
