//! What `git status` says.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::Call;
use crate::{
    error::Result,
    model::{
        git::{Commit, CommitId, TreeId},
        work::ATTACHMENTS,
    },
};

/// Those that [`Status::read`] understands.
pub const ARGS: [&str; 7] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--ignored=matching",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    pub head: CommitId,
    pub branch: Option<String>,
    /// Tracked files.
    pub changed: Vec<String>,
    pub untracked: Vec<String>,
    /// Files, and whole folders.
    pub ignored: Vec<PathBuf>,
    /// Those of `changed` that differ from the index.
    pub unstaged: Vec<String>,
    /// The index's tree, if that is known and has all that is there.
    pub staged: Option<TreeId>,
    /// Whether the index is known to mark no file as never changing.
    pub hides_nothing: bool,
    /// Whether there is known to be nothing but tracked files and attachments, not even an empty folder.
    pub is_bare: bool,
}

impl Status {
    pub async fn read(call: Call) -> Result<Self> {
        let mut status = Self::default();
        for raw in call.paths().await? {
            let entry = raw.to_string_lossy();
            let field =
                |number: usize| entry.splitn(number + 1, ' ').last().unwrap_or_default().to_owned();
            match entry.split(' ').take(2).collect::<Vec<_>>()[..] {
                ["#", "branch.oid"] => status.head = CommitId::new(field(2)),
                ["#", "branch.head"] => {
                    status.branch = Some(field(2)).filter(|name| name != "(detached)")
                }
                ["?", _] => status.untracked.push(field(1)),
                ["!", _] => {
                    status.ignored.push(OsStr::from_bytes(&raw.as_os_str().as_bytes()[2..]).into())
                }
                [kind @ ("1" | "u"), sides] => {
                    let path = field(if kind == "1" { 8 } else { 10 });
                    status
                        .unstaged
                        .extend((kind == "u" || !sides.ends_with('.')).then(|| path.clone()));
                    status.changed.push(path);
                }
                _ => {}
            }
        }
        Ok(status)
    }

    /// Whether the index has all that is there.
    pub fn is_staged(&self) -> bool {
        self.unstaged.is_empty() && self.untracked.is_empty()
    }

    pub fn is_clean(&self) -> bool {
        self.changed.is_empty() && self.untracked.is_empty()
    }

    /// What it becomes when all is staged as `tree`.
    pub fn staged_as(self, tree: &TreeId, head: &Commit) -> Self {
        let changed =
            if *tree == head.tree { Vec::new() } else { [self.changed, self.untracked].concat() };
        Self {
            changed,
            untracked: Vec::new(),
            unstaged: Vec::new(),
            staged: Some(tree.clone()),
            ..self
        }
    }

    /// What it becomes when the index and the files are those of `commit`.
    pub fn committed_as(self, commit: &Commit) -> Self {
        Self { head: commit.id.clone(), changed: Vec::new(), staged: None, ..self }
    }

    /// Whether the same files are ignored after a change to these tracked `paths`, spar's own among them.
    pub fn ignores_the_same_after(&self, paths: &[String]) -> bool {
        let mut ignored = self.ignored.iter().filter(|path| !path.starts_with(ATTACHMENTS));
        let is_affected = |ignored: &PathBuf| {
            paths.iter().map(Path::new).any(|path| {
                path.ends_with(".gitignore")
                    || path.starts_with(ignored)
                    || ignored.starts_with(path)
            })
        };
        !ignored.any(is_affected)
            && !paths.iter().any(|path| Path::new(path).starts_with(ATTACHMENTS))
    }
}
