//! Choosing the test files that a probe needs, so that it need not run the whole suite.

use super::{Checked, Checker, rerun::Confirmed, trial::Trial};
use crate::{
    error::Result,
    model::{
        check::Baseline,
        diff::FileDiff,
        git::{Snapshot, TreeId},
        mail::OWN_TESTS,
    },
    rules::{source::is_code, test_files::is_test_file},
};

/// More would be most of the suite, and a very long command.
const MAX_FILES: usize = 20;

impl Checker {
    /// Whether the tests of `narrow` pass on the `real` files. One that needs another file's tests to run
    /// first fails in any short run, and that says nothing.
    pub(super) async fn pass_alone(
        &self,
        narrow: Trial<'_>,
        real: &Snapshot,
        base: &Baseline,
    ) -> Checked<bool> {
        let key = (real.tree.clone(), narrow.only.to_vec());
        if let Some((_, passes)) = self.alone.borrow().as_ref().filter(|(known, _)| *known == key) {
            return Ok(*passes);
        }
        if let Some(worktree) = narrow.agents_worktree {
            worktree.reset(real).await?;
        }
        let control = Trial { files: real, probe: Some(OWN_TESTS), ..narrow };
        let Confirmed { attempt, failures, .. } = self.probe(control, Some(base)).await?;
        if let Some(worktree) = narrow.agents_worktree {
            worktree.reset(narrow.files).await?;
        }
        // A floor on coverage may fail the run, and no test.
        let has_run =
            attempt.runs.last().is_some_and(|run| run.tests.is_some() && !run.ran.timed_out());
        let passes = has_run && failures.iter().all(|failure| failure.tests.is_empty());
        self.alone.replace(Some((key, passes)));
        Ok(passes)
    }

    /// The files of `tree` whose tests could be affected by the `edited` ones. Empty if any might be.
    pub(super) async fn affected_by(
        &self,
        tree: &TreeId,
        edited: &[String],
    ) -> Result<Vec<String>> {
        if edited.len() > MAX_FILES || !edited.iter().all(|path| is_test_file(path)) {
            return Ok(Vec::new());
        }
        let mut files = edited.to_vec();
        for path in edited {
            let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
            if name.ends_with(".go") {
                // The test files of a package share their helpers.
                let all = self.repo.existing(tree, &[format!("./{folder}")]).await?;
                files.extend(
                    all.into_iter()
                        .filter(|other| other.ends_with("_test.go") && !edited.contains(other)),
                );
                continue;
            }
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            let import = format!(
                r#"(import|from|require|mod|include!|path) ?.*[ ./"']{stem}([^[:alnum:]_]|$)"#
            );
            if self
                .repo
                .files_matching(tree, &import)
                .await?
                .iter()
                .any(|other| is_importer(other, edited))
            {
                return Ok(Vec::new());
            }
        }
        Ok(files)
    }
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
