//! Running the user's commit hooks. They run in the worktree's clone, for a commit that stays there.

use super::{Checked, Checker, executor::restarting, script::Script};
use crate::{
    ecosystems::Environment,
    error::Error,
    model::{check::Ran, git::Snapshot, sandbox::Denial},
    repo::Worktree,
    sandbox::Purpose,
};

pub const HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

/// `worktree` shows `files`, and its clone is new.
pub async fn run(
    checker: &Checker,
    worktree: &Worktree,
    message: &str,
    files: &Snapshot,
) -> Checked<Ran> {
    let executor = &checker.executor;
    let mut policy = worktree.policy(Purpose::Hook).await?;
    // A hook may run the tests. If a service does not start, the checks will say so.
    let mut services = executor.start_services(worktree, &files.tree, Purpose::Hook).await?;
    let mut environment = Environment::of(worktree);
    services.give_to(&mut environment, policy.as_mut());
    let launch = Script::commit(message).confined(policy.clone()).launch(worktree, environment);
    let commit = async || {
        let ran = executor.run("commit", launch.clone(), executor.settings.timeouts, |_| {}).await;
        if !matches!(ran, Ok(Some(_))) {
            worktree.reset(files).await?;
        }
        Ok(ran?.map(|(ran, _)| ran))
    };
    let mut ran = restarting("commit", commit).await?;
    let denial = |ran: &Ran| {
        executor.denial(policy.as_ref(), &ran.excerpt, "", "").filter(|_| !ran.passed())
    };
    if denial(&ran).as_ref().is_some_and(Denial::is_of_a_download)
        && executor.download(worktree).await?.is_some()
    {
        ran = restarting("commit", commit).await?;
    }
    services.stop().await;
    let Some(denial) = denial(&ran) else { return Ok(ran) };
    let message =
        format!("a commit hook fails in the sandbox, where it cannot {denial}:\n{}", ran.excerpt);
    Err(Error::failure(message)
        .hint(format!("{}, then resume with --reload", denial.remedy()))
        .into())
}
