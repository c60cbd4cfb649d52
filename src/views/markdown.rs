//! Untrusted text in Markdown, where it must not become a link, a tag, a heading or a mention.

use super::terminal::plain;
use crate::inputs::text::headline;

/// With these limits a report fits the body of a pull request.
const MAX_ROWS: usize = 40;
pub const CELL: usize = 200;

/// `text` on one line, to be read exactly as it was written.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in plain(text).split_whitespace().collect::<Vec<_>>().join(" ").chars() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // The joiner is invisible, and keeps a forge from notifying anyone or linking an issue.
            '@' | '#' => escaped.extend(['\\', character, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => {
                escaped.extend(['\\', character]);
            }
            _ => escaped.push(character),
        }
    }
    let escaped =
        crate::macros::regex!(r"(?i)\b(GH-)(\d)").replace_all(&escaped, "${1}\u{2060}${2}");
    escaped.replace("://", ":\u{2060}//").replace("www.", "www\u{2060}.")
}

pub fn code_block(text: &str) -> String {
    spar_actors::prompts::fenced(&plain(text))
}

/// A section with a table, unless there are no rows.
pub fn table(
    title: &str,
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> Option<String> {
    let line = |cells: Vec<String>| {
        format!(
            "| {} |",
            cells.iter().map(|cell| escape(&headline(cell, CELL))).collect::<Vec<_>>().join(" | ")
        )
    };
    let mut rows: Vec<_> = rows.map(line).collect();
    let more = rows.split_off(rows.len().min(MAX_ROWS)).len();
    let more = if more > 0 {
        format!("\n\nAnd {more} more, which `spar report --html` shows.")
    } else {
        String::new()
    };
    (!rows.is_empty()).then(|| {
        format!(
            "### {title}\n\n| {} |\n|{}\n{}{more}",
            header.join(" | "),
            "---|".repeat(header.len()),
            rows.join("\n")
        )
    })
}

/// A section with a list, unless there are no items.
pub fn list(title: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let mut lines: Vec<_> =
        items.map(|text| format!("- {}", escape(&headline(&text, 3 * CELL)))).collect();
    let more = lines.split_off(lines.len().min(MAX_ROWS)).len();
    if more > 0 {
        lines.push(format!("\nAnd {more} more, which `spar report --html` shows."));
    }
    (!lines.is_empty()).then(|| format!("### {title}\n\n{}", lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn escaped_text_is_only_text() {
        let hostile =
            "# ![x](http://a) <img src=x> `a` | *b* _c_ ~~d~~ &amp; \\\n\n- @team \x1b[2J";
        let mut shown = String::new();
        for event in Parser::new_ext(&escape(hostile), Options::all()) {
            match event {
                Event::Text(text) => shown += &text,
                other => assert!(
                    matches!(other, Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph)),
                    "{other:?}"
                ),
            }
        }
        assert_eq!(
            shown.replace('\u{2060}', ""),
            "# ![x](http://a) <img src=x> `a` | *b* _c_ ~~d~~ &amp; \\ - @team [2J"
        );
    }
}
