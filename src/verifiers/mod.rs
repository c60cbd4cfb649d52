//! Verifiers: each tries one thing about work that has passed its checks, and adds that to its evidence.
//!
//! To add one, give it a file that implements [`Verifier`], a field of [`Evidence`], and a place in [`ALL`].
//! A run and `spar verify` both go through that list.
//!
//! Three more are called at their own times: `leftovers` before any check, `lost_tests` with the checks'
//! results, and `proofs` for a reviewer's test.

mod canary;
pub mod change;
mod expectations;
pub mod leftovers;
pub mod lost_tests;
mod mutants;
mod old_tests;
pub mod proofs;
pub mod test_first;

use futures_util::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    checks::{Checked, Checker, Terms},
    error::{Context as _, Result},
    model::{evidence::Evidence, git::Snapshot, job::Job},
};

/// In the order in which they run.
pub const ALL: [&dyn AnyVerifier; 4] =
    [&canary::Canary, &old_tests::OldTests, &mutants::Mutants, &test_first::TestFirst];

/// The work, its base, and the means to run checks.
pub struct Context<'a> {
    pub checker: &'a Checker,
    pub job: &'a Job,
    pub files: &'a Snapshot,
    /// What the checks and the verifiers before this one have found.
    pub evidence: &'a Evidence,
    pub terms: Terms<'a>,
}

pub trait Verifier {
    /// Of its step in the journal, and of its runs in the mail.
    const NAME: &str;
    /// It is journaled, so a later release must be able to read it.
    type Found: Serialize + DeserializeOwned;

    fn applies_to(job: &Job) -> bool;
    async fn verify(cx: &Context<'_>) -> Checked<Self::Found>;
    fn record(found: Self::Found, evidence: &mut Evidence);
}

/// A [`Verifier`] whose result is JSON, so that all fit in one list.
pub trait AnyVerifier {
    fn name(&self) -> &'static str;
    fn applies_to(&self, job: &Job) -> bool;
    fn verify<'a>(&'a self, cx: &'a Context<'a>) -> LocalBoxFuture<'a, Checked<Value>>;
    fn record(&self, found: Value, evidence: &mut Evidence) -> Result<()>;
}

impl<V: Verifier> AnyVerifier for V {
    fn name(&self) -> &'static str {
        V::NAME
    }

    fn applies_to(&self, job: &Job) -> bool {
        V::applies_to(job)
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
}
