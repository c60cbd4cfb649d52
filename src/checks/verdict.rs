//! From the checks' runs to a verdict, with its evidence.

use super::{
    Checker, Confirmed, Terms,
    confined::purpose_of,
    failures::{self, Failure},
    obstacle::Obstacle,
    programs::may_lose,
};
use crate::{
    ecosystems::source::{is_code, touches_test},
    error::Result,
    model::{
        check::{CheckKind, CheckRun},
        diff::FileDiff,
        evidence::{Evidence, listed},
        git::{Snapshot, TreeId},
        judgement::{Fault, Judgement, Verdict},
        sandbox::Denial,
    },
};

pub async fn conclude(
    checker: &Checker,
    files: &Snapshot,
    confirmed: Confirmed,
    terms: Terms<'_>,
) -> Result<Judgement> {
    let Confirmed { attempt, mut failures, flaky, flake, took } = confirmed;
    let evidence = Evidence { flaky, ..failures::evidence(&attempt.runs, &failures, terms.base) };
    let has_test_failure = failures.iter().any(|failure| failure.run.kind == CheckKind::Test);
    let tests = attempt
        .runs
        .iter()
        .find(|run| run.kind == CheckKind::Test)
        .filter(|_| !has_test_failure)
        .cloned();
    let is_confined = checker.repo.sandbox().is_some() && !failures.is_empty();
    let needs_diff = is_confined
        || flake.is_some()
        || failures.iter().any(|failure| failure.run.missing_tool.is_some());
    let diff = if needs_diff {
        checker.repo.file_diffs(terms.base_tree, &files.tree).await?
    } else {
        Vec::new()
    };
    for Failure { run, .. } in
        failures.iter_mut().filter(|one| is_confined && one.run.denial.is_none())
    {
        run.denial = denial_in(checker, run, &diff).await?;
    }
    let spent = (took >= terms.left).then_some(terms.budget);
    let blocked = failures.iter().find_map(|Failure { run, .. }| {
        let obstacle = Obstacle::of(run, spent, |tool| {
            diff.iter().any(|file| may_lose(tool, &file.path, &file.patch))
        })?;
        Some(Fault::new(run.kind, obstacle.explain(run), run.ran.excerpt.clone()))
    });
    let mut own = Vec::new();
    for id in
        flake.iter().flat_map(|run| run.failed_tests()).filter(|id| evidence.flaky.contains(id))
    {
        if is_touched(checker, id, &diff, &files.tree).await? || evidence.added.contains(id) {
            own.push(id.clone());
        }
    }
    let verdict = match (blocked, flake.filter(|_| !own.is_empty())) {
        (Some(fault), _) => Verdict::Blocked(fault),
        (None, _) if !failures.is_empty() => Verdict::Failed(failures.iter().map(fault).collect()),
        (None, Some(run)) => Verdict::Failed(vec![Fault {
            check: run.kind,
            summary: format!(
                "{} (`{}`) is flaky in tests that this change adds or edits: {}",
                run.kind,
                run.command,
                listed(&own)
            ),
            detail: format!(
                "They failed, and then passed on the same files. The failure was:\n{}",
                run.ran.excerpt
            ),
            is_flake: true,
        }]),
        (None, None) => Verdict::Passed,
    };
    Ok(Judgement { tree: files.tree.clone(), verdict, evidence, tests, took })
}

/// What the sandbox kept from `run`, if the lines that the work adds show that and its own words do not.
async fn denial_in(checker: &Checker, run: &CheckRun, diff: &[FileDiff]) -> Result<Option<Denial>> {
    let clean = &checker.installer.clean;
    let added: Vec<_> = diff.iter().flat_map(FileDiff::added_lines).map(|(_, line)| line).collect();
    let policy = if clean.exists() { clean.policy(purpose_of(run.kind)).await? } else { None };
    let denial =
        |source: &str| checker.executor.denial(policy.as_ref(), &run.ran.excerpt, source, "");
    Ok(denial(&added.join("\n")).filter(|_| denial(&run.command).is_none()))
}

async fn is_touched(checker: &Checker, id: &str, diff: &[FileDiff], tree: &TreeId) -> Result<bool> {
    for file in diff.iter().filter(|file| is_code(&file.path)) {
        let text = checker.repo.raw_file(tree, &file.path).await?.unwrap_or_default();
        if touches_test(id, &file.path, &text, &file.touched().new) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn fault(Failure { run, tests }: &Failure) -> Fault {
    let named = if tests.is_empty() {
        String::new()
    } else {
        format!("\n\nThe tests that fail, and did not on the base: {}", listed(tests))
    };
    let mut summary = run.summary();
    if run.ran.passed() {
        summary +=
            if tests.is_empty() { ", although no test passed" } else { ", although tests failed" };
    }
    Fault::new(run.kind, summary, format!("{}{named}", run.ran.excerpt))
}
