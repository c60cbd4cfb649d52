//! The checks on the commit that the work starts from.

use super::{Checked, Checker, Trial, failures::is_better, python::Recipe};
use crate::{
    digest::digest,
    ecosystems::Project,
    model::{
        check::{Baseline, Check},
        git::{Snapshot, TreeId},
    },
};

impl Checker {
    pub async fn baseline(&self, files: &Snapshot, checks: &[Check]) -> Checked<Baseline> {
        self.best_of(Trial { is_base: true, ..Trial::new(files, checks) }).await
    }

    /// A project may need Python packages that only the user's environment has. Those are let in
    /// only if the base does better with them.
    async fn best_of(&self, trial: Trial<'_>) -> Checked<Baseline> {
        self.set_borrows(false)?;
        let isolated = self.measure(trial).await?;
        let recipe = self.recipe(&self.clean, &Project::in_folder(self.clean.path()));
        let is_fine = isolated.failures().all(|run| run.ran.timed_out());
        if is_fine || recipe != Some(Recipe::Isolated) {
            return self.adopt(&isolated).map(|()| isolated);
        }
        self.set_borrows(true)?;
        let borrowing = Baseline { borrows: true, ..self.measure(trial).await? };
        let best = if is_better(&borrowing, &isolated) { borrowing } else { isolated };
        self.adopt(&best).map(|()| best)
    }

    /// The same for work that may have no base on record, as in a review. A run's choice of packages stands.
    pub async fn suite_on(&self, files: &Snapshot, checks: &[Check]) -> Checked<Baseline> {
        match self.has_baseline.get() {
            true => self.measure(Trial::new(files, checks)).await,
            false => self.best_of(Trial::new(files, checks)).await,
        }
    }

    /// Has the checks run as they did for `base`, which may come from another run.
    pub fn adopt(&self, base: &Baseline) -> Checked<()> {
        self.has_baseline.set(true);
        Ok(self.set_borrows(base.borrows)?)
    }

    /// The tree that has just passed its checks, with what a run that starts from it would measure.
    pub fn take_green(&self) -> Option<(TreeId, Baseline)> {
        self.green.take()
    }

    /// Names all that the results of `checks` on `tree` are known to depend on.
    pub fn baseline_key(&self, tree: &TreeId, checks: &[Check]) -> String {
        let settings = &self.settings;
        digest(&(tree, checks, &settings.checks, settings.no_new_failures, self.context()))
    }

    async fn measure(&self, trial: Trial<'_>) -> Checked<Baseline> {
        let confirmed = self.confirm(trial, None).await?;
        let rewritten = match &confirmed.attempt.rewritten {
            Some(tree) => self.repo.changed(&trial.files.tree, tree).await?,
            None => Vec::new(),
        };
        Ok(Baseline {
            runs: confirmed.attempt.runs,
            flaky: confirmed.flaky,
            rewritten,
            borrows: false,
        })
    }
}
