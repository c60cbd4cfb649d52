//! One of CI's checks on a commit, and how it ended.

use std::cmp::Reverse;

use serde::Deserialize;

use crate::macros::regex;

#[derive(Clone, Debug)]
pub struct CiCheck {
    pub name: String,
    /// Two workflows may each have a job of this name.
    pub workflow: Option<u64>,
    pub state: CiState,
    /// What it says of its result.
    pub said: String,
    /// What the forge finds its log by.
    pub job: Option<String>,
    pub log: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CiState {
    Pending,
    Passed,
    Skipped,
    Failed,
    Cancelled,
    /// For want of money, a machine or an approval.
    NeverRan,
    /// Stands for a kind of check that this login may not list.
    Unreadable,
}

impl CiCheck {
    pub fn new(name: &str, state: CiState, said: &str) -> Self {
        let name = name.into();
        let said = said.into();
        Self { name, workflow: None, state, said, job: None, log: String::new() }
    }

    pub fn unreadable(kind: &str) -> Self {
        Self::new(kind, CiState::Unreadable, "")
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.workflow == other.workflow
    }

    /// Its state, unless it is listed as failed and says that the code was not the cause.
    pub fn result(&self) -> CiState {
        let never_ran = regex!(
            r"(?ix)spending\ limit|account\ payments?|\bbilling\ (issue|problem|limit|error|&|settings)|^billing$
            |(out\ of|insufficient|no)\ (credits|minutes)|quota\ exceeded|lost\ communication
            |(^|\b(job|build|run|workflow|check)\ )(was\ |has\ been\ |has\ |did\ )?(not\ (been\ )?(start|acquired)|never\ (ran|started))
            |\b(runner|agent)\ .{0,30}(lost|shutdown|offline|disconnected)|(lost|no|no\ matching)\ (online\ )?runner"
        );
        let lost_runner =
            regex!(r"The runner has received a shutdown signal|lost communication with the server");
        let cancelled = regex!(
            r"(?i)(^|\b(job|build|commit|run|workflow|check) )(was |has been )?(cancell?ed|aborted)"
        );
        match self.state {
            CiState::Failed
                if never_ran.is_match(&self.said) || lost_runner.is_match(&self.log) =>
            {
                CiState::NeverRan
            }
            CiState::Failed if cancelled.is_match(&self.said) => CiState::Cancelled,
            state => state,
        }
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct CommitStatus {
    id: u64,
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl CommitStatus {
    /// The last word of each check.
    pub fn latest(mut all: Vec<Self>) -> impl Iterator<Item = CiCheck> {
        all.sort_by_key(|status| (status.context.clone(), Reverse(status.id)));
        all.dedup_by(|older, newer| older.context == newer.context);
        all.into_iter().map(|Self { context, state, description, target_url, .. }| {
            let state = match &*state {
                "pending" => CiState::Pending,
                "success" => CiState::Passed,
                // Jenkins posts `error` for a build that fails.
                "failure" | "error" => CiState::Failed,
                _ => CiState::Skipped,
            };
            let check = CiCheck::new(&context, state, &description.unwrap_or_default());
            CiCheck { job: target_url, ..check }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_the_code_s_unless_it_says_otherwise() {
        for (said, expected) in [
            ("This commit cannot be built", CiState::Failed),
            ("test_billing failed: the order was not cancelled", CiState::Failed),
            ("exceeded the maximum execution time\nThe operation was canceled.", CiState::Failed),
            ("The build of this commit was aborted", CiState::Cancelled),
            ("Has been cancelled", CiState::Cancelled),
            ("The job was not started: account payments have failed", CiState::NeverRan),
        ] {
            assert_eq!(CiCheck::new("a", CiState::Failed, said).result(), expected, "{said}");
        }
    }
}
