//! The one error type: what failed, whose problem it is, and what to do next.

use std::{fmt::Display, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage, configuration or input.
    Usage,
    /// An agent or the machinery failed.
    Failure,
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, message: message.into(), hint: None }
    }

    pub fn failure(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failure, ..Self::usage(message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

/// Turns another library's error into a failure that says what spar was doing.
pub trait Context<T>: Sized {
    fn cannot(self, action: impl Display) -> Result<T>;

    fn cannot_at(self, action: &str, path: &Path) -> Result<T> {
        self.cannot(format_args!("{action} {}", path.display()))
    }
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failure(format!("cannot {action}: {cause}")))
    }
}
