//! The canary: with the changed source files broken, the checks must fail.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use super::{Checked, Checker, narrow::test_files, trial::Trial};
use crate::{
    error::Result,
    model::{
        check::{Baseline, Check, CheckKind},
        evidence::Canary,
        git::{Snapshot, TreeId},
        mail::CANARY,
    },
    rules::{
        failures::Failure,
        proof::BROKEN,
        source::{is_script, is_source, may_be_script, still_in_doubt},
    },
};

/// One file's failure hides the others, so those are tried again without it: in this many runs, or
/// in more for as long as all have been quick.
const RUNS: RangeInclusive<usize> = 4..=20;
const QUICK: Duration = Duration::from_secs(20);

impl Checker {
    pub async fn canary(
        &self,
        files: &Snapshot,
        checks: &[Check],
        base_tree: &TreeId,
        base: &Baseline,
    ) -> Checked<Canary> {
        let source = self.changed_source(base_tree, &files.tree).await?;
        if source.is_empty() {
            return Ok(Canary::default());
        }
        if checks.is_empty() {
            return Ok(Canary { exercised: Some(false), ..Canary::default() });
        }
        let (mut canary, mut groups) = (Canary::default(), VecDeque::from([source]));
        let is_named = base.names_tests();
        let own_tests = if is_named {
            test_files(&self.repo.file_diffs(base_tree, &files.tree).await?).0
        } else {
            Vec::new()
        };
        let started = Instant::now();
        for _ in
            (1..=*RUNS.end()).take_while(|run| run <= RUNS.start() || started.elapsed() < QUICK)
        {
            let Some(group) = groups.pop_front() else { break };
            let broken = self.with_broken(files, &group).await?;
            let trial = Trial {
                probe: Some(CANARY),
                fails_fast: base.is_green(),
                ..Trial::new(&broken, checks)
            };
            let failure = self.first_failure(trial, (files, &own_tests), base).await?;
            if failure.as_ref().is_some_and(|failure| failure.run.ran.timed_out()) {
                groups.push_front(group);
                break;
            }
            canary.exercised.get_or_insert(failure.is_some());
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
        Ok(Canary { undecided: groups.into_iter().flatten().collect(), ..canary })
    }

    /// The `own_tests` of the `real` files are the likeliest to notice, so the others run only if those do not.
    async fn first_failure(
        &self,
        trial: Trial<'_>,
        (real, own_tests): (&Snapshot, &[String]),
        base: &Baseline,
    ) -> Checked<Option<Failure>> {
        if !own_tests.is_empty() {
            let checks: Vec<_> =
                trial.checks.iter().filter(|(kind, _)| *kind != CheckKind::Lint).cloned().collect();
            let narrow = Trial { only: own_tests, checks: &checks, ..trial };
            if let Some(failure) = self.probe(narrow, Some(base)).await?.failures.pop() {
                let is_about_tests = failure.run.kind.runs_tests() && !failure.run.ran.timed_out();
                if !is_about_tests
                    || (!failure.tests.is_empty() && self.pass_alone(narrow, real, base).await?)
                {
                    return Ok(Some(failure));
                }
            }
        }
        Ok(self.probe(trial, Some(base)).await?.failures.pop())
    }

    /// The source files that differ between the trees, and that `to` has.
    pub(super) async fn changed_source(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        /// Each takes a call of git.
        const MAX_SCRIPTS: usize = 20;
        let changed = self.repo.written(from, to).await?;
        let mut source: Vec<_> = changed.iter().filter(|path| is_source(path)).cloned().collect();
        for path in changed.iter().filter(|path| may_be_script(path)).take(MAX_SCRIPTS) {
            let text = self.repo.raw_file(to, path).await?;
            source.extend(text.filter(|text| is_script(text)).map(|_| path.clone()));
        }
        Ok(source)
    }

    pub(super) async fn with_broken(&self, files: &Snapshot, paths: &[String]) -> Result<Snapshot> {
        Ok(files.with_tree(self.repo.overwrite(&files.tree, paths, BROKEN).await?))
    }
}
