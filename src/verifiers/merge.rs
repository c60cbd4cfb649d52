//! Whether a merge of approved work runs every test of both sides. That needs no run of the base.

use super::{
    change::versions::{definitions, versions},
    new_tests,
};
use crate::{
    ecosystems::source::test_name,
    error::Result,
    model::{
        git::TreeId,
        results::{TestOutcome, TestResults},
    },
    repo::Repo,
};

/// Each tree comes with the results of its tests. What the merge adds to the work is the base's doing.
pub async fn runs_every_test(
    repo: &Repo,
    (work, before): (&TreeId, &TestResults),
    (merged, now): (&TreeId, &TestResults),
) -> Result<bool> {
    if !before.is_named() || !now.is_named() || now.is_partial {
        return Ok(false);
    }
    let definitions = definitions(repo, work, merged).await?;
    let is_kept =
        |id: &String| now.is(id, TestOutcome::Passed) || definitions.is_removed(test_name(id));
    let files = versions(repo, work, merged, new_tests::may_have_tests).await?;
    Ok(before.with(TestOutcome::Passed).all(is_kept)
        && new_tests::not_run(&files, before, now).not_run.is_empty())
}
