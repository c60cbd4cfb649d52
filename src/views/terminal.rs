//! Text on a terminal. All that an agent or a ticket wrote goes through [`Paint`] or [`plain`].

use std::{
    io::{self, Write},
    time::Duration,
};

use console::{Alignment, Style, Term, measure_text_width, pad_str};
use textwrap::WordSplitter;

use crate::model::outcome::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Quiet,
    Strong,
    Good,
    Doubt,
    Bad,
    Accent,
}

impl From<State> for Tone {
    fn from(state: State) -> Self {
        match state {
            State::Running => Self::Accent,
            State::Success => Self::Good,
            State::Waiting | State::Interrupted | State::Stuck => Self::Doubt,
            State::Error => Self::Bad,
        }
    }
}

/// Colours text for one stream, if that is a terminal and `NO_COLOR` is not set.
#[derive(Clone, Copy)]
pub enum Paint {
    Stdout,
    Stderr,
}

impl Paint {
    pub fn text(self, tone: Tone, text: impl std::fmt::Display) -> String {
        let style = match self {
            Self::Stdout => Style::new(),
            Self::Stderr => Style::new().for_stderr(),
        };
        let style = match tone {
            Tone::Plain => style,
            Tone::Quiet => style.dim(),
            Tone::Strong => style.bold(),
            Tone::Good => style.green(),
            Tone::Doubt => style.yellow(),
            Tone::Bad => style.red(),
            Tone::Accent => style.cyan(),
        };
        style.apply_to(plain(&text.to_string())).to_string()
    }

    /// The width of the stream's terminal, if it has one.
    pub fn columns(self) -> Option<usize> {
        let terminal = match self {
            Self::Stdout => Term::stdout(),
            Self::Stderr => Term::stderr(),
        };
        terminal.size_checked().map(|(_, columns)| columns.into())
    }

    /// Painted lines, broken between words to fit a terminal. What is carried over gets `indent`.
    pub fn wrap(self, text: &str, indent: usize) -> String {
        let Some(columns) = self.columns() else { return text.into() };
        let indent = " ".repeat(indent);
        // A path or an id stays whole, so that it can be copied.
        let options = textwrap::Options::new(columns)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        let options = options.subsequent_indent(&indent);
        text.split('\n').map(|line| textwrap::fill(line, &options)).collect::<Vec<_>>().join("\n")
    }
}

/// `text` without anything that could move the cursor, retitle the window or reorder a line.
pub fn plain(text: &str) -> String {
    let is_bidi = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let keeps = |&c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || is_bidi(c));
    text.chars().filter(keeps).collect()
}

/// Prints a line of progress. After a hang-up there is no one to read it, and the run must go on.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// `8ms`, `1.4s`, `12s`, `3m05s` or `2h10m`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn local(time: jiff::Timestamp, format: &str) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

/// With a digit more below ten cents.
pub fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount > 0.0 && amount < 0.0995 { 3 } else { 2 })
}

/// The label of commands for the user to copy, which are never broken.
pub const NEXT: &str = "next";

/// Painted `lines` in a column, with `label` beside the first.
pub fn rows_of<'a>(
    paint: Paint,
    label: &'a str,
    lines: &'a [String],
) -> impl Iterator<Item = String> + 'a {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(lines).map(move |(shown, line)| {
        let row = format!("  {} {line}", paint.text(Tone::Quiet, format!("{shown:<9}")));
        if label == NEXT { row } else { paint.wrap(&row, 12) }
    })
}

/// Painted cells in columns, a line for each row. The header comes first.
pub fn table<const N: usize>(
    paint: Paint,
    header: [&str; N],
    rows: Vec<[String; N]>,
) -> Vec<String> {
    let rows: Vec<_> =
        [header.map(|name| paint.text(Tone::Quiet, name))].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    let widths: Vec<_> = (0..N).filter_map(width).collect();
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
