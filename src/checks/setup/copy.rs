//! Setting up a throwaway worktree with copies from the clean one, in place of another install.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Installer, is_plain_install, record::Record, relocate::Relocation};
use crate::{
    ecosystems::layout::holds_dependencies,
    error::Result,
    files,
    model::{git::TreeId, work::ATTACHMENTS},
    repo::Worktree,
};

impl Installer {
    /// Gives `worktree`, which shows the same files as the clean one, all that setup and the build made.
    pub async fn copy_all(&self, worktree: &Worktree) -> Result<()> {
        self.copy_to(worktree, None).await?;
        // Cargo's cache may hold an experiment's build, which only the files' times show to be stale.
        worktree.copy_times_from(&self.clean).await
    }

    /// Gives `worktree`, which shows another `tree`, what holds for that too. Returns its setup, if that must still run.
    pub async fn copy_dependencies(
        &self,
        worktree: &Worktree,
        tree: &TreeId,
    ) -> Result<Option<String>> {
        let wanted = self.setup_for(worktree);
        let record = Record::read(&self.clean).unwrap_or_default();
        let changes = self.changes(&record, &wanted, tree).await;
        let only_installs = || {
            wanted.command.as_deref().is_none_or(is_plain_install)
                && !changes.own_package
                && record.only_installed(self.clean.path(), &self.settings.copies)
        };
        let is_same = record.setup == wanted.setup
            && !record.edits
            && !changes.dependencies
            && (changes.paths.is_empty()
                || self.makes_the_same(&record, &wanted, &changes, &self.clean)
                || only_installs());
        self.copy_to(worktree, Some(if is_same { record.made } else { BTreeSet::new() })).await?;
        worktree.copy_in(&self.settings.copies).await?;
        Ok(wanted.command.filter(|_| !is_same))
    }

    /// With `only`, just those paths and the folders of dependencies.
    async fn copy_to(&self, worktree: &Worktree, only: Option<BTreeSet<String>>) -> Result<()> {
        let mut starts = self.clean.untracked().await?;
        starts.retain(|path| !path.starts_with(ATTACHMENTS));
        // Cargo builds there if the user's own settings name a folder that is shared.
        starts.push(Path::new(ATTACHMENTS).join("target"));
        let [from, to] = [&self.clean, worktree].map(|it| it.path().to_owned());
        let [old, new] = [&self.clean, worktree].map(Worktree::environment_folder);
        let relocation = Relocation::new(&from, &to)?;
        let copy = move || {
            let mut dependencies = None::<PathBuf>;
            relocation.copy([&from, &to], &starts, |path| {
                let Some(only) = &only else { return true };
                if dependencies.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                    return true;
                }
                dependencies = holds_dependencies(path).then(|| path.into());
                let name = path.strip_prefix(&from).unwrap_or(path).to_string_lossy();
                dependencies.is_some() || only.contains(&*name)
            })?;
            let names = files::entries(&old).filter_map(|path| Some(path.file_name()?.into()));
            relocation.copy([&old, &new], &names.collect::<Vec<_>>(), |_| true)
        };
        files::off_thread(copy).await??;
        worktree.mark_set_up().await
    }
}
