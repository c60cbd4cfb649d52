//! Mutants: with any one hunk of the source undone, a test should fail.

mod hunks;

use std::time::{Duration, Instant};

use self::hunks::{Hunk, hunks};
use super::{
    Context, Fact, Phase, Verifier,
    change::{source::changed_source, versions::versions},
};
use crate::{
    checks::{Checked, Checker, Terms, Trial},
    model::{
        check::CheckKind,
        evidence::{self, Evidence},
        git::Snapshot,
        job::Job,
        limits::{Limits, Span},
        mail::MUTANT,
    },
};

pub struct Mutants;

impl Verifier for Mutants {
    const NAME: &str = MUTANT;
    const PHASE: Phase = Phase::BeforeReview;
    type Found = evidence::Mutants;

    fn applies_to(job: &Job) -> bool {
        job.suite().is_some() && (job.options.mutate || job.checks.mutate)
    }

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let budget = cx.job.limits.mutate_budget.map_or(Limits::MUTATE_BUDGET, Span::get);
        mutants(cx.checker, cx.files, cx.job.suite().unwrap_or_default(), budget, cx.terms).await
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.mutants = found;
    }

    fn facts(Evidence { mutants, .. }: &Evidence) -> Vec<Fact> {
        vec![
            Fact::note(
                "untested",
                "Each of these hunks can be undone with no test failing",
                &mutants.untested,
            ),
            Fact::note(
                "untried",
                "These hunks were not tried, for want of time in `mutate_budget`",
                &mutants.untried,
            ),
        ]
    }

    fn summary(Evidence { mutants, .. }: &Evidence) -> Option<(&'static str, String)> {
        let line = match mutants.hunks? {
            0 => "there is no hunk of source to undo".into(),
            all => {
                let needed = all - mutants.untested.len() - mutants.untried.len();
                format!("hunks that the tests need: {needed} of {all}")
            }
        };
        Some(("mutants", line))
    }
}

async fn mutants(
    checker: &Checker,
    files: &Snapshot,
    suite: &str,
    budget: Duration,
    terms: Terms<'_>,
) -> Checked<evidence::Mutants> {
    let source = changed_source(&checker.repo, terms.base_tree, &files.tree).await?;
    let changed =
        versions(&checker.repo, terms.base_tree, &files.tree, |file| source.contains(&file.path));
    let changed = changed.await?;
    // Each file's first hunk comes before any file's second, so a short budget reaches them all.
    let mut all: Vec<_> =
        changed.iter().flat_map(|file| hunks(file).into_iter().enumerate()).collect();
    all.sort_by_key(|(at, _)| *at);
    let mut mutants = evidence::Mutants { hunks: Some(all.len()), ..evidence::Mutants::default() };
    let started = Instant::now();
    for (_, hunk) in all {
        let left = budget.saturating_sub(started.elapsed());
        match is_needed(checker, files, &hunk, suite, Terms { left, ..terms }).await? {
            Some(true) => {}
            Some(false) => mutants.untested.push(hunk.place),
            None => mutants.untried.push(hunk.place),
        }
    }
    Ok(mutants)
}

/// Whether the build or a test fails without `hunk`; `None` if there was no time to tell.
async fn is_needed(
    checker: &Checker,
    files: &Snapshot,
    hunk: &Hunk<'_>,
    suite: &str,
    terms: Terms<'_>,
) -> Checked<Option<bool>> {
    if terms.left.is_zero() {
        return Ok(None);
    }
    let paths = std::slice::from_ref(&hunk.file.path);
    let tree = match hunk.undone() {
        text if text.is_empty() => {
            checker.repo.edit_tree(&files.tree, &[(paths[0].clone(), None)]).await?
        }
        text => checker.repo.overwrite(&files.tree, paths, &text).await?,
    };
    let mutant = files.with_tree(tree);
    let checks = checker.after_build(CheckKind::Test, suite);
    let trial = Trial {
        probe: Some(MUTANT),
        fails_fast: terms.base.is_green(),
        budget: terms.left,
        ..Trial::new(&mutant, &checks)
    };
    let failures = checker.probe(trial, Some(terms.base)).await?.failures;
    let is_known = failures.iter().all(|failure| !failure.run.ran.timed_out());
    Ok(is_known.then_some(!failures.is_empty()))
}
