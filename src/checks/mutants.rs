//! Mutants: with any one hunk of the source undone, a test should fail.

use std::time::{Duration, Instant};

use super::{Checked, Checker, Terms, trial::Trial};
use crate::{
    model::{check::CheckKind, evidence::Mutants, git::Snapshot, mail::MUTANT},
    rules::mutants::{Hunk, hunks},
};

impl Checker {
    pub async fn mutants(
        &self,
        files: &Snapshot,
        suite: &str,
        budget: Duration,
        terms: Terms<'_>,
    ) -> Checked<Mutants> {
        let source = self.changed_source(terms.base_tree, &files.tree).await?;
        let changed = self.versions(terms.base_tree, &files.tree, |file| {
            source.contains(&file.path) && !file.is_generated
        });
        let changed = changed.await?;
        // Each file's first hunk comes before any file's second, so a short budget reaches them all.
        let mut all: Vec<_> =
            changed.iter().flat_map(|file| hunks(file).into_iter().enumerate()).collect();
        all.sort_by_key(|(at, _)| *at);
        let mut mutants = Mutants { hunks: Some(all.len()), ..Mutants::default() };
        let started = Instant::now();
        for (_, hunk) in all {
            let left = budget.saturating_sub(started.elapsed());
            match self.is_needed(files, &hunk, suite, Terms { left, ..terms }).await? {
                Some(true) => {}
                Some(false) => mutants.untested.push(hunk.place),
                None => mutants.untried.push(hunk.place),
            }
        }
        Ok(mutants)
    }

    /// Whether the build or a test fails without `hunk`; `None` if there was no time to tell.
    async fn is_needed(
        &self,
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
                self.repo.edit_tree(&files.tree, &[(paths[0].clone(), None)]).await?
            }
            text => self.repo.overwrite(&files.tree, paths, &text).await?,
        };
        let (mutant, checks) = (files.with_tree(tree), self.after_build(CheckKind::Test, suite));
        let trial = Trial {
            probe: Some(MUTANT),
            fails_fast: terms.base.is_green(),
            budget: terms.left,
            ..Trial::new(&mutant, &checks)
        };
        let failures = self.probe(trial, Some(terms.base)).await?.failures;
        let is_known = failures.iter().all(|failure| !failure.run.ran.timed_out());
        Ok(is_known.then_some(!failures.is_empty()))
    }
}
