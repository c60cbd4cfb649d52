//! The checks on the commit that the work starts from.

use super::{Checked, Checker, Trial, failures::is_better, setup::Recipe};
use crate::{
    digest::digest,
    ecosystems::Project,
    macros::regex,
    model::{
        check::{Baseline, Check, CheckRun},
        git::{Snapshot, TreeId},
    },
};

impl Checker {
    pub async fn baseline(&self, files: &Snapshot, checks: &[Check]) -> Checked<Baseline> {
        self.choose_packages(Trial { is_base: true, ..Trial::new(files, checks) }).await
    }

    /// A project may need Python packages that only the user's environment has. Those are let in,
    /// for the rest of the run, only if these files do better with them.
    pub async fn choose_packages(&self, trial: Trial<'_>) -> Checked<Baseline> {
        let installer = &self.installer;
        installer.set_borrows(false)?;
        let isolated = self.measure(trial).await?;
        let recipe =
            installer.recipe(&installer.clean, &Project::in_folder(installer.clean.path()));
        if !isolated.failures().any(may_lack_a_package) || recipe != Some(Recipe::Isolated) {
            return Ok(isolated);
        }
        installer.set_borrows(true)?;
        let borrowing = Baseline { borrows: true, ..self.measure(trial).await? };
        let best = if is_better(&borrowing, &isolated) { borrowing } else { isolated };
        installer.set_borrows(best.borrows)?;
        Ok(best)
    }

    /// Names all that the results of `checks` on `tree` are known to depend on.
    pub fn baseline_key(&self, tree: &TreeId, checks: &[Check]) -> String {
        let settings = &self.settings;
        digest(&(
            tree,
            checks,
            &settings.checks,
            &settings.services,
            settings.no_new_failures,
            self.installer.context(),
        ))
    }

    /// The results that other runs on nearly the same files are compared with.
    pub async fn measure(&self, trial: Trial<'_>) -> Checked<Baseline> {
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

/// Trying the user's packages costs a second install and a second run, so a failure must point to one.
fn may_lack_a_package(run: &CheckRun) -> bool {
    let sign = regex!(
        r"No module named|ImportError|import-not-found|import-error|NotFound|not found|not installed|unrecognized arguments|required plugins|Unknown config option"
    );
    !run.ran.timed_out() && (run.missing_tool.is_some() || sign.is_match(&run.ran.excerpt))
}
