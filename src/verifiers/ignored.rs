//! Source files that an agent wrote and git ignores, so that they are not on the branch.

use std::collections::BTreeMap;

use super::{Context, Fact, Phase, Verifier};
use crate::{checks::Checked, model::evidence::Evidence};

pub struct Ignored;

impl Verifier for Ignored {
    const NAME: &str = "ignored";
    const PHASE: Phase = Phase::AfterChecks;
    /// Each path, and the ref that keeps a copy.
    type Found = BTreeMap<String, String>;

    /// Leaves out those that are tracked by now, and those that the checks make for themselves.
    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let mut saved = cx.work.ignored.clone();
        let tracked =
            cx.repo.existing(&cx.files.tree, &Vec::from_iter(saved.keys().cloned())).await?;
        let clean = cx.checker.installer.clean.path();
        saved.retain(|path, _| !tracked.contains(path) && !clean.join(path).exists());
        Ok(saved)
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.ignored = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let items =
            evidence.ignored.iter().map(|(path, copy)| format!("{path} (a copy is in {copy})"));
        let text = "Git ignores these new source files, so they are not on the branch";
        vec![Fact::note("ignored", text, &Vec::from_iter(items))]
    }
}
