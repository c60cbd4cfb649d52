//! A repository's recent commit subjects. Agents follow them, and the lead adds only a missing type.

use spar_actors::secrets::redact;

use crate::{inputs::text::headline, macros::regex, model::git::CommitStyle};

pub const WIDTH: usize = 72;
const EXAMPLES: usize = 5;

impl CommitStyle {
    pub fn of(subjects: &[String]) -> Self {
        let is_generated = regex!(r"^(Merge |Revert |Bump |v?\d|\[pre-commit|Initial commit)");
        let by_hand = subjects.iter().filter(|subject| !is_generated.is_match(subject));
        Self { examples: by_hand.take(EXAMPLES).map(|one| redact(headline(one, WIDTH))).collect() }
    }

    /// Whether most follow Conventional Commits, which a hook often enforces.
    pub fn is_conventional(&self) -> bool {
        let typed = self.examples.iter().filter(|subject| has_type(subject)).count();
        typed >= 2 && 2 * typed > self.examples.len()
    }
}

pub fn has_type(subject: &str) -> bool {
    regex!(r"^(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\([^)]*\))?!?: ")
        .is_match(subject)
}
