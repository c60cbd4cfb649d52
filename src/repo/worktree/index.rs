//! Lists of a worktree's files, from the lead's index.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::Worktree;
use crate::{error::Result, model::git::TreeId, repo::Call};

/// Each path of an index, and its mode, id and stage.
pub type Entries = BTreeMap<PathBuf, String>;

/// A tracked file that is not as the index has it.
pub struct Changed {
    pub path: PathBuf,
    pub is_deleted: bool,
}

impl Worktree {
    pub(super) async fn entries(&self) -> Result<Entries> {
        entries_in(self.call(&["ls-files", "--stage", "-z"])).await
    }

    /// The files that git neither tracks nor ignores. A nested repository is listed as a folder.
    pub(super) async fn new_files(&self) -> Result<Vec<PathBuf>> {
        self.call(&["ls-files", "-z", "--others", "--exclude-standard"]).paths().await
    }

    pub(super) async fn changed(&self) -> Result<Vec<Changed>> {
        self.call(&["update-index", "-q", "--ignore-submodules", "--refresh"]).succeeds().await?;
        // To look for edits in a submodule, git would obey the settings there.
        let diff = self.call(&["diff-files", "-z", "--ignore-submodules=dirty"]).paths().await?;
        let mut all = Vec::new();
        for [change, path] in diff.as_chunks().0 {
            let change = change.to_string_lossy();
            if !self.is_only_unnormalised(&change, path).await? {
                all.push(Changed { path: path.clone(), is_deleted: change.ends_with('D') });
            }
        }
        Ok(all)
    }

    /// A file that was committed with other line endings than its attributes ask for differs in any checkout.
    async fn is_only_unnormalised(&self, change: &str, path: &Path) -> Result<bool> {
        let fields: Vec<_> = change.trim_start_matches(':').split(' ').collect();
        let [old_mode, mode @ ("100644" | "100755"), blob, _, "M"] = fields[..] else {
            return Ok(false);
        };
        let bytes = crate::untrusted::read(self.path(), path).unwrap_or_default();
        if old_mode != mode || !bytes.contains(&b'\r') {
            return Ok(false);
        }
        Ok(self.repo.objects.read(blob).await?.is_some_and(|old| old.bytes == bytes))
    }

    pub(super) async fn update_index<'a>(
        &self,
        flags: &[&str],
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let entry = |path: &PathBuf| [path.as_os_str().as_bytes(), b"\0"].concat();
        let input: Vec<u8> = paths.into_iter().flat_map(entry).collect();
        if input.is_empty() {
            return Ok(());
        }
        self.call(&[&["update-index", "-z"], flags, &["--stdin"]].concat())
            .input(&input)
            .run()
            .await
    }

    pub(super) async fn write_tree(&self) -> Result<TreeId> {
        self.call(&["write-tree"]).text().await.map(TreeId::new)
    }
}

/// `call` is an `ls-files --stage -z`.
pub async fn entries_in(call: Call) -> Result<Entries> {
    let split = |line: &PathBuf| {
        let bytes = line.as_os_str().as_bytes();
        let (fields, path) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\t')?);
        Some((OsStr::from_bytes(&path[1..]).into(), String::from_utf8_lossy(fields).into()))
    };
    Ok(call.paths().await?.iter().filter_map(split).collect())
}
