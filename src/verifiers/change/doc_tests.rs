//! Doc tests: Python's and Rust's examples, which lie in the source that they test.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::{macros::regex, model::diff::Versions};

/// Begins an example in Python.
pub const PROMPT: &str = ">>> ";

/// The new text with the examples that it edits as they were; `None` if it edits none.
pub fn with_old_examples(file: &Versions) -> Option<String> {
    let [old, new] =
        [&file.old, &file.new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let [in_old, in_new] = [&old, &new].map(|lines| in_examples(&file.path, lines));
    let mut text = String::new();
    let mut is_edited = false;
    for change in capture_diff_slices(Algorithm::Patience, &old, &new) {
        let from = change.old_range();
        let to = change.new_range();
        let is_example = change.tag() != DiffTag::Equal
            && in_old[from.clone()].iter().chain(&in_new[to.clone()]).all(|inside| *inside);
        is_edited |= is_example && !from.is_empty();
        text += &if is_example { old[from].concat() } else { new[to].concat() };
    }
    is_edited.then_some(text)
}

/// For each of `lines`, whether it is an example's code or output.
fn in_examples(path: &str, lines: &[&str]) -> Vec<bool> {
    let mut is_inside = false;
    let mut next = |line: &str| {
        if !path.ends_with(".rs") {
            let ends = line.is_empty() || regex!(r#""""|\x27{3}|^```"#).is_match(line);
            is_inside = !ends && (is_inside || line.starts_with(PROMPT));
            return is_inside;
        }
        let doc = line.strip_prefix("///").or(line.strip_prefix("//!"));
        let is_fence = doc.is_some_and(|doc| doc.trim_start().starts_with("```"));
        is_inside = doc.is_some() && is_inside != is_fence;
        is_inside && !is_fence
    };
    lines.iter().map(|line| next(line.trim())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_examples_go_back() {
        for (path, form) in [
            (
                "a.py",
                "def f():\n    \"\"\"WORDS\n\n    >>> f()\n    VALUE\n    \"\"\"\n    return CODE\n",
            ),
            (
                "a.rs",
                "/// WORDS\n/// ```\n/// assert_eq!(f(), VALUE);\n/// ```\nfn f() -> u8 { CODE }\n",
            ),
        ] {
            let text = |words, value, code| {
                form.replace("WORDS", words).replace("VALUE", value).replace("CODE", code)
            };
            let to = |new| {
                with_old_examples(&Versions {
                    path: path.into(),
                    old: text("a", "6", "6"),
                    new,
                    ..Versions::default()
                })
            };
            assert_eq!(to(text("b", "7", "7")), Some(text("b", "6", "7")));
            assert_eq!(to(text("b", "6", "7")), None);
        }
    }
}
