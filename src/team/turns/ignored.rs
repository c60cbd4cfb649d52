//! Source files that an agent wrote and git ignores. They reach no branch, so a copy is kept.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use walkdir::DirEntry;

use super::{OpenTurn, Parts};
use crate::{
    checks::walk_from,
    ecosystems::{
        layout::is_cache,
        source::{has_word, is_code, is_referred_to},
    },
    error::Result,
    files,
    macros::regex,
    model::{git::Snapshot, leftover::MAX_FILE},
    untrusted,
};

/// How many paths are looked at after one turn, and how many files are kept.
const MAX_SEEN: usize = 50_000;
const MAX_KEPT: usize = 100;

/// Saves the ignored source that the turn `open` wrote, as it made `files`. Returns each with the ref of its copy.
pub async fn save(
    parts: &Parts,
    open: &OpenTurn,
    files: &Snapshot,
) -> Result<BTreeMap<String, String>> {
    let Parts { job, repo, checker, worktrees, .. } = parts;
    let worktree = worktrees.get(open.worktree);
    let since = open.pending.sent;
    let root = worktree.path().to_owned();
    let ignored = worktree.ignored().await?;
    let mut paths = files::off_thread(move || code_written(&root, ignored, since)).await?;
    // Setup and the checks make these for themselves.
    paths.retain(|path| !checker.installer.clean.path().join(path).exists());
    if !paths.is_empty() {
        let patch = repo.diff(&open.work.files.tree, &files.tree).await?;
        paths.retain(|path| is_ignored_source(path, &patch));
    }
    let read = |path: String| Some((untrusted::read_text(worktree.path(), &path)?, path));
    let texts: Vec<_> = paths.into_iter().take(MAX_KEPT).filter_map(read).collect();
    if texts.is_empty() {
        return Ok(BTreeMap::new());
    }
    let edits: Vec<_> = texts.iter().map(|(text, path)| (path.clone(), Some(&**text))).collect();
    let tree = repo.edit_tree(&files.tree, &edits).await?;
    let copy = repo.put_aside(&job.run, &files.with_tree(tree)).await?;
    Ok(texts.into_iter().map(|(_, path)| (path, copy.clone())).collect())
}

fn code_written(root: &Path, ignored: Vec<PathBuf>, since: Timestamp) -> Vec<String> {
    let is_searched = |entry: &DirEntry| {
        let is_cache = entry.file_type().is_dir() && is_cache(entry.path());
        !is_cache && !is_tools_folder(&entry.file_name().to_string_lossy())
    };
    let entries = ignored.iter().flat_map(|start| {
        walk_from(root, start).sort_by_file_name().into_iter().filter_entry(is_searched)
    });
    let written = |entry: DirEntry| {
        let path = entry.path().strip_prefix(root).ok()?.to_str().filter(|path| is_code(path))?;
        let file = entry
            .path()
            .symlink_metadata()
            .ok()
            .filter(|file| file.is_file() && file.len() <= MAX_FILE)?;
        // In whole seconds and one to spare, since the file system's clock lags.
        (file.ctime() + 1 >= since.as_second()).then(|| path.to_owned())
    };
    entries.take(MAX_SEEN).flatten().filter_map(written).collect()
}

/// Whether an ignored folder of this name holds nothing that a person wrote.
fn is_tools_folder(name: &str) -> bool {
    name.starts_with('.')
        || regex!(r"^(__pycache__|site-packages|htmlcov|lcov-report)$").is_match(name)
}

/// Whether a file that git ignores was meant for the branch, whose change is `patch`.
fn is_ignored_source(path: &str, patch: &str) -> bool {
    let output = regex!(r"(?:^|/)(dist|_?build|out|target|obj|coverage|site)/").captures(path);
    // A build writes to such folders, but a rule for those also catches `src/build/`.
    is_code(path)
        && output.is_none_or(|folder| {
            is_referred_to(path, patch)
                && patch.lines().any(|line| line.starts_with('+') && has_word(line, &folder[1]))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_s_output_is_no_source_unless_the_change_uses_it() {
        let patch = "+from build.steps import run\n+index = 1\n";
        for (path, expected) in [
            ("lib/a.py", true),
            ("src/build/steps.py", true),
            ("dist/index.js", false),
            ("a.log", false),
        ] {
            assert_eq!(is_ignored_source(path, patch), expected, "{path}");
        }
    }
}
