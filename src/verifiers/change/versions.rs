//! Changed files in both of their versions, and trees that take their tests from one and their
//! source from the other.

use super::{
    definitions::Definitions,
    doc_tests::{PROMPT, with_old_examples},
    inline_tests::{Parts, may_have_inline_tests},
};
use crate::{
    ecosystems::{
        source::is_code,
        test_files::{goes_with_tests, is_newly_listed, is_test_input},
    },
    error::Result,
    model::{
        diff::{FileDiff, Versions},
        git::TreeId,
    },
    repo::Repo,
};

/// A tree of mixed parts.
pub struct Mixed {
    pub tree: TreeId,
    /// The files that had tests before, and whose tests the change has edited.
    pub edited: Vec<String>,
    /// Whether only tests have changed, so that it is just the side that its tests are from.
    pub is_unmixed: bool,
}

/// Which side of a change a mixed tree has its tests from.
#[derive(Clone, Copy, PartialEq)]
pub enum Tests {
    Old,
    New,
}

pub async fn versions(
    repo: &Repo,
    from: &TreeId,
    to: &TreeId,
    is_wanted: impl Fn(&FileDiff) -> bool,
) -> Result<Vec<Versions>> {
    let text = async |tree, path: &str, is_missing| {
        if is_missing {
            Ok(String::new())
        } else {
            repo.raw_file(tree, path).await.map(Option::unwrap_or_default)
        }
    };
    let mut all = Vec::new();
    for file in repo.file_diffs(from, to).await? {
        // A file that is only renamed, or binary, has no lines to compare.
        if file.size > Some(0) && is_wanted(&file) {
            let old_path = file.old_path.clone().unwrap_or_else(|| file.path.clone());
            let (old, new) = tokio::try_join!(
                text(from, &old_path, file.is_new()),
                text(to, &file.path, file.is_deleted())
            )?;
            let added = file.added_lines().map(|(number, _)| number).collect();
            all.push(Versions { old_path, path: file.path, old, new, added });
        }
    }
    Ok(all)
}

pub async fn definitions(repo: &Repo, from: &TreeId, to: &TreeId) -> Result<Definitions> {
    let files = versions(repo, from, to, |file| {
        (is_code(&file.path) || goes_with_tests(file)) && !file.is_generated
    });
    Ok(Definitions::of(files.await?))
}

/// The tree with these `tests` and the other side's source; `None` if no test has changed.
pub async fn mix(repo: &Repo, from: &TreeId, to: &TreeId, tests: Tests) -> Result<Option<Mixed>> {
    let all = repo.file_diffs(from, to).await?;
    let is_swapped = |file: &&FileDiff| {
        goes_with_tests(file) && !(tests == Tests::Old && is_newly_listed(file, &all))
    };
    let files: Vec<_> = all.iter().filter(is_swapped).collect();
    // pytest loads this one by itself, so a new one can change what old tests do.
    let is_edit = |file: &&&FileDiff| {
        if file.is_new() { file.path.ends_with("conftest.py") } else { file.size != Some(0) }
    };
    let mut edited: Vec<_> = files.iter().filter(is_edit).map(|file| file.path.clone()).collect();
    let may_be_both = |file: &FileDiff| {
        (may_have_inline_tests(&file.path) || (tests == Tests::Old && file.patch.contains(PROMPT)))
            && !is_test_input(&file.path)
            && !file.is_deleted()
    };
    let mut spliced = Vec::new();
    for file in versions(repo, from, to, may_be_both).await? {
        let examples = if tests == Tests::Old { with_old_examples(&file) } else { None };
        let texts = [&file.old, examples.as_ref().unwrap_or(&file.new)];
        let [old, new] = texts.map(|text| Parts::of(&file.path, text));
        if old.tests() != new.tests() || examples.is_some() {
            if !old.tests().is_empty() || examples.is_some() {
                edited.push(file.path.clone());
            }
            spliced.extend(match tests {
                Tests::Old => Some((file.path.clone(), new.with_tests_of(&old))),
                Tests::New if file.old.is_empty() => None,
                Tests::New => Some((file.old_path.clone(), old.with_tests_of(&new))),
            });
        }
    }
    let is_pointless = match tests {
        Tests::Old => edited.is_empty(),
        Tests::New => files.is_empty() && spliced.is_empty(),
    };
    if is_pointless {
        return Ok(None);
    }
    let (source, other) = if tests == Tests::Old { (to, from) } else { (from, to) };
    let is_taken = |path: &str| {
        files.iter().any(|file| file.path == path || file.old_path.as_deref() == Some(path))
    };
    let mut tree = repo.blend(source, other, is_taken).await?;
    if !spliced.is_empty() {
        let edits: Vec<_> =
            spliced.iter().map(|(path, text)| (path.clone(), Some(&**text))).collect();
        tree = repo.edit_tree(&tree, &edits).await?;
    }
    Ok(Some(Mixed { is_unmixed: tree == *other, tree, edited }))
}
