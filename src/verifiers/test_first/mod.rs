//! Whether the new tests fail without the rest of their change.

mod compare;

use std::time::Duration;

use self::compare::failed_first;
use super::{
    Context, Fact, Phase, Verifier,
    change::{
        narrow::test_files,
        versions::{Tests, definitions, mix},
    },
};
use crate::{
    checks::{Checked, Checker, Confirmed, Terms, Trial, failures::Failure},
    model::{
        check::CheckKind,
        evidence::Evidence,
        git::{Snapshot, TreeId},
        job::{Job, JobKind},
        mail::TEST_FIRST,
    },
    repo::Worktree,
};

/// For a whole change. In a run, each task is tried by itself, with [`fails_first`].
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
        if cx.evidence.added.is_empty() && terms.base.names_tests() {
            return Ok(None);
        }
        let Some(mixed) = mix(&checker.repo, terms.base_tree, &files.tree, Tests::New).await?
        else {
            return Ok(None);
        };
        let (tests, suite) = (files.with_tree(mixed.tree), cx.job.suite().unwrap_or_default());
        Ok(fails_first(checker, None, terms.base_tree, [&tests, files], suite, terms).await?.0)
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.tests_failed_first = found;
    }

    fn facts(_: &Evidence) -> Vec<Fact> {
        Vec::new()
    }

    fn summary(evidence: &Evidence) -> Option<(&'static str, String)> {
        let line = match evidence.tests_failed_first? {
            true => "without the change to the source, they fail, as they should",
            false => "they pass without the change to the source too",
        };
        Some(("new tests", line.into()))
    }
}

/// Whether a new test fails in `command` on `files`, which are `start` with a change's tests and
/// none of the rest of its `real` files; and how long that took. A worker's `worktree` shows them already.
pub async fn fails_first(
    checker: &Checker,
    worktree: Option<&Worktree>,
    start: &TreeId,
    [files, real]: [&Snapshot; 2],
    command: &str,
    terms: Terms<'_>,
) -> Checked<(Option<bool>, Duration)> {
    let diff = checker.repo.file_diffs(start, &files.tree).await?;
    if diff.iter().all(|file| file.size.is_some() && file.added_lines().next().is_none()) {
        return Ok((None, Duration::ZERO));
    }
    let (only, is_all) = test_files(&diff);
    let is_named = terms.base.names_tests();
    let one_by_one = checker.settings.checks.test_file.as_ref().filter(|_| {
        is_all
            && !is_named
            && terms.base.is_green()
            && Some(command) == checker.settings.checks.test.as_deref()
    });
    let each =
        one_by_one.map(|one| only.iter().map(|path| format!("({})", one.replace("{file}", path))));
    let command = each.map_or(command.into(), |each| each.collect::<Vec<_>>().join(" && "));
    let checks = checker.after_build(CheckKind::Acceptance, &command);
    let trial = Trial {
        agents_worktree: worktree,
        probe: Some(TEST_FIRST),
        budget: terms.left,
        ..Trial::new(files, &checks)
    };
    let only_adds = diff.iter().all(|file| file.touched().removed.is_empty());
    let definitions = definitions(&checker.repo, start, &files.tree).await?;
    let judge =
        |failure: &Failure| failed_first(failure, terms.base.tests(), &definitions, only_adds);
    let mut spent = Duration::ZERO;
    // Leaving out the other files is safe only if the results then show that these ones ran.
    if is_named && !only.is_empty() {
        let narrow = Trial { only: &only, ..trial };
        let Confirmed { attempt, failures, took, .. } =
            checker.probe(narrow, Some(terms.base)).await?;
        let has_run = attempt.tests().is_some_and(|now| now.counts().passed > 0);
        match failures.last().map(|failure| (failure, judge(failure))) {
            Some((failure, _)) if failure.run.ran.timed_out() => return Ok((None, took)),
            Some((failure, fails))
                if !failure.tests.is_empty()
                    && (is_all || fails == Some(true))
                    && checker.pass_alone(narrow, real, terms.base).await? =>
            {
                return Ok((fails, took));
            }
            None if is_all && has_run => return Ok((Some(false), took)),
            _ => spent = took,
        }
    }
    let Confirmed { mut failures, took, .. } = checker.probe(trial, Some(terms.base)).await?;
    let took = spent + took;
    let Some(failure) = failures.pop() else { return Ok((Some(false), took)) };
    let is_red_anyway = terms.base.run_for(CheckKind::Test).is_some_and(|before| {
        !before.ran.passed() && before.command == failure.run.command && failure.tests.is_empty()
    });
    if failure.run.ran.timed_out() || failure.run.kind == CheckKind::Setup || is_red_anyway {
        return Ok((None, took));
    }
    Ok((judge(&failure), took))
}
