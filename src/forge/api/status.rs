//! Telling "not there" and "not allowed" from other failures.

use std::fmt;

use crate::error::Result;

/// The status of an answer that was no success.
#[derive(Debug)]
pub(super) struct Status(pub u16);

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.0)
    }
}

impl std::error::Error for Status {}

/// `None` for what is not there.
pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    unless(&[404, 410], result)
}

/// `None` for what this login may not ask.
pub fn unless_forbidden<T>(result: Result<T>) -> Result<Option<T>> {
    unless(&[403], result)
}

/// `None` for either, so it means "not known", and never "there is none".
pub fn unless_hidden<T>(result: Result<T>) -> Result<Option<T>> {
    unless(&[403, 404, 410], result)
}

fn unless<T>(statuses: &[u16], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.cause().is_some_and(|Status(own)| statuses.contains(own)) => Ok(None),
        result => result.map(Some),
    }
}
