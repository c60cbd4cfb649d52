//! A diff, file by file, with the lines that it touches.

use std::{cell::OnceCell, collections::BTreeSet};

use crate::macros::regex;

#[derive(Clone, Debug, Default)]
pub struct FileDiff {
    pub path: String,
    /// Its name before, if it was renamed.
    pub old_path: Option<String>,
    pub patch: String,
    /// Lines added and removed; `None` for a binary file.
    pub size: Option<usize>,
    /// Whether the project's attributes call it generated.
    pub is_generated: bool,
    pub touched: OnceCell<Touched>,
}

/// The numbers of the lines that a patch touches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Touched {
    /// The added lines, and the lines on either side of a place where lines were only removed.
    pub new: BTreeSet<u32>,
    pub removed: BTreeSet<u32>,
}

/// A changed file's whole text, before and after. It is empty where there is no such file.
#[derive(Clone, Debug, Default)]
pub struct Versions {
    pub old_path: String,
    pub path: String,
    pub old: String,
    pub new: String,
    /// The numbers of the lines of `new` that the change adds.
    pub added: BTreeSet<u32>,
}

impl FileDiff {
    pub fn is_new(&self) -> bool {
        self.patch.lines().nth(1).is_some_and(|line| line.starts_with("new file"))
    }

    /// Whether it is now a symbolic link, with a new target.
    pub fn is_link(&self) -> bool {
        regex!(r"(?m)^(new file mode|index \S+) 120000$").is_match(&self.patch)
    }

    /// The lines that it adds, by number.
    pub fn added_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        let mut next = None;
        self.patch.lines().filter_map(move |line| {
            let Some(number) = next.filter(|_| line.starts_with(['+', '-', ' ', '\\'])) else {
                let header = regex!(r"^@@ -\S+ \+(\d+)").captures(line);
                next = header.and_then(|found| found[1].parse::<u32>().ok());
                return None;
            };
            next = Some(number + u32::from(line.starts_with(['+', ' '])));
            Some((number, line.strip_prefix('+')?))
        })
    }

    pub fn is_deleted(&self) -> bool {
        self.patch.lines().nth(1).is_some_and(|line| line.starts_with("deleted file"))
            && !self.patch.contains("\nnew file mode")
    }

    pub fn touched(&self) -> &Touched {
        self.touched.get_or_init(|| self.read_hunks())
    }

    fn read_hunks(&self) -> Touched {
        let mut touched = Touched::default();
        let mut old = 0;
        let mut new = 0;
        let mut in_hunk = false;
        let mut has_gap = false;
        for line in self.patch.split('\n').filter(|line| !line.starts_with('\\')) {
            let mark = line.chars().next().filter(|_| in_hunk);
            if has_gap && !matches!(mark, Some('-' | '+')) {
                touched.new.extend([new.max(2) - 1, new]);
            }
            has_gap = mark == Some('-');
            match mark {
                Some(' ') => (old, new) = (old + 1, new + 1),
                Some('+') => {
                    touched.new.insert(new);
                    new += 1;
                }
                Some('-') => {
                    touched.removed.insert(old);
                    old += 1;
                }
                _ => {
                    let header = regex!(r"^@@ -(\d+)\S* \+(\d+)").captures(line);
                    let start = |side| {
                        header
                            .as_ref()
                            .and_then(|found| found.get(side)?.as_str().parse().ok())
                            .unwrap_or(0)
                    };
                    old = start(1);
                    new = start(2);
                    in_hunk = header.is_some();
                }
            }
        }
        touched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_changes_and_removals_touch_their_own_lines() {
        let patch = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,6 +1,6 @@ fn\n a\n-b\n+++B\n \
                     c\n+d\n e\n--- f\n g\n@@ -20 +20 @@\n-y\n\\ No newline\n+z\n";
        let file = FileDiff { patch: patch.into(), ..FileDiff::default() };
        assert_eq!(Vec::from_iter(file.added_lines()), [(2, "++B"), (4, "d"), (20, "z")]);
        let touched = file.read_hunks();
        assert_eq!(touched, Touched { new: [2, 4, 5, 6, 20].into(), removed: [2, 5, 20].into() });
    }
}
