//! The one error type: what failed, whose problem it is, and what to do next.

use std::{fmt::Display, path::Path, sync::Arc};

/// A result whose error is spar's own, unless it says otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, whose problem it is, and what to do next.
#[derive(Clone, Debug)]
pub struct Error {
    /// Whose problem it is.
    pub kind: ErrorKind,
    /// What failed and where, with the words of its cause.
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Whose problem an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage, configuration or input.
    Usage,
    /// An agent or the machinery failed.
    Failure,
}

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, message: message.into(), hint: None, cause: None }
    }

    pub(crate) fn failure(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failure, ..Self::usage(message) }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn caused_by(
        self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    /// The same fault, as one of the user's.
    pub(crate) fn into_usage(self) -> Self {
        Self { kind: ErrorKind::Usage, ..self }
    }

    /// Its cause, if that is an `E`.
    pub(crate) fn cause<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.cause.as_ref()?.downcast_ref()
    }

    /// Says where the fault is, such as in which file and on which line.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Fails with all of `faults` as one error, if there are any.
    pub(crate) fn gather(faults: Vec<Self>) -> Result<()> {
        const SHOWN: usize = 20;
        let Some(first) = faults.first() else { return Ok(()) };
        let lines: Vec<_> = faults.iter().take(SHOWN).map(|fault| fault.message.as_str()).collect();
        let message = match faults.len() {
            1 => first.message.clone(),
            count @ ..=SHOWN => format!("{count} faults:\n{}", lines.join("\n")),
            count => format!("{count} faults, of which the first are:\n{}", lines.join("\n")),
        };
        let hint = faults.iter().find_map(|fault| fault.hint.clone());
        Err(Self { message, hint, ..first.clone() })
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// Turns another library's error into a failure that says what spar was doing.
pub trait Context<T>: Sized {
    fn cannot(self, action: impl Display) -> Result<T>;

    fn cannot_at(self, action: &str, path: &Path) -> Result<T> {
        self.cannot(format_args!("{action} {}", path.display()))
    }
}

impl<T, E: Display + Into<Box<dyn std::error::Error + Send + Sync>>> Context<T> for Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failure(format!("cannot {action}: {cause}")).caused_by(cause))
    }
}

#[cfg(test)]
mod tests {
    use std::{error::Error as _, io};

    use super::*;

    #[test]
    fn a_cause_outlasts_a_hint_and_a_place() {
        let error = Err::<(), _>(io::Error::from(io::ErrorKind::NotFound)).cannot("read it");
        let error = error.unwrap_err().at("here").hint("try again").into_usage();
        assert_eq!(error.to_string(), "here: cannot read it: entity not found\nhint: try again");
        assert_eq!(
            error.source().unwrap().downcast_ref::<io::Error>().unwrap().kind(),
            io::ErrorKind::NotFound
        );
    }
}
