//! The part of a long output that says why it failed.

use std::{collections::HashSet, sync::LazyLock};

use spar_actors::process::Tail;

use crate::macros::regex;

/// Every line of output meets this, so it takes the fast engine.
static FAILURE: LazyLock<regex::Regex> = LazyLock::new(|| {
    let words = r"(?-u)FAIL|(Error|Exception):|(?i:\berror\b|\bfailed\b|panicked|assertion|traceback|not ok|not found$)";
    regex::Regex::new(words).expect("a valid pattern")
});

/// The end of some output, and the first lines before that which speak of a failure.
pub struct Excerpt {
    tail: Tail,
    first_failures: Vec<String>,
    /// How many more lines belong to the last failure.
    following: usize,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self { tail: Tail::new(6000), first_failures: Vec::new(), following: 0 }
    }
}

impl Excerpt {
    const FAILURE_LINES: usize = 60;
    const WIDTH: usize = 400;

    pub fn push(&mut self, line: &str) {
        let line = &line[..line.floor_char_boundary(Self::WIDTH)];
        self.tail.push(line);
        if self.first_failures.len() == Self::FAILURE_LINES {
            return;
        }
        if FAILURE.is_match(line) {
            self.following = 6;
        }
        if let Some(left) = self.following.checked_sub(1) {
            self.following = left;
            self.first_failures.push(line.into());
        }
    }

    pub fn text(&self) -> String {
        let earlier = if self.tail.is_cut() { &self.first_failures[..] } else { &[] };
        [earlier, &[self.tail.text()]].concat().join("\n")
    }
}

/// A few lines of an excerpt: the first that speak of a failure, or else the last.
pub fn key_lines(excerpt: &str) -> Vec<&str> {
    const SHOWN: usize = 6;
    // A stack's frames, a heading and npm's own warnings explain nothing.
    let is_filler = regex!(r"^(at .*\d\)?$|at .*\(<anonymous>\)$|[=_]{3}|npm warn |$)");
    let mut seen = HashSet::new();
    let lines = excerpt.lines().map(str::trim).filter(|line| !is_filler.is_match(line));
    let lines: Vec<_> = lines.filter(|line| seen.insert(*line)).collect();
    // pytest marks its own.
    let is_key = |line: &&str| line.starts_with("E  ") || FAILURE.is_match(line);
    let Some(first) = lines.iter().position(is_key) else {
        return lines[lines.len().saturating_sub(SHOWN)..].into();
    };
    // A bare verdict follows its cause.
    let before = if lines[first].starts_with("FAIL") { first.saturating_sub(2) } else { first };
    let failures = lines[first..].iter().copied().filter(is_key);
    lines[before..first].iter().copied().chain(failures).take(SHOWN).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_lines_are_not_just_the_last() {
        let pytest = "=== FAILURES ===\nE   assert 2 == 3\n\nFAILED a.py::b\n1 test skipped";
        assert_eq!(key_lines(pytest), ["E   assert 2 == 3", "FAILED a.py::b"]);
        assert_eq!(key_lines("no\n\nluck"), ["no", "luck"]);
        let go =
            "go: a\n# app\na.go:3: undefined: b\nFAIL app [build failed]\nFAIL app [build failed]";
        assert_eq!(key_lines(go), ["# app", "a.go:3: undefined: b", "FAIL app [build failed]"]);
        let node = "TypeError: no a\n    at error (/a.js:1:2)\nNode.js v26";
        assert_eq!(key_lines(node), ["TypeError: no a"]);
    }

    #[test]
    fn an_early_failure_survives_a_long_output() {
        let mut excerpt = Excerpt::default();
        let noise = || std::iter::repeat_n("test error_handling ... ok", 5000);
        for line in noise().chain(["FAILED adds", "  got 3"]).chain(noise()).chain(["1 failed"]) {
            excerpt.push(line);
        }
        let text = excerpt.text();
        assert!(
            text.starts_with("FAILED adds\n  got 3\n")
                && text.ends_with("ok\n1 failed")
                && text.len() < 7000
        );
    }
}
