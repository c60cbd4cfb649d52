//! GSD's plans, whose tasks are XML elements inside Markdown.

use super::{Form, Found, Reading};
use crate::{
    inputs::plan::{
        MAX_READ,
        fields::{self, Declared, add_files, listed_paths},
        left_out::{LeftOut, Reason},
        outline::{Kind, Line, Outline},
    },
    macros::regex,
};

pub fn read(outline: &Outline) -> Found {
    let source = outline.source;
    let is_fenced = |at: usize| {
        let is_fence = |line: &Line| {
            line.kind == Kind::Code && source[line.span.clone()].starts_with(['`', '~'])
        };
        outline.lines.iter().any(|line| line.span.contains(&at) && is_fence(line))
    };
    // No XML parser reads such a plan, since its text has a bare `<` or `&` wherever it likes.
    let element_of_task = regex!(r"(?ism)^[ \t]*<task(\s[^>]*)?>(.*?)</task>");
    // A task in a code block is an example. After the first, Markdown can no longer tell where those are.
    element_of_task.find(source).filter(|first| !is_fenced(first.start()))?;
    let mut reading = Reading::new(Form::Gsd, Vec::new());
    for found in element_of_task.captures_iter(source).take(MAX_READ) {
        let whole = found.get(0)?;
        let inside = &found[2];
        let line = outline.line_at(whole.start());
        let name = ["name", "title", "what-built", "decision", "action"]
            .iter()
            .find_map(|tag| element(inside, tag));
        let title =
            regex!(r"(?i)^task\s*[\d.]+\s*[:.—–-]\s*").replace(name.unwrap_or(inside.trim()), "");
        if found.get(1).is_some_and(|kind| kind.as_str().to_lowercase().contains("checkpoint")) {
            reading.left_out.push(LeftOut::new(line, &title, Reason::ForAPerson));
            continue;
        }
        let mut declared = Declared::new(
            &(reading.tasks.len() + 1).to_string(),
            &title,
            whole.as_str().trim(),
            line,
        );
        for files in element(inside, "files").unwrap_or_default().lines() {
            add_files(&mut declared.task, listed_paths(files.trim_start_matches([' ', '-'])));
        }
        let verify = element(inside, "verify").unwrap_or_default();
        let automated = element(verify, "automated")
            .filter(|command| !command.contains('\n') && !command.contains("MISSING"));
        let automated = automated
            .map(|command| command.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"));
        // A `cd` to the author's own checkout would test that, and not the work.
        let command =
            automated.filter(|command| fields::is_command(command) && !command.contains("cd /"));
        let bare = Some(verify).filter(|text| is_bare_command(text)).map(Into::into);
        declared.task.acceptance.extend(command.or(fields::command(verify)).or(bare));
        declared.span = whole.range();
        reading.tasks.push(declared);
    }
    reading.goal =
        element(source, "objective").and_then(|text| text.lines().next()).map(Into::into);
    if reading.tasks.is_empty() {
        (!reading.left_out.is_empty())
            .then(|| Err("all its tasks are checkpoints, for a person".into()))
    } else {
        Some(Ok(reading.in_sequence()))
    }
}

/// A `<verify>` is more often a sentence that begins with a command, as in "npm test passes".
fn is_bare_command(text: &str) -> bool {
    let call = regex!(
        r"^((npm|pnpm|yarn|bun) (test|run \S+)|(npx )?(tsc|jest|vitest run)|(python3? -m )?pytest|(cargo|go) (test|build|check|vet)|make \w+)((?: \S+)*)$"
    );
    let is_argument = |word: &str| {
        word.contains(['-', '/', '.', '_', ':'])
            && regex!(r"^[\w./:=*-]*[\w/*-]$|^\./\.\.\.$").is_match(word)
    };
    let arguments =
        call.captures(text).and_then(|found| found.iter().flatten().last()).map(|all| all.as_str());
    arguments.is_some_and(|all| {
        all.starts_with(" -- ") && all.split_whitespace().count() == 2
            || all.split_whitespace().all(is_argument)
    })
}

fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let lower = text.to_ascii_lowercase();
    let start = lower.find(&format!("<{tag}>"))? + tag.len() + 2;
    Some(text[start..start + lower[start..].find(&format!("</{tag}>"))?].trim())
}
