//! What CI says of a pull request's head: which failures are for an agent, and the rest in words.

use super::Daemon;
use crate::{
    checks::excerpt::Excerpt,
    error::Result,
    forge::ci::{CiCheck, CiState},
    macros::regex,
    model::{
        followed::{Feedback, Followed, Source},
        git::Commit,
    },
};

/// How one check stands, for a person.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Own(CiState),
    FailsOnBase,
    /// An agent that is told only that it fails would have to guess why.
    FailsWithoutLog,
}

#[derive(Default)]
pub struct Ci {
    pub words: String,
    pub is_pending: bool,
    /// The failures that no agent has been given yet.
    pub failures: Vec<Feedback>,
}

impl Daemon<'_> {
    /// CI tests the head by itself or merged with the base, so a failure may come from either of the `bases`.
    pub(super) async fn ci(
        &self,
        issue: &mut Followed,
        head: &Commit,
        tip: &Commit,
        fork: &Commit,
    ) -> Result<Ci> {
        let checks = self.forge.checks(&head.id).await?;
        let mut base = Vec::new();
        if checks.iter().any(|check| check.result() == CiState::Failed) {
            base = self.forge.checks(&tip.id).await?;
            if fork != tip {
                base.extend(self.forge.checks(&fork.id).await?);
            }
        }
        let mut ci = Ci::default();
        let mut standings = Vec::new();
        for check in checks {
            let on_base =
                |state| base.iter().any(|own| own.is_same_as(&check) && own.result() == state);
            let state = check.result();
            let key = format!("ci {} {}", head.id, check.name);
            let never_ran = format!("never ran {key} {:?}", check.job);
            ci.is_pending |= state == CiState::Pending
                || (state == CiState::Failed && on_base(CiState::Pending));
            let standing = match state {
                CiState::Failed if on_base(CiState::Failed) => Standing::FailsOnBase,
                CiState::Failed if issue.handled.contains(&never_ran) => {
                    Standing::Own(CiState::NeverRan)
                }
                CiState::Failed if !issue.handled.contains(&key) => {
                    let examined = self.forge.examine(check.clone(), &head.id).await?;
                    match examined.as_ref().map(|examined| (examined, examined.result())) {
                        Some((failed, CiState::Failed)) => ci.failures.push(feedback(failed, key)),
                        Some((_, CiState::NeverRan)) => _ = issue.handled.insert(never_ran),
                        _ => {}
                    }
                    examined.map_or(Standing::FailsWithoutLog, |own| Standing::Own(own.result()))
                }
                state => Standing::Own(state),
            };
            standings.push((check.name, standing));
        }
        Ok(Ci { words: in_words(&standings), ..ci })
    }
}

fn feedback(check: &CiCheck, key: String) -> Feedback {
    let CiCheck { name, log, said, .. } = check;
    // The steps that clean up come after the last error.
    let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?));
    let mut excerpt = Excerpt::default();
    for line in log[..end.unwrap_or(log.len())].lines().chain(said.lines().take(100)) {
        excerpt
            .push(&console::strip_ansi_codes(&regex!(r"^\x{feff}?\d{4}-\S+Z ").replace(line, "")));
    }
    Feedback { keys: vec![key], source: Source::Ci(name.clone()), text: excerpt.text() }
}

fn in_words(standings: &[(String, Standing)]) -> String {
    let part = |wanted: Standing, words: &str| {
        let own = standings.iter().filter(|(_, standing)| *standing == wanted);
        let names: Vec<_> = own.map(|(name, _)| name.as_str()).collect();
        (!names.is_empty()).then(|| format!("{words} ({})", names.join(", ")))
    };
    let mut parts = Vec::from_iter(
        [
            (Standing::Own(CiState::Failed), "CI fails"),
            (Standing::FailsWithoutLog, "CI fails with a log that spar's login cannot read"),
            (Standing::FailsOnBase, "CI fails on the base too"),
            (Standing::Own(CiState::Cancelled), "CI was cancelled"),
            (Standing::Own(CiState::NeverRan), "CI never ran"),
            (Standing::Own(CiState::Pending), "CI has not finished"),
        ]
        .into_iter()
        .filter_map(|(standing, words)| part(standing, words)),
    );
    let unreadable = part(Standing::Own(CiState::Unreadable), "spar's login cannot read all of CI");
    let has_passed = standings.iter().any(|(_, own)| *own == Standing::Own(CiState::Passed));
    match (parts.is_empty(), has_passed, &unreadable) {
        (true, true, None) => parts.push("CI has passed".into()),
        (true, true, Some(_)) => parts.push("the checks that spar can read have passed".into()),
        (true, false, None) => parts.push("no CI has reported".into()),
        _ => {}
    }
    parts.extend(unreadable);
    parts.join(", and ")
}

#[cfg(test)]
mod tests {
    use super::{CiState::*, Standing::*, *};

    #[test]
    fn neither_no_checks_nor_unreadable_ones_are_green() {
        let cannot = "spar's login cannot read all of CI (a)";
        for (standings, expected) in [
            (&[][..], "no CI has reported"),
            (&[Own(Skipped)], "no CI has reported"),
            (&[Own(Passed)], "CI has passed"),
            (&[Own(Passed), Own(Failed)], "CI fails (a)"),
            (
                &[FailsOnBase, Own(Cancelled)],
                "CI fails on the base too (a), and CI was cancelled (a)",
            ),
            (&[Own(Unreadable)], cannot),
            (
                &[Own(Passed), Own(Unreadable)],
                &format!("the checks that spar can read have passed, and {cannot}"),
            ),
        ] {
            let named = Vec::from_iter(standings.iter().map(|own| ("a".to_owned(), *own)));
            assert_eq!(in_words(&named), expected);
        }
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log = "2026-01-01T00:00:00.1Z \x1b[31mFAILED a\x1b[0m\n2026-01-01T00:00:01.1Z ##[error]exit 1\nPost job cleanup.";
        let check = CiCheck { log: log.into(), ..CiCheck::new("a", Failed, "") };
        assert_eq!(feedback(&check, String::new()).text, "FAILED a\n##[error]exit 1");
    }
}
