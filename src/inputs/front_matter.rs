//! The fields at the top of a Markdown file.
//!
//! This is not a YAML parser, because such files are seldom valid YAML: a description with a colon
//! in it is common, and the tools that own them accept it.

use crate::macros::regex;

pub struct FrontMatter<'a>(&'a str);

impl<'a> FrontMatter<'a> {
    /// The front matter, which may be empty, and the rest.
    pub fn split(text: &'a str) -> (Self, &'a str) {
        match regex!(r"\A\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\z)").captures(text) {
            Some(found) => (Self(found.get(1).map_or("", |m| m.as_str())), &text[found[0].len()..]),
            None => (Self(""), text),
        }
    }

    /// For one of its [`records`](Self::records).
    pub fn of(fields: &'a str) -> Self {
        Self(fields)
    }

    /// The fields of each item in the list `name`, moved to the margin.
    pub fn records(&self, name: &str) -> Vec<String> {
        let lines = self
            .after(name)
            .unwrap_or_default()
            .lines()
            .skip(1)
            .filter(|line| !line.trim().is_empty());
        let mut records = Vec::<String>::new();
        let mut margin = None;
        for line in lines.take_while(|line| line.starts_with([' ', '-'])) {
            let margin =
                *margin.get_or_insert(line.len() - line.trim_start_matches([' ', '-']).len());
            let (start, fields) = line.split_at_checked(margin).unwrap_or(("", line));
            records.extend(start.contains('-').then(String::new));
            if let Some(record) = records.last_mut() {
                record.extend([fields, "\n"]);
            }
        }
        records
    }

    /// A text that may go on over indented lines, and in which `#` begins no comment.
    pub fn whole_text(&self, name: &str) -> Option<String> {
        let mut lines = self.after(name)?.lines();
        let first = lines.next().filter(|first| !regex!(r"^\s*[|>][+-]?\s*$").is_match(first));
        let all = first
            .into_iter()
            .chain(lines.take_while(|line| line.starts_with(' ') || line.is_empty()));
        let text = all.map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned();
        let unquoted = text
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''))
            .map(|inner| inner.replace("''", "'"));
        Some(unquoted.or(serde_json::from_str(&text).ok()).unwrap_or(text))
            .filter(|text| !text.is_empty())
    }

    /// What follows `name:`, to the end of the front matter.
    fn after(&self, name: &str) -> Option<&'a str> {
        let mut keys = regex!(r"(?m)^([\w-]+)[ \t]*:").captures_iter(self.0);
        Some(&self.0[keys.find(|key| key[1].eq_ignore_ascii_case(name))?.get(0)?.end()..])
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        Some(scalar(self.after(name)?.lines().next()?)).filter(|text| !text.is_empty())
    }

    /// `[a, b]`, `a, b`, or items on lines of their own.
    pub fn list(&self, name: &str) -> Option<Vec<String>> {
        let mut lines = self.after(name)?.lines();
        let inline = lines.next().unwrap_or_default().trim();
        let inline = inline
            .strip_prefix('[')
            .and_then(|list| Some(list.rsplit_once(']')?.0))
            .unwrap_or_else(|| scalar(inline));
        // A comma inside braces is part of a glob.
        let inline = regex!(r"(?:\{[^}]*\}|[^,])+").find_iter(inline).map(|item| item.as_str());
        let below = lines
            .filter(|line| !line.trim().is_empty())
            .map_while(|line| line.trim().strip_prefix('-')?.strip_prefix(char::is_whitespace));
        Some(
            inline
                .chain(below)
                .map(|item| scalar(item).trim_matches(['"', '\'']))
                .filter(|item| !item.is_empty())
                .map(Into::into)
                .collect(),
        )
    }
}

/// A value without its quotes or its comment.
fn scalar(text: &str) -> &str {
    let found = regex!(r#"^(?:"(.*)"|'(.*)'|#.*|(.*?))\s*(?: #.*)?$"#).captures(text.trim());
    found.and_then(|found| found.iter().skip(1).flatten().next()).map_or("", |value| value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_in_each_form() {
        for list in [
            r#"["*.{a,b}", 'c'] # two"#,
            "*.{a,b}, c",
            "\n  - \"*.{a,b}\"\n\n  -\u{a0}c # last",
            r#""*.{a,b}", "c""#,
        ] {
            let text =
                format!("---\ndescription: Use it: always\nGlobs: {list}\ntier: x\n---\nBody");
            let (front, body) = FrontMatter::split(&text);
            assert_eq!(
                (front.list("globs").unwrap(), body),
                (vec!["*.{a,b}".to_owned(), "c".into()], "Body"),
                "{list}"
            );
        }
    }
}
