//! Whether the new tests fail without the rest of their change.

pub(super) mod compare;

use std::time::Duration;

use super::{
    Context, Fact, Phase, Verifier,
    change::{
        code::added_tests,
        narrow::test_files,
        versions::{Tests, definitions, mix},
    },
};
use crate::{
    checks::{Checked, Checker, Confirmed, Terms, Trial},
    model::{
        check::CheckKind,
        evidence::Evidence,
        git::{Snapshot, TreeId},
        job::{Job, JobKind},
        mail::TEST_FIRST,
        results::FirstRun,
    },
    repo::Worktree,
};

/// More new tests than this would make a very long command.
const MAX_NAMED: usize = 20;

/// For a whole change. In a run, each task is tried by itself, with [`first_run`].
pub struct TestFirst;

impl Verifier for TestFirst {
    const NAME: &str = TEST_FIRST;
    const PHASE: Phase = Phase::BeforeReview;
    type Found = Option<bool>;

    fn applies_to(job: &Job) -> bool {
        job.suite().is_some() && matches!(job.kind, JobKind::Verify(_))
    }

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let Context { checker, files, terms, .. } = *cx;
        let now = cx.tests.and_then(|run| run.tests.as_ref());
        let Some(now) = now.filter(|_| !cx.evidence.added.is_empty()) else { return Ok(None) };
        let mixed = mix(cx.repo, terms.base_tree, &files.tree, Tests::New).await?;
        let Some(mixed) = mixed.filter(|mixed| !mixed.is_unmixed) else { return Ok(None) };
        let tests = files.with_tree(mixed.tree);
        let suite = cx.job.suite().unwrap_or_default();
        let (first, _) =
            first_run(checker, None, terms.base_tree, &tests, files, suite, terms).await?;
        Ok(first.and_then(|first| first.failed_first(now)))
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.tests_failed_first = found;
    }

    fn facts(_: &Evidence) -> Vec<Fact> {
        Vec::new()
    }

    fn summary(evidence: &Evidence) -> Option<(&'static str, String)> {
        let line = if evidence.tests_failed_first? {
            "a new test fails on the old code, and passes now"
        } else {
            "the new tests pass on the old code too"
        };
        Some(("new tests", line.into()))
    }
}

/// What the new tests do in `command` on `files`, which are `start` with a change's tests and
/// none of the rest of its `real` files; and how long that took. A worker's `worktree` shows them already.
pub async fn first_run(
    checker: &Checker,
    worktree: Option<&Worktree>,
    start: &TreeId,
    files: &Snapshot,
    real: &Snapshot,
    command: &str,
    terms: Terms<'_>,
) -> Checked<(Option<FirstRun>, Duration)> {
    let diff = checker.repo.file_diffs(start, &files.tree).await?;
    let adds_lines =
        diff.iter().any(|file| file.size.is_none() || file.added_lines().next().is_some());
    // An exit code cannot tell a failing test from a failing build.
    let Some(before) = terms.base.tests().filter(|before| before.is_named() && adds_lines) else {
        return Ok((None, Duration::ZERO));
    };
    let checks = checker.after_build(CheckKind::Acceptance, command);
    let trial = Trial {
        agents_worktree: worktree,
        probe: Some(TEST_FIRST),
        budget: terms.left,
        ..Trial::new(files, &checks)
    };
    let definitions = definitions(&checker.repo, start, &files.tree).await?;
    let run = async |trial| {
        let Confirmed { attempt, took, .. } = checker.probe(trial, Some(terms.base)).await?;
        let ended = attempt.runs.last().filter(|run| !run.ran.timed_out());
        let first = ended.map(|run| compare::first_run(run, before, &definitions));
        Checked::Ok((first.map(|first| FirstRun { tree: Some(files.tree.clone()), ..first }), took))
    };
    let (only, is_all) = test_files(&diff);
    if only.is_empty() {
        return run(trial).await;
    }
    // Leaving out the other files is safe only if the results then show that these ones ran.
    let narrow = Trial { only: &only, ..trial };
    // Their file may hold most of the suite, and one new test that fails is all that it takes.
    let added = added_tests(definitions.files()).into_iter().take(MAX_NAMED);
    let added = Vec::from_iter(added.map(|(path, name)| format!("{path} > {name}")));
    let has_old_tests = diff.iter().any(|file| only.contains(&file.path) && !file.is_new());
    let mut took = Duration::ZERO;
    if has_old_tests && !added.is_empty() {
        let named = Trial { only_tests: &added, ..narrow };
        let (first, time) = run(named).await?;
        took += time;
        let has_failed = first.as_ref().is_some_and(|first| !first.failed.is_empty());
        if first.is_none() || (has_failed && checker.pass_alone(named, real, terms.base).await?) {
            return Ok((first, took));
        }
    }
    let (first, time) = run(narrow).await?;
    took += time;
    let is_conclusive = match &first {
        None => true,
        Some(first) if first.failed.is_empty() => is_all,
        Some(_) => checker.pass_alone(narrow, real, terms.base).await?,
    };
    if is_conclusive {
        return Ok((first, took));
    }
    let (first, more) = run(trial).await?;
    Ok((first, took + more))
}
