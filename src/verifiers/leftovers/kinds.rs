//! Telling each kind of leftover from what only looks like one.

use crate::{
    ecosystems::source::is_manifest,
    macros::regex,
    model::{diff::FileDiff, leftover::MAX_FILE},
};

/// The first line on which `file` gains a conflict marker. A row of `=` alone is a heading's underline.
pub fn conflict_marker(file: &FileDiff) -> Option<u32> {
    let is_sample = regex!(r"(^|/)(fixtures?|testdata|__snapshots__)/|\.(snap|patch|diff)$");
    let mut added = file.added_lines().filter(|_| !is_sample.is_match(&file.path));
    added.find(|(_, line)| has_conflict_marker(line)).map(|(number, _)| number)
}

pub fn has_conflict_marker(text: &str) -> bool {
    (text.contains("<<<<<<<") || text.contains(">>>>>>>"))
        && regex!(r"(?m)^(<{7}|>{7})( [^\s<>]|\s*$)").is_match(text)
}

/// Whether a link at `path` to `target` leads out of the tracked files.
pub fn leaves(path: &str, target: &str) -> bool {
    let mut place: Vec<_> = path.split('/').collect();
    place.pop();
    for part in target.split('/') {
        match part {
            ".." if place.pop().is_none() => return true,
            "" | "." | ".." => {}
            name => place.push(name),
        }
    }
    target.starts_with('/') || place.first() == Some(&".git")
}

/// Whether the size of `file` is worth looking up. A lock file is as large as it has to be.
pub fn may_be_large(file: &FileDiff) -> bool {
    file.is_new()
        && !is_manifest(&file.path)
        && (file.size.is_none() || file.patch.len() as u64 > MAX_FILE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_told_from_underlines_and_samples() {
        for (path, lines, expected) in [
            ("a.py", " a\n+<<<<<<< HEAD\r", Some(2)),
            ("a.py", "+>>>>>>> 1a2b (Fix)", Some(1)),
            ("a.rst", "+Title\n+=======\n+>>>>>>>>>>\n+>>> a", None),
            ("a.py", "-<<<<<<< HEAD\n >>>>>>> b\n+  <<<<<<< c", None),
            ("t/fixtures/a.txt", "+<<<<<<< HEAD", None),
        ] {
            let patch = format!("diff\n+++ b\n@@ -1 +1 @@\n{lines}\n");
            let file = FileDiff { path: path.into(), patch, ..FileDiff::default() };
            assert_eq!(conflict_marker(&file), expected, "{lines}");
        }
    }

    #[test]
    fn a_link_may_point_anywhere_inside() {
        for (target, expected) in [
            ("b", false),
            ("../c/./d", false),
            ("/usr", true),
            ("../../app/b", true),
            ("../.git/x", true),
        ] {
            assert_eq!(leaves("a/link", target), expected, "{target}");
        }
    }
}
