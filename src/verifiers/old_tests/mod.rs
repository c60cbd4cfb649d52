//! An earlier version of the tests, on the new code. A test that fails there was rewritten to fit it.
//!
//! That is a note if the test passed before, since the ticket may change the behaviour. If it had
//! failed, the edit is what made it pass, and that is an objection.

mod compare;
mod experiment;

use std::collections::BTreeMap;

use self::experiment::failing_old_tests;
use super::{
    Context, Fact, Flag, Phase, Remedy, Verifier, Weight,
    change::versions::{Tests, definitions, mix},
};
use crate::{
    checks::{Checked, Terms},
    ecosystems::{source::test_name, test_files::is_group},
    model::{
        check::{Baseline, CheckKind, CheckRun},
        evidence::{Evidence, Expectation, Status},
        git::TreeId,
        job::Job,
        mail::BASE_TESTS,
        results::TestOutcome,
        stop::StopReason,
    },
};

const REMEDY: Remedy = Remedy {
    subject: "tests edited to pass",
    suggestion: "Put each test back as it was, and fix the code. An edit may stay only if the test itself was \
                 wrong, or if the ticket changes the behaviour that it checked.",
    reason: |tests| StopReason::Other(format!("failing tests were edited to pass: {tests}")),
    flag: Flag::Allow,
};

/// Each test, with the line that was changed if its own text shows one.
type Edits = BTreeMap<String, Option<Expectation>>;

pub struct OldTests;

impl Verifier for OldTests {
    const NAME: &str = BASE_TESTS;
    const PHASE: Phase = Phase::BeforeReview;
    type Found = Edits;

    fn applies_to(job: &Job) -> bool {
        job.suite().is_some()
    }

    async fn verify(cx: &Context<'_>) -> Checked<Edits> {
        let Context { files, terms, evidence, .. } = *cx;
        let is_red = terms.base.tests().is_none() && terms.base.failures().next().is_some();
        let mixed = mix(cx.repo, terms.base_tree, &files.tree, Tests::Old).await?;
        let Some(mixed) = mixed.filter(|mixed| !mixed.is_unmixed && !is_red) else {
            return Ok(Edits::new());
        };
        let Evidence { losses, known_failures, .. } = evidence;
        let known = [&losses.lost[..], &losses.dropped_failures, known_failures].concat();
        let suite = cx.job.suite().unwrap_or_default();
        let ids = failing_old_tests(cx.checker, files, mixed, suite, &known, terms).await?;
        with_edits(cx, terms.base_tree, ids).await
    }

    fn record(found: Edits, evidence: &mut Evidence) {
        evidence.changed = record_edits(found, evidence);
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let ids = evidence.changed.iter().filter(|id| !evidence.edited_to_pass.contains(id));
        let text =
            "The behaviour has changed: the base's version of these tests fails on the new code";
        vec![Fact::note("changed", text, &items(ids, evidence)).for_critic(
            "For each test whose base version fails, check that the ticket asks for the new behaviour. \
             A test that was rewritten to fit a bug is a `high` finding.",
        )]
    }
}

pub struct EditedToPass;

impl Verifier for EditedToPass {
    const NAME: &str = "edited-to-pass";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = Edits;

    async fn verify(cx: &Context<'_>) -> Checked<Edits> {
        let mut found = Edits::new();
        let Some(run) = cx.tests.filter(|_| cx.has_passed()) else { return Ok(found) };
        for (tree, ids) in once_failing(cx, run) {
            let Some(mixed) = mix(cx.repo, &tree, &cx.files.tree, Tests::Old).await? else {
                continue;
            };
            // As if the run had begun where those tests failed.
            let mut then = run.clone();
            if let Some(all) = &mut then.tests {
                all.tests.extend(ids.iter().map(|id| (id.clone(), TestOutcome::Failed)));
            }
            let base = Baseline { runs: vec![then], ..Baseline::default() };
            let terms = Terms { base_tree: &tree, base: &base, ..cx.terms };
            let suite = cx.job.suite().unwrap_or_default();
            let mut failing =
                failing_old_tests(cx.checker, cx.files, mixed, suite, &[], terms).await?;
            failing.retain(|id| ids.is_empty() || ids.contains(id));
            found.extend(with_edits(cx, &tree, failing).await?);
        }
        Ok(found)
    }

    fn record(found: Edits, evidence: &mut Evidence) {
        evidence.edited_to_pass = record_edits(found, evidence);
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let text = "These tests failed, and pass only because they were edited";
        let items = items(evidence.edited_to_pass.iter(), evidence);
        vec![Fact::new(Weight::Objection(&REMEDY), "edited_to_pass", text, &items)]
    }
}

/// Each tree on which tests failed that are neither failing nor lost in `run`, with their ids. There
/// are no ids if the runner gives none.
fn once_failing(cx: &Context<'_>, run: &CheckRun) -> Vec<(TreeId, Vec<String>)> {
    let base = cx.terms.base;
    let losses = &cx.evidence.losses;
    let Some(now) = &run.tests else {
        let is_red = base.run_for(CheckKind::Test).is_some_and(|before| !before.ran.passed());
        let passes = cx.evidence.checks.iter().all(|check| check.status == Status::Passed);
        let tree = is_red.then_some(cx.terms.base_tree).or(cx.seen.checks.get(&CheckKind::Test));
        return Vec::from_iter(tree.filter(|_| passes).map(|tree| (tree.clone(), Vec::new())));
    };
    let is_mended = |id: &String| {
        !is_group(id, now)
            && !now.is(id, TestOutcome::Failed)
            && !losses.lost.contains(id)
            && !losses.dropped_failures.contains(id)
    };
    let on_base: Vec<_> = base
        .tests()
        .iter()
        .flat_map(|before| before.with(TestOutcome::Failed))
        .filter(|id| is_mended(id))
        .cloned()
        .collect();
    let in_run =
        cx.seen.by_tree(|id, seen| !seen.is_fixed && is_mended(id) && !on_base.contains(id));
    (!on_base.is_empty())
        .then(|| (cx.terms.base_tree.clone(), on_base))
        .into_iter()
        .chain(in_run)
        .collect()
}

async fn with_edits(cx: &Context<'_>, earlier: &TreeId, ids: Vec<String>) -> Checked<Edits> {
    if ids.is_empty() {
        return Ok(Edits::new());
    }
    let definitions = definitions(cx.repo, earlier, &cx.files.tree).await?;
    let definitions = definitions.with_names(ids.iter().map(|id| test_name(id)).collect());
    Ok(ids.iter().map(|id| (id.clone(), definitions.edit_of(test_name(id)))).collect())
}

/// Returns the ids.
fn record_edits(found: Edits, evidence: &mut Evidence) -> Vec<String> {
    let ids = found.keys().cloned().collect();
    for (id, edit) in found.into_iter().filter_map(|(id, edit)| Some((id, edit?))) {
        evidence.expectations.entry(id).or_insert(edit);
    }
    ids
}

fn items<'a>(ids: impl Iterator<Item = &'a String>, evidence: &Evidence) -> Vec<String> {
    let item = |id: &String| match evidence.expectations.get(id) {
        Some(Expectation { old, new }) if new.is_empty() => format!("{id} (`{old}` is gone)"),
        Some(Expectation { old, new }) => format!("{id} (`{old}` is now `{new}`)"),
        None => id.clone(),
    };
    ids.map(item).collect()
}
