//! A checkout's status, which stands for as long as its files and git's own are untouched.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Repo,
    scan::{Scan, Stamp},
    settings::user_file,
    status::Status,
};

/// In a checkout's git folder.
const OWN_FILES: [&str; 5] =
    ["HEAD", "index", "reftable/tables.list", "config.worktree", "info/sparse-checkout"];
const SHARED_FILES: [&str; 2] = ["info/exclude", "info/attributes"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub status: Status,
    pub files: Scan,
    git: Stamp,
}

impl Seen {
    pub fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    /// If this fails, git is asked the next time.
    pub fn write(seen: Option<&Self>, file: &Path) {
        let _ = fs::write(
            file,
            seen.and_then(|seen| serde_json::to_vec(seen).ok()).unwrap_or_default(),
        );
    }
}

/// Where a checkout is.
pub struct Checkout<'a> {
    pub repo: &'a Repo,
    pub root: &'a Path,
    pub git_folder: PathBuf,
}

impl Checkout<'_> {
    /// Notes that it has `status` now. What is in the `skipped` paths has no bearing on that.
    pub async fn see(&self, status: Status, skipped: Option<&str>) -> Option<Seen> {
        // Git does not list what a submodule ignores, which may be very large.
        if self.root.join(".gitmodules").exists() {
            return None;
        }
        let own = [".git"].into_iter().chain(skipped).map(Into::into);
        let files = Scan::take(self.root, own.chain(status.ignored.clone())).await?;
        Some(Seen { status, files, git: self.stamp() })
    }

    /// Notes the `status` that a command of spar's has left, which wrote only git's own files.
    pub fn amend(&self, seen: Seen, status: Status) -> Seen {
        Seen { status, git: self.stamp(), ..seen }
    }

    /// Whether HEAD, the index and the settings are as they were `seen`.
    pub async fn has_same_index(&self, seen: &Seen) -> bool {
        let is_at_head = async |branch| {
            self.repo
                .tip(branch)
                .await
                .is_ok_and(|tip| tip.is_some_and(|tip| tip.id == seen.status.head))
        };
        seen.git.matches(&self.stamp())
            && match &seen.status.branch {
                Some(branch) => is_at_head(branch).await,
                None => true,
            }
    }

    pub async fn is_as(&self, seen: &Seen) -> bool {
        self.has_same_index(seen).await && seen.files.holds(self.root).await
    }

    fn stamp(&self) -> Stamp {
        let own = OWN_FILES.map(|name| self.git_folder.join(name));
        let shared = SHARED_FILES.map(|name| self.repo.common.join(name));
        Stamp::of(
            &[&own[..], &shared, &self.repo.setting_files(), user_file("ignore").as_slice()]
                .concat(),
        )
    }
}
