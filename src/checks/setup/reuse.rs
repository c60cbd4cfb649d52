//! How much of a worktree's last setup still stands for other files.

use std::path::Path;

use super::{Inputs, Installer, Wanted, record::Record, untracked::Keep};
use crate::{
    checks::Trial, ecosystems::source::is_manifest, error::Result, inputs::globs, macros::regex,
    model::git::TreeId, repo::Worktree,
};

/// How the files differ from the ones that setup last ran on.
#[derive(Default)]
pub struct Changes {
    pub paths: Vec<String>,
    /// Whether setup may install something else now.
    pub dependencies: bool,
    /// Whether it would install the project's own Python package under other names or another version.
    pub own_package: bool,
}

impl Installer {
    /// Whether this run may build on `record`. One from another run may be old, or tampered with.
    pub(super) async fn may_trust(&self, record: &Record, worktree: &Worktree) -> Result<bool> {
        Ok(record.run == self.folder
            || (record.context == self.context()
                && record.is_recent()
                && record
                    .is_intact(worktree, &self.settings.copies, Keep::AllThatSetupMade)
                    .await?))
    }

    /// Whether setup would make the same again in `worktree`, though the source has changed.
    pub(super) fn makes_the_same(
        &self,
        record: &Record,
        wanted: &Wanted,
        changes: &Changes,
        worktree: &Worktree,
    ) -> bool {
        match wanted.inputs {
            Inputs::Configured(_) => true,
            Inputs::Detected(_) => {
                !changes.own_package
                    && record.only_installed(worktree.path(), &self.settings.copies)
            }
            Inputs::Unknown => false,
        }
    }

    /// How much of the clean worktree's last setup can stay for `trial`.
    pub(super) async fn what_stays(
        &self,
        record: &Record,
        wanted: &Wanted,
        changes: &Changes,
        trial: &Trial<'_>,
    ) -> Result<Keep> {
        let worktree = &self.clean;
        let copies = &self.settings.copies;
        if record.setup != wanted.setup
            || changes.dependencies
            || !self.may_trust(record, worktree).await?
        {
            return Ok(Keep::Nothing);
        }
        let is_own = record.run == self.folder;
        let is_unknown = matches!(wanted.inputs, Inputs::Unknown);
        let keep = match wanted.inputs {
            // Another ticket's setup may have installed anything.
            _ if is_unknown && !is_own => return Ok(Keep::Nothing),
            _ if record.edits => Keep::Dependencies,
            Inputs::Configured(_) => return Ok(Keep::AllThatSetupMade),
            // A broken file or a proof cannot matter to a package manager that built nothing.
            _ if trial.probe.is_some()
                && (self.settings.finds_setup || !is_unknown)
                && record.only_installed(worktree.path(), copies) =>
            {
                return Ok(Keep::AllThatSetupMade);
            }
            _ if is_own && changes.paths.is_empty() => Keep::AllThatSetupMade,
            _ if !self.makes_the_same(record, wanted, changes, worktree) => Keep::Dependencies,
            // spar only guessed that setup could be left out, so no failure counts before it has run.
            _ if trial.is_rerun && !changes.paths.is_empty() => Keep::Dependencies,
            _ => Keep::AllThatSetupMade,
        };
        // A package manager does not put back a file that a test has changed.
        Ok(if !is_own || record.is_intact(worktree, copies, keep).await? {
            keep
        } else {
            Keep::Nothing
        })
    }

    pub(super) async fn changes(&self, record: &Record, wanted: &Wanted, tree: &TreeId) -> Changes {
        if record.tree == *tree {
            return Changes::default();
        }
        // Git may have collected that tree, and then nothing is known.
        let Ok(paths) = self.repo.changed(&record.tree, tree).await else {
            return Changes { dependencies: true, ..Changes::default() };
        };
        let command = record.setup.command.as_deref().unwrap_or_default();
        let is_named = |path: &String| {
            let mut words = command.split(|c: char| c.is_whitespace() || "\"'<>;&|()=".contains(c));
            words.any(|word| word.trim_start_matches("./") == path)
        };
        let is_copied =
            |path| record.copied.iter().any(|folder| Path::new(path).starts_with(folder));
        let has_usual =
            || paths.iter().any(|path| is_manifest(path) || is_named(path) || is_copied(path));
        // As in an ignore file, a name with no folder matches in every folder.
        let has_any = |inputs: &[String]| {
            let name = |path: &'_ String| path.rsplit('/').next().unwrap_or_default().to_owned();
            globs(inputs).map_or(true, |inputs| {
                paths.iter().any(|path| inputs.is_match(path) || inputs.is_match(name(path)))
            })
        };
        let dependencies = match &wanted.inputs {
            Inputs::Configured(inputs) => has_any(inputs),
            Inputs::Detected(inputs) => has_any(inputs) || has_usual(),
            Inputs::Unknown => has_usual(),
        };
        let own_package =
            self.changes_own_package([&record.tree, tree], &paths).await.unwrap_or(true);
        Changes { paths, dependencies, own_package }
    }

    /// An editable install notes the package's top modules and its version.
    async fn changes_own_package(&self, trees: [&TreeId; 2], paths: &[String]) -> Result<bool> {
        let may = regex!(
            r"^(src/)?(\w+/__init__|\w+)\.py$|(^|/)(__about__\.py|_*version_*\.py|VERSION(\.txt)?)$"
        );
        let versions = |text: String| {
            let is_version =
                |line: &&str| regex!(r"(?i)^\s*(_*version\w*\s*[:=]|\d)").is_match(line);
            text.lines().filter(is_version).collect::<String>()
        };
        for path in paths.iter().filter(|path| may.is_match(path) && !path.contains("test")) {
            let old = self.repo.raw_file(trees[0], path).await?;
            let new = self.repo.raw_file(trees[1], path).await?;
            if old.map(versions) != new.map(versions) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
