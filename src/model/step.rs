//! The names of steps.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::digest::digest;

/// A place in a workflow, such as `gate/spec/round/2/review`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StepPath(String);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// One try at a request to an agent. These are paid for, and no upgrade forgets one.
    Turn(StepPath, u32),
    /// A result of the project's checks.
    Check(StepPath),
    /// Catching up with a base that has moved.
    Rebase,
    /// Anything else that the lead does itself.
    Other(StepPath),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct StepKey {
    /// `None` for a result that holds in all of a run.
    pub segment: Option<u32>,
    pub step: Step,
}

/// Names one step. A result is reused only if both the key and the input are the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId {
    pub key: StepKey,
    pub digest: String,
}

impl StepPath {
    pub fn new(part: impl Display) -> Self {
        Self(part.to_string())
    }

    pub fn join(&self, part: impl Display) -> Self {
        Self(format!("{}/{part}", self.0))
    }
}

impl From<StepPath> for Step {
    fn from(path: StepPath) -> Self {
        Self::Other(path)
    }
}

impl StepId {
    pub fn new(segment: Option<u32>, step: impl Into<Step>, input: &impl Serialize) -> Self {
        Self { key: StepKey { segment, step: step.into() }, digest: digest(input) }
    }

    pub fn is_turn(&self) -> bool {
        matches!(self.key.step, Step::Turn(..))
    }

    pub fn is_check(&self) -> bool {
        matches!(self.key.step, Step::Check(_))
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Turn(StepPath(path), number) => write!(f, "{path}/try/{number}"),
            Self::Check(StepPath(path)) => write!(f, "checks/{path}"),
            Self::Rebase => f.write_str("rebase"),
            Self::Other(StepPath(path)) => f.write_str(path),
        }
    }
}

impl Display for StepKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segment.iter().try_for_each(|segment| write!(f, "leg/{segment}/"))?;
        self.step.fmt(f)
    }
}

impl From<StepKey> for String {
    fn from(key: StepKey) -> Self {
        key.to_string()
    }
}

/// Reads the stored form.
impl From<String> for StepKey {
    fn from(text: String) -> Self {
        let in_segment = text.strip_prefix("leg/").and_then(|rest| rest.split_once('/'));
        let (segment, rest) =
            in_segment.map_or((None, &*text), |(number, rest)| (number.parse().ok(), rest));
        let turn = rest
            .rsplit_once("/try/")
            .and_then(|(path, number)| Some(Step::Turn(StepPath::new(path), number.parse().ok()?)));
        let check = rest.strip_prefix("checks/").map(|path| Step::Check(StepPath::new(path)));
        let step = match turn.or(check) {
            Some(step) => step,
            None if rest == Step::Rebase.to_string() => Step::Rebase,
            None => StepPath::new(rest).into(),
        };
        Self { segment, step }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_spelling_is_the_stored_form() {
        let path = StepPath::new;
        for (text, segment, step) in [
            ("leg/2/task/try/worker/1/try/3", Some(2), Step::Turn(path("task/try/worker/1"), 3)),
            ("leg/1/draft/try/1/wait", Some(1), path("draft/try/1/wait").into()),
            ("leg/1/checks/canary", Some(1), Step::Check(path("canary"))),
            ("leg/1/rebase", Some(1), Step::Rebase),
            ("leg/1/task/rebase", Some(1), path("task/rebase").into()),
            ("base/results", None, path("base/results").into()),
        ] {
            let key = StepKey { segment, step };
            assert_eq!(key.to_string(), text);
            assert_eq!(StepKey::from(text.to_owned()), key);
        }
    }
}
