//! The source files that a change writes.

use crate::{
    ecosystems::source::{is_generated, is_script, is_source, may_be_script},
    error::Result,
    model::git::{Snapshot, TreeId},
    repo::Repo,
};

/// No language parses this, so a test runner that reads the file must fail.
pub const BROKEN: &str = ")( spar: this file is broken on purpose, to see whether it is run\n";

/// The source files that differ between the trees, and that `to` has.
pub async fn changed_source(repo: &Repo, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
    let mut source = Vec::new();
    for file in repo.file_diffs(from, to).await? {
        let path = &file.path;
        let is_named = is_source(&file.path);
        if file.is_deleted() || file.is_generated || !(is_named || may_be_script(path)) {
            continue;
        }
        let text = repo.raw_file(to, path).await?.unwrap_or_default();
        if (is_named || is_script(&text)) && !is_generated(&text) {
            source.push(file.path);
        }
    }
    Ok(source)
}

pub async fn with_broken(repo: &Repo, files: &Snapshot, paths: &[String]) -> Result<Snapshot> {
    Ok(files.with_tree(repo.overwrite(&files.tree, paths, BROKEN).await?))
}
