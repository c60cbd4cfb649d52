//! What agents are told of the user's remarks, and which turn acts on them.

use spar_actors::{prompts::fenced, secrets::redact};
use spar_mailbox_schemas::Mode;

use crate::{
    error::{Error, Result},
    inputs::text::normalise,
    model::{remark::Remark, state::RunState},
};

/// Each is pasted into every later prompt.
const MAX_REMARK: usize = 32 << 10;

/// What the user typed, as it is stored.
pub fn tidy(text: &str) -> Result<String> {
    if text.len() > MAX_REMARK {
        return Err(Error::usage(format!("the remark is longer than {} KiB", MAX_REMARK >> 10))
            .hint("commit the bulk to the run's branch as a file, and refer to that"));
    }
    match normalise(text).trim() {
        "" => Err(Error::usage("the remark is empty").hint("say what should change")),
        text => Ok(redact(text)),
    }
}

/// `answers` and `remarks`, in the order in which they were given.
pub fn guidance(answers: Vec<String>, remarks: &[Remark]) -> Vec<String> {
    let mut all = answers.clone();
    let count = answers.len();
    for (earlier, remark) in remarks.iter().enumerate() {
        all.insert(earlier + count.saturating_sub(remark.later_answers), remark.text.clone());
    }
    all
}

/// For the turn that is to act on `waiting`.
pub fn to_act_on(waiting: &[Remark]) -> Option<String> {
    let texts: Vec<_> = waiting.iter().map(|remark| fenced(&remark.text)).collect();
    (!texts.is_empty()).then(|| {
        format!(
            "No one has yet acted on these words of the user's, which hold over the ticket. Do so in this turn:\n{}",
            texts.join("\n")
        )
    })
}

impl RunState {
    /// Whether a remark is for the gate `mode` to act on. While a plan's tasks are under way it
    /// waits for them, because it may be about any of them.
    pub fn takes_remarks(&self, mode: Mode) -> bool {
        match mode {
            Mode::Diff => self.graph.stages().is_empty(),
            Mode::Spec | Mode::Plan => self.graph.tasks.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_user_s_words_keep_their_order() {
        let remark = |text: &str, later_answers| Remark {
            number: 0,
            text: text.into(),
            waiting: false,
            is_urgent: false,
            later_answers,
        };
        let remarks = [remark("r1", 3), remark("r2", 2), remark("r3", 1), remark("r4", 0)];
        let all = guidance(vec!["a1".into(), "a2".into()], &remarks);
        assert_eq!(all, ["r1", "r2", "a1", "r3", "a2", "r4"]);
    }

    #[test]
    fn a_remark_is_tidied_or_refused() {
        assert_eq!(tidy("\u{feff} One\r\ntwo\r\n").unwrap(), "One\ntwo");
        assert!(tidy(" \r\n").is_err() && tidy(&"x".repeat(MAX_REMARK + 1)).is_err());
    }
}
