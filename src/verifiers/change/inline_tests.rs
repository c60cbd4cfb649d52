//! Rust keeps unit tests in the file that they test. This takes the two apart.

use crate::macros::regex;

/// A file as source, tests, source and so on. It begins and ends with source, which may be empty.
pub struct Parts<'a>(Vec<&'a str>);

pub fn may_have_inline_tests(path: &str) -> bool {
    path.ends_with(".rs")
}

impl<'a> Parts<'a> {
    pub fn of(path: &str, text: &'a str) -> Self {
        let mark = regex!(r"(?m)^(#\[.*\]\r?\n)*#\[(cfg\((all\()?test\b|(\w+::)?(rs)?test\b)");
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some(found) = mark.find(rest).filter(|_| may_have_inline_tests(path)) {
            let (source, item) = rest.split_at(found.start());
            let (tests, after) = item.split_at(item_length(item));
            parts.extend([source, tests]);
            rest = after;
        }
        parts.push(rest);
        Self(parts)
    }

    pub fn tests(&self) -> Vec<&'a str> {
        self.0.iter().copied().skip(1).step_by(2).collect()
    }

    /// Each line of the source, with its number in the file.
    pub fn source_lines(&self) -> Vec<(usize, &'a str)> {
        let lines =
            self.0.iter().enumerate().flat_map(|(at, part)| {
                part.split_inclusive('\n').map(move |line| (at % 2 == 0, line))
            });
        let source = (1..).zip(lines).filter(|(_, (is_source, _))| *is_source);
        source.map(|(number, (_, line))| (number, line)).collect()
    }

    /// This source with the tests of `other`, each where one of its own was.
    pub fn with_tests_of(&self, other: &Parts) -> String {
        let mut text = String::new();
        let mut tests = other.tests().into_iter();
        for source in self.0.iter().step_by(2) {
            text.extend([*source].into_iter().chain(tests.next()));
        }
        text.extend(tests);
        text
    }
}

/// Up to the end of the line on which the first item of `text` ends.
fn item_length(text: &str) -> usize {
    let token = regex!(
        r####"(?s)//[^\n]*|/\*.*?\*/|r###".*?"###|r##".*?"##|r#".*?"#|\bb?r"[^"]*"|"(\\.|[^"\\])*"|'(\\.|[^'\\])'|[\[\](){};]"####
    );
    let mut depth = 0_usize;
    let last = token.find_iter(text).find(|found| {
        match found.as_str() {
            "{" | "[" | "(" => depth += 1,
            "}" | "]" | ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(found.as_str(), "}" | ";")
    });
    let line_end = last.and_then(|last| Some(last.end() + text[last.end()..].find('\n')? + 1));
    line_end.unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_come_apart_whatever_braces_they_quote() {
        let tests = "#[allow(x)]\n#[cfg(test)]\nmod tests {\n    // }\n    const A: &str = r#\"\n}\n\"#;\n    fn f<'a>() { '}'; \"\\\"}\"; }\n}\n";
        let text = format!("#[cfg(test)]\nuse a::{{b}};\nfn one() {{}}\n{tests}fn two() {{}}\n");
        let parts = Parts::of("a.rs", &text);
        assert_eq!(parts.tests(), ["#[cfg(test)]\nuse a::{b};\n", tests]);
        assert_eq!(parts.source_lines(), [(3, "fn one() {}\n"), (13, "fn two() {}\n")]);
        assert_eq!(parts.with_tests_of(&parts), text);
        let other = Parts::of("b.rs", "fn x() {}\n#[test] fn t() {}\n");
        assert_eq!(parts.with_tests_of(&other), "#[test] fn t() {}\nfn one() {}\nfn two() {}\n");
        assert!(Parts::of("a.py", &text).tests().is_empty());
    }
}
