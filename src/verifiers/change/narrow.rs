//! Choosing the test files that a probe needs, so that it need not run the whole suite.

use crate::{
    ecosystems::{source::is_code, test_files::is_test_file},
    error::Result,
    model::{diff::FileDiff, git::TreeId},
    repo::Repo,
};

/// More would be most of the suite, and a very long command.
const MAX_FILES: usize = 20;

/// The files of `tree` whose tests could be affected by the `edited` ones. Empty if any might be.
pub async fn affected_by(repo: &Repo, tree: &TreeId, edited: &[String]) -> Result<Vec<String>> {
    if edited.len() > MAX_FILES || !edited.iter().all(|path| is_test_file(path)) {
        return Ok(Vec::new());
    }
    let mut files = edited.to_vec();
    for path in edited {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
        if name.ends_with(".go") {
            // The test files of a package share their helpers.
            let all = repo.existing(tree, &[format!("./{folder}")]).await?;
            files.extend(
                all.into_iter()
                    .filter(|other| other.ends_with("_test.go") && !edited.contains(other)),
            );
            continue;
        }
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let import =
            format!(r#"(import|from|require|mod|include!|path) ?.*[ ./"']{stem}([^[:alnum:]_]|$)"#);
        if repo.files_matching(tree, &import).await?.iter().any(|other| is_importer(other, edited))
        {
            return Ok(Vec::new());
        }
    }
    Ok(files)
}

fn is_importer(path: &String, edited: &[String]) -> bool {
    is_code(path) && !edited.contains(path)
}

/// The test files that `diff` adds or edits, and whether they are all of it.
pub fn test_files(diff: &[FileDiff]) -> (Vec<String>, bool) {
    let files = diff.iter().filter(|file| !file.is_deleted() && is_test_file(&file.path));
    let files: Vec<_> = files.take(MAX_FILES).map(|file| file.path.clone()).collect();
    let is_all = files.len() == diff.len();
    (files, is_all)
}
