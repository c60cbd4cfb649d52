//! What setup last did in a worktree, and whether that is still there.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    python::Recipe,
    untracked::{Keep, inventory, stamp, to_remove},
};
use crate::{
    ecosystems::{
        Project,
        layout::holds_dependencies,
        source::{copied_packages, is_manifest},
    },
    error::{Context, Result},
    files,
    macros::regex,
    model::git::TreeId,
    repo::Worktree,
    untrusted,
};

/// Among the worktree's notes. It is taken away before setup runs, so a kill leaves none.
const RECORD: &str = "prepared";
/// What no lock file pins may have a newer version by then.
const LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub tree: TreeId,
    pub setup: Setup,
    pub made: BTreeSet<String>,
    /// The project's own folders that it installed as copies.
    pub copied: BTreeSet<String>,
    /// Whether it changed tracked files other than lock files, which the next checkout undoes.
    pub edits: bool,
    /// The folder of the last run that used it.
    pub run: PathBuf,
    /// Names all else that it is known to depend on.
    pub context: String,
    at: Timestamp,
    /// Of the packages that it installed, and of all else that it made.
    stamp: [u64; 2],
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// Without secrets.
    pub command: Option<String>,
    pub recipe: Option<Recipe>,
}

impl Record {
    pub fn read(worktree: &Worktree) -> Option<Self> {
        serde_json::from_slice(&fs::read(worktree.note(RECORD)).ok()?).ok()
    }

    pub fn forget(worktree: &Worktree) {
        let _ = fs::remove_file(worktree.note(RECORD));
    }

    pub fn write(&self, worktree: &Worktree) -> Result<()> {
        let file = worktree.note(RECORD);
        let json = serde_json::to_vec(self).cannot("note what setup made")?;
        fs::write(&file, json).cannot_at("write", &file)
    }

    /// Notes that `setup` has just passed on `tree`. The `copies` are spar's own.
    pub async fn complete(
        self,
        worktree: &Worktree,
        tree: &TreeId,
        setup: Setup,
        copies: &[PathBuf],
    ) -> Result<Self> {
        let mut manifests = files::list(worktree.path()).unwrap_or_default();
        manifests.retain(|path| setup != Setup::default() && is_manifest(&path.to_string_lossy()));
        let root = worktree.path().to_owned();
        let read = move || {
            manifests
                .iter()
                .flat_map(|path| untrusted::read_text(&root, path))
                .flat_map(|text| copied_packages(&text))
                .collect()
        };
        let copied = files::off_thread(read).await?;
        let stamp = self.take_stamp(worktree, copies).await?;
        Ok(Self { tree: tree.clone(), setup, copied, stamp, at: Timestamp::now(), ..self })
    }

    /// Whether no one has changed the part of what setup made that is to `stay`.
    pub async fn is_intact(
        &self,
        worktree: &Worktree,
        copies: &[PathBuf],
        stay: Keep,
    ) -> Result<bool> {
        let [packages, rest] = self.take_stamp(worktree, copies).await?;
        Ok(packages == self.stamp[0] && (stay != Keep::AllThatSetupMade || rest == self.stamp[1]))
    }

    pub fn is_recent(&self) -> bool {
        self.at.duration_until(Timestamp::now()) < LIFE
    }

    /// Whether all that it made is other people's packages, and so says nothing of the project's source.
    pub fn only_installed(&self, root: &Path, copies: &[PathBuf]) -> bool {
        let is_the_installers =
            regex!(r"\.egg-info|(^|/)(__pycache__|\.husky/_|\.pnp\.|_version\.py$)");
        let is_plain = |path: &String| {
            let is_package = path.ends_with("/node_modules");
            is_the_installers.is_match(path)
                || is_copy(path, copies)
                // A package of the workspace has scripts of its own.
                || (is_installed(root, path) && (!is_package || Project::in_folder(&root.join(path).with_file_name("")).only_installs()))
        };
        self.made.iter().all(is_plain)
    }

    async fn take_stamp(&self, worktree: &Worktree, copies: &[PathBuf]) -> Result<[u64; 2]> {
        let made = self.made.iter().filter(|path| !is_copy(path, copies)).cloned().collect();
        let root = worktree.path().to_owned();
        let environment = worktree.environment_folder();
        files::off_thread(move || stamp(&root, &made, &environment)).await
    }
}

/// Whether `path` is in a folder that a package manager installs into.
pub fn is_installed(root: &Path, path: &str) -> bool {
    Path::new(path).ancestors().any(|folder| holds_dependencies(&root.join(folder)))
}

pub fn is_copy(path: &str, copies: &[PathBuf]) -> bool {
    copies.iter().any(|copy| copy.starts_with(path))
}

/// All that git does not track in `worktree`.
pub async fn untracked_in(worktree: &Worktree) -> Result<BTreeSet<String>> {
    let root = worktree.path().to_owned();
    let untracked = worktree.untracked().await?;
    files::off_thread(move || inventory(&root, untracked)).await
}

/// The untracked paths that are not to stay. `made` are those that setup made.
pub async fn removable(
    worktree: &Worktree,
    keep: Keep,
    made: BTreeSet<String>,
) -> Result<Vec<PathBuf>> {
    let root = worktree.path().to_owned();
    let untracked = worktree.untracked().await?;
    files::off_thread(move || to_remove(&root, untracked, keep, &made)).await
}

/// What a run has left in a writer's worktree, beside tracked files, caches and what setup made.
pub async fn own_files(worktree: &Worktree) -> Result<Vec<PathBuf>> {
    removable(worktree, Keep::AllThatSetupMade, Record::read(worktree).unwrap_or_default().made)
        .await
}
