//! Untrusted text in Markdown, where it must not become a link, a tag, a heading or a mention.

use super::terminal::plain;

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
                escaped.extend(['\\', character])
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
