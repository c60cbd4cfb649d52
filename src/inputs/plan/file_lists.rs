//! The files that a ticket or a plan lists as those to change. A path in a sentence is not among them.

use super::{
    fields::{listed_paths, names_files},
    outline::{Kind, Line, Outline, Part},
};
use crate::{inputs::front_matter::FrontMatter, macros::regex};

pub fn listed_files(source: &str) -> Vec<String> {
    let mut files = FrontMatter::split(source).0.list("files_modified").unwrap_or_default();
    for tag in regex!(r"(?m)^\s*<files>([^<]*)</files>").captures_iter(source) {
        files.extend(tag[1].lines().flat_map(leading_paths));
    }
    let mut is_in_list = false;
    for line in
        Outline::with_parts(source).lines.iter().filter(|line| line.part != Part::OutOfScope)
    {
        let is_item = matches!(line.kind, Kind::Item | Kind::Checkbox(..));
        match list_heading(line) {
            Some(inline) => {
                files.extend(leading_paths(inline));
                is_in_list = inline.is_empty();
            }
            None if !is_item => is_in_list = false,
            None if !is_in_list => {}
            None => match line.field() {
                Some((name, value)) if names_files(&name) => files.extend(leading_paths(value)),
                // Another label, such as "Read:", may head a list of its own.
                Some((_, value)) => is_in_list = !value.is_empty(),
                None => files.extend(leading_paths(&line.text)),
            },
        }
    }
    files
}

/// If `line` begins a list of files: the part of the list that is on the same line.
fn list_heading(line: &Line) -> Option<&str> {
    let heading = regex!(
        r"(?i)^(?:(?:new |modified |affected |target )?files?(?: to (?:add|change|create|delete|edit|modify|touch|update)(?:(?:/| or | and )\w+)?| touched| changed| modified| created)?|write scope)\s*(?::\s*(.*))?$"
    );
    let found = heading.captures(&line.text).filter(|_| line.kind != Kind::Code)?;
    Some(found.get(1).map_or("", |inline| inline.as_str()))
}

/// The paths that an entry begins with.
fn leading_paths(entry: &str) -> Vec<String> {
    let entry = entry.trim().trim_start_matches("- ");
    let paths = listed_paths(entry);
    let start = entry.trim_start_matches('`').trim_start_matches("./").replace('\\', "/");
    if paths.first().is_some_and(|first| start.starts_with(first)) { paths } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_counts_and_a_sentence_does_not() {
        for text in [
            "### Task 1: CI\n**Files:**\n- Create: `a.rs`\n- Modify: `.ci/x.yml:3-9`",
            "**Files:** `a.rs`, `.ci/x.yml`",
            "## Files to change\n\n- .ci/x.yml (the matrix)",
            "Files:\n1. `./.ci/x.yml`",
            "---\nfiles_modified: [.ci/x.yml]\n---\n",
            "<task>\n  <files>a.rs, .ci/x.yml</files>\n</task>",
        ] {
            assert!(listed_files(text).contains(&".ci/x.yml".into()), "{text}");
        }
        for text in [
            "Update `.ci/x.yml`.",
            "## Steps to reproduce\n\n1. Edit `.ci/x.yml`",
            "## Steps to reproduce\n\n1. Edit: `.ci/x.yml`",
            "- [ ] T001 Fix the crash that .ci/x.yml shows",
            "## Relevant files\n- `.ci/x.yml`",
            "## Files to leave alone\n- `.ci/x.yml`",
            "**Files:**\n- Read: `.ci/x.yml`\n- Do not touch `.ci/x.yml`",
            "**Files:**\n- Do not touch:\n  - `.ci/x.yml`",
            "**Files:**\n- `a.rs`\n\nSee also:\n- `.ci/x.yml`",
            "## Out of scope\n**Files:** `.ci/x.yml`",
            "```\nFiles: .ci/x.yml\n```",
        ] {
            assert!(!listed_files(text).contains(&".ci/x.yml".into()), "{text}");
        }
    }
}
