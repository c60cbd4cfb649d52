//! The links in a ticket, and the local files that they may lead to.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use crate::macros::regex;

const MAX_LINKS: usize = 1000;

pub struct Link {
    pub target: String,
    pub is_picture: bool,
}

/// Each different one, apart from those in code.
pub fn links(markdown: &str) -> Vec<Link> {
    // A screenshot's name has spaces, and people do not escape them.
    let spaced = regex!(r#"(!\[[^\]\n]*\])\(([^<>"\n\[\]]* [^<>"\n\[\]]*?\.\w{3,4})\)"#);
    let markdown = spaced.replace_all(markdown, "$1(<$2>)");
    let mut all = Vec::<Link>::new();
    let mut add = |target: &str, is_picture: bool| {
        let is_picture =
            is_picture || regex!(r"(?i)^[^:]*\.(png|jpe?g|gif|webp)$").is_match(target);
        if !target.is_empty() && all.len() < MAX_LINKS && all.iter().all(|old| old.target != target)
        {
            all.push(Link { target: target.into(), is_picture });
        }
    };
    for event in Parser::new_ext(&markdown, Options::ENABLE_WIKILINKS) {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => add(&dest_url, true),
            Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => {}
            Event::Start(Tag::Link { dest_url, .. }) => add(&dest_url, false),
            Event::Html(html) | Event::InlineHtml(html) => {
                for tag in regex!(r#"(?i)\b(src|href)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#)
                    .captures_iter(&html)
                {
                    let target = tag.iter().skip(2).flatten().next().map_or("", |it| it.as_str());
                    add(target, tag[1].eq_ignore_ascii_case("src"));
                }
            }
            _ => {}
        }
    }
    all
}

impl Link {
    /// The path that it names, unless it is an address or no file's name.
    pub fn path(&self) -> Option<PathBuf> {
        let target = self.target.strip_prefix("file://").unwrap_or(&self.target);
        let target = regex!(r"([#?].*|:\d+(-\d+)?)$").replace(target, "");
        if regex!(r"^([A-Za-z][\w+.-]*:|//)").is_match(&target) {
            return None;
        }
        let path = PathBuf::from(&*percent_decode_str(&target).decode_utf8_lossy());
        let in_home = path
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map(|(rest, home)| home.join(rest));
        let has_dot = |path: &PathBuf| {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().contains(&b'.'))
        };
        Some(in_home.unwrap_or(path)).filter(|path| self.is_picture || has_dot(path))
    }
}

/// Whether a file that is no picture may go to an agent. A ticket names keys and settings too, and means only to
/// mention them. So the file must lie in one of `folders`, and not be hidden there.
pub fn may_be_given(file: &Path, folders: &[PathBuf]) -> bool {
    let is_plain = |rest: &Path| rest.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."));
    folders.iter().any(|folder| file.strip_prefix(folder).is_ok_and(is_plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_as_people_write_them() {
        for (text, expected) in [
            ("![a](shot.png \"Title\") and again ![b](shot.png)", "shot.png"),
            ("![a](Screen Shot (2).png)", "Screen Shot (2).png"),
            ("![a](my%20shot.png?raw=true) ![[pasted.png]]", "my shot.png|pasted.png"),
            ("![a][1] [log](logs/a.log#L3)\n\n[1]: file:///tmp/a.png", "/tmp/a.png|logs/a.log"),
            ("<img width=3 SRC='a.png'>", "a.png"),
            ("`![a](a.png)` [b](https://x.test/b.png) [c](#c) d[1](e) <me@x.test>", ""),
        ] {
            let paths = links(text).into_iter().filter_map(|link| link.path());
            let paths: Vec<_> = paths.map(|path| path.display().to_string()).collect();
            assert_eq!(paths.join("|"), expected, "{text}");
        }
    }
}
