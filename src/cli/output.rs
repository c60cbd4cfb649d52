//! Results on stdout, errors on stderr, and exit codes.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use serde::Serialize;

use crate::{
    error::{Context, Error, ErrorKind, Result},
    model::outcome::State,
    views::terminal::{Paint, Tone, plain, say},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// Stuck, or an invalid message.
    No,
    Usage,
    Failure,
    /// As for `timeout`.
    TimedOut,
    Interrupted,
    /// Another program's exit code, passed on.
    Of(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::No => 1,
            Self::Usage => 2,
            Self::Failure => 3,
            Self::TimedOut => 124,
            Self::Interrupted => 130,
            Self::Of(code) => code,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.code().into()
    }
}

impl From<State> for Exit {
    fn from(state: State) -> Self {
        match state {
            State::Success => Self::Success,
            State::Stuck => Self::No,
            State::Error => Self::Failure,
            State::Interrupted | State::Running | State::Waiting => Self::Interrupted,
        }
    }
}

pub fn report(error: &Error) -> Exit {
    let paint = Paint::Stderr;
    let tell = |tone, label: &str, text: &str| {
        let line = format!("{} {}", paint.text(tone, label), paint.text(Tone::Plain, text));
        say(&paint.wrap(&line, 0));
    };
    tell(Tone::Bad, "error:", error.message.trim_end());
    if let Some(hint) = &error.hint {
        tell(Tone::Accent, "hint:", hint);
    }
    match error.kind {
        ErrorKind::Usage => Exit::Usage,
        ErrorKind::Failure => Exit::Failure,
    }
}

/// Prints `text`, and says whether anyone is still reading.
pub fn print(text: &str) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The second is a terminal that has hung up.
        Err(error)
            if error.kind() == io::ErrorKind::BrokenPipe
                || error.raw_os_error() == Some(nix::libc::EIO) =>
        {
            Ok(false)
        }
        written => written.map(|()| true).cannot("write to stdout"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<bool> {
    print(&(serde_json::to_string(value).cannot("write JSON")? + "\n"))
}

/// Writes a file that the user asked for.
pub fn save(file: &Path, text: &str) -> Result<()> {
    std::fs::write(file, text).map_err(|error| unwritable(file, &error))?;
    say(&plain(&format!("Wrote {}.", file.display())));
    Ok(())
}

/// Fails now if [`save`] would fail after hours of work.
pub fn require_writable(file: &Path) -> Result<()> {
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let probe = if file.exists() {
        std::fs::File::options().append(true).open(file)
    } else {
        tempfile::tempfile_in(folder)
    };
    probe.map(drop).map_err(|error| unwritable(file, &error))
}

fn unwritable(file: &Path, error: &io::Error) -> Error {
    Error::usage(format!("cannot write {}: {error}", file.display()))
}
