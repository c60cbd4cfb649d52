//! The source files that a change writes.

use crate::{
    ecosystems::source::{is_script, is_source, may_be_script},
    error::Result,
    model::git::{Snapshot, TreeId},
    repo::Repo,
};

/// No language parses this, so a test runner that reads the file must fail.
pub const BROKEN: &str = ")( spar: this file is broken on purpose, to see whether it is run\n";

/// The source files that differ between the trees, and that `to` has.
pub async fn changed_source(repo: &Repo, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
    /// Each takes a call of git.
    const MAX_SCRIPTS: usize = 20;
    let changed = repo.written(from, to).await?;
    let mut source: Vec<_> = changed.iter().filter(|path| is_source(path)).cloned().collect();
    for path in changed.iter().filter(|path| may_be_script(path)).take(MAX_SCRIPTS) {
        let text = repo.raw_file(to, path).await?;
        source.extend(text.filter(|text| is_script(text)).map(|_| path.clone()));
    }
    Ok(source)
}

pub async fn with_broken(repo: &Repo, files: &Snapshot, paths: &[String]) -> Result<Snapshot> {
    Ok(files.with_tree(repo.overwrite(&files.tree, paths, BROKEN).await?))
}
