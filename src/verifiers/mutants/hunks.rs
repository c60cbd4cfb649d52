//! The hunks of a change to a source file, and the file with each undone.

use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use crate::{macros::regex, model::diff::Versions, verifiers::change::inline_tests::Parts};

pub struct Hunk<'a> {
    /// As `path:first-last`.
    pub place: String,
    pub file: &'a Versions,
    /// The indexes of its lines in the new text, and what stood there.
    lines: Range<usize>,
    before: String,
}

impl Hunk<'_> {
    /// The file's text with this hunk alone undone.
    pub fn undone(&self) -> String {
        let parts = Parts::of(&self.file.path, &self.file.new);
        let source = parts.source_lines();
        let is_source = |at: usize| source.binary_search_by_key(&(at + 1), |line| line.0).is_ok();
        let mut lines: Vec<_> = self.file.new.split_inclusive('\n').collect();
        for at in self.lines.clone().filter(|&at| is_source(at)) {
            lines[at] = "";
        }
        lines.insert(self.lines.start, &self.before);
        lines.concat()
    }
}

/// The hunks that change more than comments, layout or inline tests.
pub fn hunks(file: &Versions) -> Vec<Hunk<'_>> {
    let [old, new] = [&file.old, &file.new].map(|text| Parts::of(&file.path, text).source_lines());
    let [old_lines, new_lines] =
        [&old, &new].map(|lines| lines.iter().map(|line| line.1).collect::<Vec<_>>());
    let [old_code, new_code] = [&old_lines, &new_lines].map(|lines| code(&file.path, lines));
    let hunk = |group: Vec<DiffOp>| {
        let changes: Vec<_> = group.iter().filter(|op| op.tag() != DiffTag::Equal).collect();
        let first = changes.first()?;
        let last = changes.last()?;
        let from = first.new_range().start;
        let to = last.new_range().end;
        let before = &old_lines[first.old_range().start..last.old_range().end];
        let old_code = old_code[first.old_range().start..last.old_range().end].iter().flatten();
        if old_code.eq(new_code[from..to].iter().flatten()) {
            return None;
        }
        // Where lines were only removed, the hunk is empty and follows the line above.
        let lines = if from < to {
            new[from].0 - 1..new[to - 1].0
        } else {
            from.checked_sub(1).map_or(0..0, |above| new[above].0..new[above].0)
        };
        let last = lines.end.max(1);
        let place = format!("{}:{}-{last}", file.path, last.min(lines.start + 1));
        Some(Hunk { place, file, lines, before: before.concat() })
    };
    let changes = capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines);
    group_diff_ops(changes, 1).into_iter().filter_map(hunk).collect()
}

/// What a test could notice of each of `lines`.
fn code<'a>(path: &str, lines: &[&'a str]) -> Vec<Option<&'a str>> {
    let is_indented = regex!(r"\.(pyx?|hs|nim)$").is_match(path);
    let uses_hashes = regex!(r"\.(pyx?|rb|(ba|z)?sh|p[lm]|r|jl|exs?|nim)$").is_match(path);
    let mut in_block = false;
    let of_line = |line: &&'a str| {
        let text = line.trim();
        let is_block = in_block || (!uses_hashes && text.starts_with("/*"));
        in_block = is_block && !text.contains("*/");
        let is_comment = text.is_empty()
            || text.starts_with(if uses_hashes { "#" } else { "//" })
            || (is_block && (in_block || text.ends_with("*/")));
        (!is_comment).then(|| if is_indented { line.trim_end() } else { text })
    };
    lines.iter().map(of_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hunk_is_undone_alone() {
        let tests = "#[test]\nfn t() {}\n";
        for (path, old, new, expected) in [
            (
                "a.py",
                "a\n1\n2\n3\nb\n",
                "A\n1\n2\n3\nB\nC\n",
                "a.py:1-1 a 1 2 3 B C, a.py:5-6 A 1 2 3 b",
            ),
            ("a.py", "a\nb\nc\n", "a\nc\n", "a.py:1-1 a b c"),
            ("a.py", "a\nb\n", "b\n", "a.py:1-1 a b"),
            ("a.py", "", "a\nb\n", "a.py:1-2 "),
            ("a.py", "a\n", "# Why.\n\na\n", ""),
            ("a.py", "a\n", "  a\n", "a.py:1-1 a"),
            ("a.go", "a\n", "// Why.\n\ta\r\n", ""),
            ("a.js", "a\n", "/**\n * Why.\n */\na\n", ""),
            ("a.js", "a\n * 2\n", "a\n * 3\n", "a.js:2-2 a  * 2"),
            ("a.rs", "a\n", &format!("a\n{tests}"), ""),
            ("a.rs", "a\n", &format!("b\n{tests}c\n"), "a.rs:1-4 a #[test] fn t() {}"),
        ] {
            let file = Versions {
                path: path.into(),
                old: old.into(),
                new: new.into(),
                ..Versions::default()
            };
            let shown =
                |hunk: &Hunk| format!("{} {}", hunk.place, hunk.undone().trim().replace('\n', " "));
            assert_eq!(hunks(&file).iter().map(shown).collect::<Vec<_>>().join(", "), expected);
        }
    }
}
