//! Verifiers: each learns one thing about the work, adds that to its evidence, and says what it weighs.
//!
//! A run and `spar verify` both go through [`ALL`]. To add a verifier:
//!
//! 1. Give its result a field of [`Evidence`], in `model/evidence.rs`.
//! 2. Implement [`Verifier`] in a file or folder here, and give it a place in [`ALL`]. [`change`] has what
//!    verifiers share: a change's source, its tests, and ways to read code.
//! 3. Give it a table of cases in `tests/verifiers/`, and a row in `evidence.md` and `json.md` of `docs/reference/`.
//!
//! Nothing else needs to know of it: prompts, warnings, reports and SARIF are made from its [`Fact`]s.
//! Three are not in the list: `proofs` and `requirements` need a reviewer's reply, and `merge` is for `spar land`.

mod assertions;
mod canary;
pub mod change;
mod check_results;
mod coverage;
mod fact;
mod ignored;
mod leftovers;
mod lost_tests;
pub mod merge;
mod mutants;
mod new_tests;
mod old_tests;
pub mod proofs;
pub mod requirements;
mod silenced;
mod stubs;
pub mod test_first;

pub use fact::{Fact, Flag, Remedy, Weight};
use futures_util::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    checks::{Checked, Checker, Terms},
    error::{Context as _, Result},
    model::{
        check::CheckRun,
        diff::{FileDiff, Versions},
        evidence::{Evidence, Status},
        git::{Snapshot, TreeId},
        job::Job,
        seen::SeenFailures,
        work::Work,
    },
    repo::Repo,
};

/// In the order in which they run.
pub const ALL: &[&dyn AnyVerifier] = &[
    &leftovers::Leftovers,
    &ignored::Ignored,
    &lost_tests::LostTests,
    &old_tests::EditedToPass,
    &new_tests::NewTests,
    &silenced::Silenced,
    &assertions::Assertions,
    &stubs::Stubs,
    &coverage::Coverage,
    &old_tests::OldTests,
    &test_first::TestFirst,
    &canary::Canary,
    &mutants::Mutants,
];

/// When a verifier runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// For what no check should be run on.
    BeforeChecks,
    /// After each run of the checks, whether or not they passed. For objections, and for notes that cost no run.
    AfterChecks,
    /// On work that has passed, just before a review or the end of `spar verify`. For notes that cost a run.
    BeforeReview,
}

/// The work, its base, and the means to run checks.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub checker: &'a Checker,
    pub repo: &'a Repo,
    pub job: &'a Job,
    pub work: &'a Work,
    /// The work's files.
    pub files: &'a Snapshot,
    /// The base's tree, the results of its checks, and the time that is left for more.
    pub terms: Terms<'a>,
    /// The run of the tests on the work. `None` before the checks, or if a test failed that should not.
    pub tests: Option<&'a CheckRun>,
    /// What the checks and the verifiers before this one have found.
    pub evidence: &'a Evidence,
    /// The tests and checks that have failed in this run.
    pub seen: &'a SeenFailures,
    /// The tree that the verifiers last looked at in this run.
    pub last_tree: Option<&'a TreeId>,
}

impl Context<'_> {
    /// Whether no check has failed. An experiment on failing work would show little, and cost a run.
    fn has_passed(&self) -> bool {
        self.evidence.checks.iter().all(|check| check.status != Status::Failed)
    }

    /// Both versions of each changed text file that `is_wanted` accepts.
    async fn versions(&self, is_wanted: impl Fn(&FileDiff) -> bool) -> Result<Vec<Versions>> {
        change::versions::versions(self.repo, self.terms.base_tree, &self.files.tree, is_wanted)
            .await
    }
}

pub trait Verifier {
    /// Of its step in the journal, and of its runs in the mail.
    const NAME: &str;
    const PHASE: Phase;
    /// It is journaled, so a resumed run does not look again.
    type Found: Serialize + DeserializeOwned;

    fn applies_to(_job: &Job) -> bool {
        true
    }

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found>;

    fn record(found: Self::Found, evidence: &mut Evidence);

    /// What its part of `evidence` calls for. A fact with no items is left out.
    fn facts(evidence: &Evidence) -> Vec<Fact>;

    /// A label and a line for summaries, which say what was seen even when nothing is wrong.
    fn summary(_evidence: &Evidence) -> Option<(&'static str, String)> {
        None
    }
}

/// A [`Verifier`] whose result is JSON, so that all fit in one list.
pub trait AnyVerifier {
    fn name(&self) -> &'static str;
    fn runs(&self, phase: Phase, job: &Job) -> bool;
    fn verify<'a>(&'a self, cx: &'a Context<'a>) -> LocalBoxFuture<'a, Checked<Value>>;
    fn record(&self, found: Value, evidence: &mut Evidence) -> Result<()>;
    fn facts(&self, evidence: &Evidence) -> Vec<Fact>;
    fn summary(&self, evidence: &Evidence) -> Option<(&'static str, String)>;
}

impl<V: Verifier> AnyVerifier for V {
    fn name(&self) -> &'static str {
        V::NAME
    }

    fn runs(&self, phase: Phase, job: &Job) -> bool {
        V::PHASE == phase && V::applies_to(job)
    }

    fn verify<'a>(&'a self, cx: &'a Context<'a>) -> LocalBoxFuture<'a, Checked<Value>> {
        Box::pin(async { Ok(serde_json::to_value(V::verify(cx).await?).cannot("write JSON")?) })
    }

    fn record(&self, found: Value, evidence: &mut Evidence) -> Result<()> {
        let found =
            serde_json::from_value(found).cannot(format_args!("read the {} step", V::NAME))?;
        V::record(found, evidence);
        Ok(())
    }

    fn facts(&self, evidence: &Evidence) -> Vec<Fact> {
        V::facts(evidence)
    }

    fn summary(&self, evidence: &Evidence) -> Option<(&'static str, String)> {
        V::summary(evidence)
    }
}

impl Evidence {
    /// The gravest first.
    pub(crate) fn facts(&self) -> Vec<Fact> {
        let mut all: Vec<_> = ALL.iter().flat_map(|verifier| verifier.facts(self)).collect();
        all.extend(check_results::facts(self));
        all.extend(proofs::blind_facts(self));
        all.push(requirements::misquoted(self));
        all.retain(|fact| !fact.items.is_empty());
        all.sort_by_key(|fact| fact.weight.rank());
        all
    }

    /// What makes a pass weaker than it looks, for the critic and the user alike.
    pub fn warnings(&self) -> Vec<String> {
        let facts =
            self.facts().into_iter().filter(|fact| !matches!(fact.weight, Weight::Fault(_)));
        facts.map(|fact| fact.to_string()).collect()
    }

    /// What was seen, as a label and a line for each kind of evidence.
    pub(crate) fn summaries(&self) -> Vec<(&'static str, String)> {
        let of_verifiers = ALL.iter().filter_map(|verifier| verifier.summary(self));
        check_results::summary(self).into_iter().chain(of_verifiers).collect()
    }

    /// The results of the tests and of each verifier, a line for each that there is.
    pub fn in_words(&self) -> Vec<String> {
        self.summaries().into_iter().map(|(_, line)| line).collect()
    }
}
