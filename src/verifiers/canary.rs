//! The canary, for changed source whose coverage is not known: with it broken, the checks must fail.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use super::{
    Context, Fact, Phase, Verifier,
    change::{narrow::test_files, source::with_broken},
    coverage::path_of,
};
use crate::{
    checks::{Checked, Checker, Trial, failures::Failure},
    ecosystems::source::still_in_doubt,
    model::{
        check::{Baseline, Check, CheckKind},
        evidence::{self, Evidence, listed},
        git::{Snapshot, TreeId},
        mail::CANARY,
    },
};

/// One file's failure hides the others, so those are tried again without it: in this many runs, or
/// in more for as long as all have been quick.
const RUNS: RangeInclusive<usize> = 4..=20;
const QUICK: Duration = Duration::from_secs(20);

pub struct Canary;

impl Verifier for Canary {
    const NAME: &str = CANARY;
    const PHASE: Phase = Phase::BeforeReview;
    type Found = evidence::Canary;

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let source = cx.evidence.lines.unmeasured.clone();
        let checks = cx.job.required_checks();
        canary(cx.checker, cx.files, source, &checks, cx.terms.base_tree, cx.terms.base).await
    }

    /// Coverage has filled these fields for the other files.
    fn record(mut found: Self::Found, evidence: &mut Evidence) {
        found.exercised = found.exercised.max(evidence.canary.exercised);
        found.unloaded.extend(
            evidence
                .canary
                .unloaded
                .iter()
                .filter(|path| !evidence.lines.unmeasured.contains(path))
                .cloned(),
        );
        evidence.canary = found;
    }

    fn facts(Evidence { canary, lines, .. }: &Evidence) -> Vec<Fact> {
        let has_lines =
            |path: &&String| lines.uncovered.iter().flatten().any(|place| path_of(place) == *path);
        let unloaded: Vec<_> = canary.unloaded.iter().filter(|path| !has_lines(path)).collect();
        vec![
            Fact::note(
                "unloaded",
                "No check loads these changed files, for all pass with them broken",
                &unloaded,
            ),
            Fact::note(
                "linted_only",
                "No test loads these changed files; only lint reads them",
                &canary.linted_only,
            ),
        ]
    }

    fn summary(Evidence { canary, lines, .. }: &Evidence) -> Option<(&'static str, String)> {
        let mut loaded = lines.unmeasured.clone();
        loaded.retain(|path| {
            [&canary.unloaded, &canary.linted_only, &canary.undecided]
                .iter()
                .all(|all| !all.contains(path))
        });
        let loaded = (canary.exercised == Some(true) && !loaded.is_empty())
            .then(|| format!("a check loads {}", listed(&loaded)));
        let unknown = (!canary.undecided.is_empty()).then(|| {
            format!("whether a check loads these is not known: {}", listed(&canary.undecided))
        });
        Some(("canary", loaded.into_iter().chain(unknown).reduce(|a, b| format!("{a}; {b}"))?))
    }
}

async fn canary(
    checker: &Checker,
    files: &Snapshot,
    source: Vec<String>,
    checks: &[Check],
    base_tree: &TreeId,
    base: &Baseline,
) -> Checked<evidence::Canary> {
    if source.is_empty() {
        return Ok(evidence::Canary::default());
    }
    if checks.is_empty() {
        return Ok(evidence::Canary { exercised: Some(false), ..evidence::Canary::default() });
    }
    let mut canary = evidence::Canary::default();
    let mut groups = VecDeque::from([source]);
    let is_named = base.names_tests();
    let own_tests = if is_named {
        test_files(&checker.repo.file_diffs(base_tree, &files.tree).await?).0
    } else {
        Vec::new()
    };
    let started = Instant::now();
    for _ in (1..=*RUNS.end()).take_while(|run| run <= RUNS.start() || started.elapsed() < QUICK) {
        let Some(group) = groups.pop_front() else { break };
        let broken = with_broken(&checker.repo, files, &group).await?;
        let trial = Trial {
            probe: Some(CANARY),
            fails_fast: base.is_green(),
            ..Trial::new(&broken, checks)
        };
        let failure = first_failure(checker, trial, files, &own_tests, base).await?;
        if failure.as_ref().is_some_and(|failure| failure.run.ran.timed_out()) {
            groups.push_front(group);
            break;
        }
        canary.exercised = canary.exercised.max(Some(failure.is_some()));
        let has_tests = checks.iter().any(|(kind, _)| kind.runs_tests());
        match failure {
            None => canary.unloaded.extend(group),
            Some(Failure { run, .. }) => {
                let rest = still_in_doubt(&group, &run.ran.excerpt);
                if run.kind == CheckKind::Lint && has_tests {
                    let read = group.iter().filter(|path| !rest.concat().contains(path));
                    canary.linted_only.extend(read.cloned());
                }
                groups.extend(rest);
            }
        }
    }
    Ok(evidence::Canary { undecided: groups.into_iter().flatten().collect(), ..canary })
}

/// The `own_tests` of the `real` files are the likeliest to notice, so the others run only if those do not.
async fn first_failure(
    checker: &Checker,
    trial: Trial<'_>,
    real: &Snapshot,
    own_tests: &[String],
    base: &Baseline,
) -> Checked<Option<Failure>> {
    if !own_tests.is_empty() {
        let checks: Vec<_> =
            trial.checks.iter().filter(|(kind, _)| *kind != CheckKind::Lint).cloned().collect();
        let narrow = Trial { only: own_tests, checks: &checks, ..trial };
        if let Some(failure) = checker.probe(narrow, Some(base)).await?.failures.pop() {
            let is_about_tests = failure.run.kind.runs_tests() && !failure.run.ran.timed_out();
            if !is_about_tests
                || (!failure.tests.is_empty() && checker.pass_alone(narrow, real, base).await?)
            {
                return Ok(Some(failure));
            }
        }
    }
    Ok(checker.probe(trial, Some(base)).await?.failures.pop())
}
