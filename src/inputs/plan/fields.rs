//! What one task's section declares: its files, its commands, and the words that name its needs.

use super::outline::{Kind, Line, Section};
use crate::{
    inputs::text::headline,
    macros::regex,
    model::task::{Mark, Task},
};

/// A task, and what can only be understood beside the others.
#[derive(Default)]
pub struct Declared {
    pub task: Task,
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
        "^(files?( to .*| touched| changed)?|write scope|create|modify|tests?|delete|remove|rewrite|\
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
            boxes: boxes(section)
                .filter(|(mark, _)| *mark == Mark::Open)
                .map(|(_, at)| at)
                .collect(),
            ..Task::default()
        },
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
            Some((label, value)) if !matches!(line.kind, Kind::Checkbox(..)) => {
                (Some(label), value)
            }
            _ => (None, line.text.as_str()),
        };
        match own.or(heads.filter(|_| line.kind == Kind::Item)) {
            _ if value.is_empty() => {}
            Some(Label::Run) => last_run = command(value),
            // A superpowers plan runs each test twice, and expects the first run to fail.
            Some(Label::Expected)
                if regex!(r"(?i)^(all )?(\d+ )?(tests? )?pass").is_match(value) =>
            {
                declared.task.acceptance.extend(last_run.take())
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
                    .map(Into::into)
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

fn boxes<'a>(section: &'a Section) -> impl Iterator<Item = (Mark, usize)> + 'a {
    section.lines.iter().filter_map(|line| match line.kind {
        Kind::Checkbox(mark, at) => Some((mark, at)),
        _ => None,
    })
}

fn mark(section: &Section) -> Mark {
    let first = &section.lines[0];
    let marks = || boxes(section).map(|(mark, _)| mark);
    match first.kind {
        Kind::Checkbox(mark, _) => mark,
        _ if marks().any(|mark| mark == Mark::Open) => Mark::Open,
        _ if regex!(r"(?i)^\[x\]|^✅|✅$").is_match(&first.text) => Mark::Ticked,
        _ => marks().find(|&mark| mark != Mark::Ticked).or(marks().next()).unwrap_or_default(),
    }
}

/// A value that is one code span and no more. Anything wordier is for a person to judge.
fn command(value: &str) -> Option<String> {
    Some(regex!(r"(?i)^`([^`]+)`(?:\s+pass(?:es)?)?\.?$").captures(value)?[1].into())
}

pub fn lists_files(lines: &[Line]) -> bool {
    let labelled =
        |line: &Line| line.field().is_some_and(|(name, _)| label(&name) == Some(Label::Files));
    lines.iter().any(|line| labelled(line) || gives_path(line))
}

/// Whether a line is like "- Utwórz: `src/a.rs`", in any language.
fn gives_path(line: &Line) -> bool {
    line.kind == Kind::Item
        && line.field().is_some_and(|(name, value)| {
            !regex!("read|ref|see|context|example").is_match(&name)
                && command(value).is_some_and(|span| !paths_in_prose(&span).is_empty())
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
