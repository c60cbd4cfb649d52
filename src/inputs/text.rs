//! Reading text as people save it.

use std::{fs::File, io::Read, path::Path};

use crate::error::{Error, Result};

/// The most bytes in a ticket, a plan or any other file that spar reads whole.
pub const MAX_TEXT: usize = 16 << 20;

/// Reads a file; `what` names it in errors, as in "the ticket".
pub fn read_file(what: &str, path: &Path) -> Result<String> {
    read(&format!("{what} {}", path.display()), open(what, path)?)
}

pub fn open(what: &str, path: &Path) -> Result<File> {
    File::open(path).map_err(|error| unreadable(&format!("{what} {}", path.display()), &error))
}

/// Reads UTF-8 text, without a byte order mark and with plain line endings.
pub fn read(what: &str, source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes).map_err(|e| unreadable(what, &e))?;
    if bytes.len() > MAX_TEXT {
        return Err(Error::usage(format!("{what} is larger than {} MiB", MAX_TEXT >> 20))
            .hint("shorten it, or commit the bulk as a file and refer to that"));
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(normalise(&text)),
        _ => Err(Error::usage(format!("{what} is not UTF-8 text")).hint("save it as UTF-8")),
    }
}

pub fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

fn unreadable(what: &str, error: &std::io::Error) -> Error {
    Error::usage(format!("cannot read {what}: {error}"))
}

/// The start of `text` on one line, in at most `width` characters.
pub fn headline(text: &str, width: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let line: String = words
        .flat_map(|word| [' '].into_iter().chain(word.chars()))
        .skip(1)
        .take(width + 1)
        .collect();
    match line.char_indices().nth(width - 1) {
        Some((end, _)) if line.chars().count() > width => format!("{}…", line[..end].trim_end()),
        _ => line,
    }
}

/// `count` with `noun`, in the plural if need be.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Whether `text` holds `path` as a whole name, or as the end of a longer path.
pub fn mentions(text: &str, path: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || "_-".contains(c);
    text.match_indices(path).any(|(at, _)| {
        let after = &text[at + path.len()..];
        !text[..at].ends_with(|c| continues(c) || c == '.')
            && !after.strip_prefix(['.', '/']).unwrap_or(after).starts_with(continues)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_text_reads_like_any_other() {
        assert_eq!(read("it", &b"\xef\xbb\xbfa\r\nb\r\n"[..]).unwrap(), "a\nb\n");
        for utf16 in [&b"\xff\xfea\0"[..], b"a\0b\0"] {
            assert_eq!(read("it", utf16).unwrap_err().message, "it is not UTF-8 text");
        }
        assert_eq!(
            read("it", std::io::repeat(b'x')).unwrap_err().message,
            "it is larger than 16 MiB"
        );
    }

    #[test]
    fn a_headline_is_one_short_line() {
        assert_eq!(headline(" a\n\x1bb  c ", 5), "a b c");
        assert_eq!(headline("ééé ééé", 5), "ééé…");
    }
}
