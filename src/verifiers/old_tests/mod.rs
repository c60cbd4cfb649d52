//! The base's version of the tests, on the new code. One that fails there was rewritten to fit it.

mod compare;

use std::time::Duration;

use self::compare::{changed, changed_among};
use super::{
    Context, Fact, Phase, Verifier,
    change::{
        definitions::Definitions,
        narrow::affected_by,
        versions::{Tests, definitions, mix},
    },
};
use crate::{
    checks::{Checked, Checker, Confirmed, Terms, Trial},
    ecosystems::test_files::goes_with_tests,
    model::{check::CheckKind, evidence::Evidence, git::Snapshot, job::Job, mail::BASE_TESTS},
};

/// What the base's tests get on the new code, beyond three times what the base took.
const SPARE: Duration = Duration::from_mins(2);

pub struct OldTests;

impl Verifier for OldTests {
    const NAME: &str = BASE_TESTS;
    const PHASE: Phase = Phase::BeforeReview;
    type Found = Vec<String>;

    fn applies_to(job: &Job) -> bool {
        job.suite().is_some()
    }

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let Evidence { losses, known_failures, .. } = cx.evidence;
        let known = [&losses.lost[..], &losses.dropped_failures, known_failures].concat();
        let suite = cx.job.suite().unwrap_or_default();
        changed_expectations(cx.checker, cx.files, suite, &known, cx.terms).await
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.changed = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let text =
            "This change alters behaviour, for the base's version of these tests fails on it";
        vec![Fact::note("changed", text, &evidence.changed).for_critic(
            "For each test whose base version fails, check that the ticket asks for the new behaviour. \
             A test that was rewritten to fit a bug is a `high` finding.",
        )]
    }
}

/// The tests whose base version fails on `files`, apart from those that are `known` to be missing or to fail.
async fn changed_expectations(
    checker: &Checker,
    files: &Snapshot,
    suite: &str,
    known: &[String],
    terms: Terms<'_>,
) -> Checked<Vec<String>> {
    if terms.base.tests().is_none() && terms.base.failures().next().is_some() {
        return Ok(Vec::new());
    }
    let Some(mixed) = mix(&checker.repo, terms.base_tree, &files.tree, Tests::Old).await? else {
        return Ok(Vec::new());
    };
    let old_tests = files.with_tree(mixed.tree);
    let checks = checker.after_build(CheckKind::Test, suite);
    // An old test may never end on the new code.
    let budget = terms.base.runs.iter().map(|run| run.ran.took).sum::<Duration>() * 3 + SPARE;
    let trial = Trial {
        probe: Some(BASE_TESTS),
        keeps_going: true,
        budget: budget.min(terms.budget),
        ..Trial::new(&old_tests, &checks)
    };
    if let Some(changed) =
        changed_in_edited_files(checker, trial, (&mixed.edited, known), files, terms).await?
    {
        return Ok(changed);
    }
    let Confirmed { attempt, failures, .. } = checker.confirm(trial, Some(terms.base)).await?;
    let Some(run) = attempt.runs.last().filter(|run| run.kind != CheckKind::Setup) else {
        return Ok(Vec::new());
    };
    // The files' texts only explain a failure or a missing result.
    let has_result = |id| run.tests.as_ref().is_some_and(|now| now.tests.contains_key(id));
    let is_whole = terms.base.tests().is_none_or(|before| before.tests.keys().all(has_result));
    let definitions = match failures.is_empty() && is_whole {
        true => Definitions::default(),
        false => definitions(&checker.repo, terms.base_tree, &files.tree).await?,
    };
    Ok(changed(run, failures.last(), terms.base.tests(), &definitions, (&mixed.edited, known)))
}

/// The changed tests, from a run of the `edited` test files alone, if their tests' ids decide it.
async fn changed_in_edited_files(
    checker: &Checker,
    trial: Trial<'_>,
    (edited, known): (&[String], &[String]),
    files: &Snapshot,
    terms: Terms<'_>,
) -> Checked<Option<Vec<String>>> {
    let Some(before) = terms.base.tests().filter(|before| before.is_named()) else {
        return Ok(None);
    };
    // A file that has moved or gone may be where the runner no longer looks.
    let all = checker.repo.file_diffs(terms.base_tree, &files.tree).await?;
    let has_moves = all
        .iter()
        .any(|file| goes_with_tests(file) && (file.old_path.is_some() || file.is_deleted()));
    let only = if has_moves {
        Vec::new()
    } else {
        affected_by(&checker.repo, &trial.files.tree, edited).await?
    };
    if only.is_empty() {
        return Ok(None);
    }
    let narrow = Trial { only: &only, ..trial };
    let Confirmed { attempt, .. } = checker.confirm(narrow, Some(terms.base)).await?;
    let results =
        attempt.runs.last().and_then(|run| run.tests.as_ref().filter(|_| !run.ran.timed_out()));
    let definitions = definitions(&checker.repo, terms.base_tree, &files.tree).await?;
    Ok(match results.and_then(|now| changed_among(now, before, &definitions, known)) {
        Some(changed)
            if changed.is_empty() || checker.pass_alone(narrow, files, terms.base).await? =>
        {
            Some(changed)
        }
        _ => None,
    })
}
