//! Judging a piece of work by its checks.

use std::time::Duration;

use super::{Checked, Checker, Confirmed, Trial, failures::Failure, verdict::conclude};
use crate::{
    model::{
        check::{Baseline, Check, CheckKind},
        evidence::listed,
        git::{Snapshot, TreeId},
        judgement::{Fault, Judgement, Verdict},
    },
    repo::Worktree,
};

/// A formatter may need a second pass. Files that still change after that always will.
const REWRITES: usize = 2;

/// What the work is measured against.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// The tree that it started from.
    pub base_tree: &'a TreeId,
    pub base: &'a Baseline,
    /// Whether the work may change a path.
    pub may_change: &'a dyn Fn(&str) -> bool,
    /// The source files that the work changes, whose coverage is measured.
    pub source: &'a [String],
    /// What is left of the budget, and all of it.
    pub left: Duration,
    pub budget: Duration,
}

impl Checker {
    /// Runs `checks` in the clean worktree. `unstable` are the files known to change on every run.
    /// If all passed at once, it also gives what a run that starts from the judged tree would measure.
    pub async fn judge(
        &self,
        files: &Snapshot,
        checks: &[Check],
        terms: Terms<'_>,
        unstable: &[String],
    ) -> Checked<(Judgement, Option<Baseline>)> {
        let mut unstable = unstable.to_vec();
        let mut flaky = Vec::new();
        let mut took = Duration::ZERO;
        let mut trees: Vec<(Snapshot, Confirmed)> = Vec::new();
        let mut next = files.clone();
        loop {
            let trial = Trial {
                budget: terms.left.saturating_sub(took),
                measures: terms.source,
                ..Trial::new(&next, checks)
            };
            let confirmed = self.confirm_measured(trial, terms.base).await?;
            took += confirmed.took;
            flaky.extend(confirmed.flaky.iter().cloned());
            let is_stopped = confirmed.failures.iter().any(|failure| failure.run.ran.timed_out());
            let rewritten = confirmed.attempt.rewritten.clone().filter(|_| !is_stopped);
            let mut tree = next.tree.clone();
            trees.push((next, confirmed));
            let Some(rewritten) = rewritten else { break };
            let mut changed = self.repo.changed(&tree, &rewritten).await?;
            changed.retain(|path| !unstable.contains(path));
            // The implementer would be asked to undo that, and the checks would do it again.
            unstable.extend(changed.extract_if(.., |path| !(terms.may_change)(path)));
            // With nothing to review, a formatter's work must not pass for the team's.
            if changed.is_empty() || files.tree == *terms.base_tree {
                break;
            }
            if trees.len() > REWRITES {
                if trees.len() > REWRITES + 1
                    || changed.iter().any(|path| !terms.base.rewritten.contains(path))
                {
                    let verdict = Verdict::Blocked(never_stable(&changed));
                    return Ok((Judgement { took, ..Judgement::new(&files.tree, verdict) }, None));
                }
                // The checks rewrite these files on the base too, so they are the checks' own output.
                unstable.extend(changed);
            } else {
                tree = rewritten;
            }
            let tree = self
                .repo
                .blend(&files.tree, &tree, |path| !unstable.iter().any(|own| own == path))
                .await?;
            if let Some(at) = trees
                .iter()
                .position(|(known, _)| known.tree == tree)
                .filter(|_| trees.len() > REWRITES)
            {
                trees.truncate(at + 1);
                break;
            }
            next = files.with_tree(tree);
        }
        // What failing checks leave behind is kept only if it mends them.
        let has_failed = |(_, confirmed): &(Snapshot, Confirmed)| !confirmed.failures.is_empty();
        if trees.first().is_some_and(has_failed) && trees.last().is_some_and(has_failed) {
            trees.truncate(1);
        }
        // A flake counts on whichever tree it happened.
        let flake = trees.iter().find_map(|(_, confirmed)| confirmed.flake.clone());
        let (judged, last) = trees.pop().expect("one tree was tried");
        let results = Baseline {
            runs: last.attempt.runs.clone(),
            borrows: terms.base.borrows,
            ..Baseline::default()
        };
        let is_plain = results.is_green()
            && last.failures.is_empty()
            && flaky.is_empty()
            && last.attempt.rewritten.is_none();
        let mut judgement =
            conclude(self, &judged, Confirmed { flaky, flake, took, ..last }, terms).await?;
        if let Verdict::Failed(faults) = &judgement.verdict
            && faults.iter().any(|fault| fault.check.is_setup())
            && let Some(outage) = self.setup_outage(&judged, terms).await?
        {
            judgement.verdict = Verdict::Blocked(outage);
        }
        judgement.evidence.unstable = unstable;
        Ok((judgement, is_plain.then_some(results)))
    }

    /// The failure of setup or of a service on the base, where it has passed before.
    async fn setup_outage(&self, files: &Snapshot, terms: Terms<'_>) -> Checked<Option<Fault>> {
        let base = files.with_tree(terms.base_tree.clone());
        let setup = self.attempt(&Trial::new(&base, &[]), false).await?.runs.pop();
        Ok(setup.filter(|run| !run.ran.passed()).map(|run| {
            let summary = format!(
                "{}, and it now fails on the base too; mend the cause, then resume",
                run.summary()
            );
            Fault::new(run.kind, summary, run.ran.excerpt)
        }))
    }

    /// Runs a task's `command` in its worker's worktree, which shows `files`.
    pub async fn accept(
        &self,
        worktree: &Worktree,
        files: &Snapshot,
        command: &str,
        terms: Terms<'_>,
    ) -> Checked<Judgement> {
        let checks = self.after_build(CheckKind::Acceptance, command);
        let trial = Trial {
            agents_worktree: Some(worktree),
            budget: terms.left,
            ..Trial::new(files, &checks)
        };
        let confirmed = self.confirm(trial, Some(terms.base)).await?;
        Ok(conclude(self, files, confirmed, terms).await?)
    }

    /// How a batch's hidden `command` fails on `files`, if it does.
    pub async fn verify(&self, files: &Snapshot, command: &str) -> Checked<Option<Failure>> {
        let checks = self.after_build(CheckKind::Verify, command);
        Ok(self.probe(Trial::new(files, &checks), None).await?.failures.pop())
    }

    pub fn after_build(&self, kind: CheckKind, command: &str) -> Vec<Check> {
        self.builds().into_iter().chain([(kind, command.into())]).collect()
    }

    pub(super) fn builds(&self) -> Vec<Check> {
        Vec::from_iter(self.settings.checks.build.clone().map(|build| (CheckKind::Build, build)))
    }
}

fn never_stable(paths: &[String]) -> Fault {
    let summary =
        format!("the checks rewrite {} on every run, so no tree passes as it is", listed(paths));
    let detail = "Have them leave tracked files alone once those are right, or take these files \
                  out of git. After a change to spar.toml, resume with --reload.";
    Fault::new(CheckKind::Lint, summary, detail.into())
}
