//! Holding a program's output in bounded memory and disk.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    path::Path,
};

use crate::secrets::redact;

const MAX_LINE: usize = 16 << 20;
const MAX_LOG: usize = 64 << 20;

/// Cuts a stream of bytes into lines of text.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    overflowed: bool,
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.partial.is_empty() && piece.ends_with(b"\n") && piece.len() <= MAX_LINE {
                each(String::from_utf8_lossy(piece).trim_end_matches(['\r', '\n']));
                continue;
            }
            let room = MAX_LINE - self.partial.len();
            self.overflowed |= piece.len() > room;
            self.partial.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.flush(&mut each);
            }
        }
    }

    pub fn flush(&mut self, mut each: impl FnMut(&str)) {
        let Self { mut partial, overflowed } = std::mem::take(self);
        if overflowed {
            partial.extend_from_slice(b" [spar: line cut at 16 MiB]");
        }
        if !partial.is_empty() {
            each(String::from_utf8_lossy(&partial).trim_end_matches(['\r', '\n']));
        }
    }
}

/// The last lines of some output.
#[derive(Debug)]
pub struct Tail {
    lines: VecDeque<String>,
    size: usize,
    limit: usize,
    cut: bool,
}

impl Tail {
    /// Keeps about `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { lines: VecDeque::new(), size: 0, limit, cut: false }
    }

    /// Adds a line, and forgets old ones to make room.
    pub fn push(&mut self, line: &str) {
        let kept = &line[line.ceil_char_boundary(line.len().saturating_sub(self.limit))..];
        self.cut |= kept.len() < line.len();
        let mut spare = String::new();
        while self.size + kept.len() > self.limit
            && let Some(oldest) = self.lines.pop_front()
        {
            self.size -= oldest.len() + 1;
            self.cut = true;
            spare = oldest;
        }
        self.size += kept.len() + 1;
        kept.clone_into(&mut spare);
        self.lines.push_back(spare);
    }

    /// Whether anything was forgotten.
    pub fn is_cut(&self) -> bool {
        self.cut
    }

    /// The lines, after a mark if some are missing.
    pub fn text(&self) -> String {
        let mark = self.cut.then_some("[spar: earlier output cut]");
        mark.into_iter().chain(self.lines.iter().map(String::as_str)).collect::<Vec<_>>().join("\n")
    }
}

/// A file of output, without secrets, and cut with a mark at 64 MiB.
pub struct Log {
    file: File,
    unwritten: String,
    size: usize,
}

impl Log {
    /// Creates or empties the file.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::create(path)?, unwritten: String::new(), size: 0 })
    }

    /// Appends a line.
    pub fn push(&mut self, line: &str) {
        self.queue(line);
        self.flush();
    }

    /// Adds a line, which is not written before [`flush`](Self::flush).
    pub fn queue(&mut self, line: &str) {
        if self.size <= MAX_LOG {
            self.size += line.len() + 1;
            self.unwritten += if self.size > MAX_LOG { "[spar: log cut at 64 MiB]" } else { line };
            self.unwritten.push('\n');
        }
    }

    /// Writes the lines that are queued. A log that cannot be written is no reason to stop paid work.
    pub fn flush(&mut self) {
        if let Err(error) =
            self.file.write_all(redact(std::mem::take(&mut self.unwritten)).as_bytes())
        {
            tracing::warn!(%error, "cannot write a log");
            self.size = usize::MAX;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_survive_chunks_crlf_and_bad_bytes() {
        let mut lines = Lines::default();
        let mut seen = Vec::new();
        for chunk in [&b"caf\xc3"[..], b"\xa9\r\n\n\xff\nlast"] {
            lines.push(chunk, |line| seen.push(line.to_owned()));
        }
        lines.flush(|line| seen.push(line.to_owned()));
        assert_eq!(seen, ["café", "", "\u{fffd}", "last"]);
    }

    #[test]
    fn an_endless_line_is_cut_and_marked() {
        let mut lines = Lines::default();
        let mut seen = Vec::new();
        lines.push(&vec![b'x'; MAX_LINE + 9], |_| panic!("no line has ended"));
        lines.push(b"x\nnext\n", |line| seen.push(line.replace('x', "")));
        assert_eq!(seen, [" [spar: line cut at 16 MiB]", "net"]);
    }

    #[test]
    fn a_tail_keeps_the_end_and_says_so() {
        let mut tail = Tail::new(8);
        for line in &["one", "two"] {
            tail.push(line);
        }
        assert_eq!(tail.text(), "one\ntwo");
        tail.push("ééééé!");
        assert_eq!(tail.text(), "[spar: earlier output cut]\nééé!");
    }
}
