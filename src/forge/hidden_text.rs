//! Taking out of an issue or a comment what its page does not show, since no person has read that.

use pulldown_cmark::{Event, Parser, Tag};

use crate::macros::regex;

pub fn visible(markdown: &str) -> String {
    let is_unseen = |c: char| matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
    let mut text = markdown.replace(is_unseen, "");
    // Taking one thing out can make another of what was around it.
    for _ in 0..10 {
        let shorter = once(&text);
        if shorter == std::mem::replace(&mut text, shorter.clone()) {
            return text;
        }
    }
    text.replace('<', "&lt;")
}

fn once(text: &str) -> String {
    // Code is shown as it is, so a copy with that blanked is searched.
    let mut copy = text.to_owned();
    let parser = Parser::new(text);
    let is_unused = |label: &str| {
        text.to_lowercase().matches(&format!("[{}]", label.to_lowercase())).count() < 2
    };
    let definitions = parser.reference_definitions().iter().take(1000);
    let definitions = definitions.filter(|(label, link)| is_unused(label) || link.dest.len() < 2);
    let mut hidden: Vec<_> = definitions.map(|(_, link)| link.span.clone()).collect();
    for (event, range) in parser.into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
            copy.replace_range(range.clone(), &" ".repeat(range.len()));
        }
    }
    // In each of these, the group is what goes.
    for pattern in [
        regex!(
            r"(?s)(<!--.*?(?:-->|$)|<\?.*?(?:\?>|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<![A-Za-z][^>]*>)"
        ),
        regex!(r"(?m)^( {0,3}\[(?://|comment|_)\]: *(?:#|<>).*)"),
        regex!(r"!\[([^\]]*)\]\("),
        regex!(r#"\]\([^\s)]*(\s+(?:"[^"]*"|'[^']*'))\s*\)"#),
    ] {
        hidden.extend(pattern.captures_iter(&copy).filter_map(|found| Some(found.get(1)?.range())));
    }
    let lower = copy.to_ascii_lowercase();
    for tag in
        regex!(r#"<([a-z][a-z0-9-]*)(\s(?:"[^"]*"|'[^']*'|[^>"'])*)?>"#).captures_iter(&lower)
    {
        let (Some(whole), name, attributes) = (tag.get(0), &tag[1], tag.get(2)) else { continue };
        let hides = regex!(
            r"\shidden\b|display\s*:\s*none|visibility\s*:\s*hidden|(font-size|opacity)\s*:\s*0(px|em)?\s*[;\x22']"
        );
        if ["script", "style", "template", "noscript"].contains(&name)
            || attributes.is_some_and(|all| hides.is_match(all.as_str()))
        {
            // To the last end tag, since others of its kind may be inside.
            let end = lower.rfind(&format!("</{name}>")).filter(|&at| at >= whole.end());
            hidden.push(
                whole.start()
                    ..end.map_or(if name == "img" { whole.end() } else { text.len() }, |at| {
                        at + name.len() + 3
                    }),
            );
        } else if let Some(all) = attributes {
            let each = regex!(r#"\s+([\w:-]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)"#)
                .captures_iter(all.as_str());
            let others =
                each.filter(|one| !["src", "href"].contains(&&one[1])).filter_map(|one| one.get(0));
            hidden.extend(others.map(|one| all.start() + one.start()..all.start() + one.end()));
        }
    }
    hidden.sort_by_key(|range| range.start);
    let mut shown = String::new();
    let mut at = 0;
    for range in hidden {
        shown += &text[at..range.start.max(at)];
        at = at.max(range.end);
    }
    shown + &text[at..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_reader_sees_stays() {
        for (text, expected) in [
            ("a<!-- x\n\n`y` -->b", "ab"),
            ("a\n<!-- never closed", "a\n"),
            ("a<!<!-- x -->-- y -->b", "ab"),
            ("a<DIV hidden><div>x</div>y</div>b", "ab"),
            ("a<span style='display: none'>x</span>b", "ab"),
            ("a\u{e0041}\u{200b}b", "ab"),
            ("a\n\n[//]: # (x)\n[note]: u \"y\"", "a\n\n\n"),
            (r#"![x](u "y") <img alt="x" src="u">"#, r#"![](u) <img src="u">"#),
        ] {
            assert_eq!(visible(text), expected);
        }
        for text in [
            "`<!-- é -->` and\n\n```html\n<p hidden>a</p>\n```\n",
            "Vec<u8> if a < b",
            "[a][b]\n\n[b]: http://c",
        ] {
            assert_eq!(visible(text), text);
        }
    }
}
