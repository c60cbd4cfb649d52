//! Running the user's commit hooks. They run in the worktree's clone, for a commit that stays there.

use spar_actors::{process::Launch, sandbox::Policy};

use super::{
    Checked, Checker,
    executor::{Executor, STARTS, Script, killed},
};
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
    let (executor, mut policy) = (&checker.executor, worktree.policy(Purpose::Hook).await?);
    // A hook may run the tests. If a service does not start, the checks will say so.
    let mut services = executor.start_services(worktree, &files.tree, Purpose::Hook).await?;
    let mut environment = Environment::of(worktree);
    services.give_to(&mut environment, policy.as_mut());
    let launch = Script::commit(message).confined(policy.clone()).launch(worktree, environment);
    let mut ran = to_its_end(executor, worktree, &launch, files).await?;
    let denial = |ran: &Ran| {
        executor.denial(policy.as_ref(), &ran.excerpt, "", "").filter(|_| !ran.passed())
    };
    if denial(&ran).as_ref().is_some_and(Denial::is_of_a_download)
        && executor.download(worktree).await?.is_some()
    {
        ran = to_its_end(executor, worktree, &launch, files).await?;
    }
    services.stop().await;
    let Some(denial) = denial(&ran) else { return Ok(ran) };
    let message =
        format!("a commit hook fails in the sandbox, where it cannot {denial}:\n{}", ran.excerpt);
    Err(Error::failure(message)
        .hint(format!("{}, then resume with --reload", denial.remedy()))
        .into())
}

/// Starts `launch` again if its keeper is killed.
async fn to_its_end(
    executor: &Executor,
    worktree: &Worktree,
    launch: &(Launch, Option<Policy>),
    files: &Snapshot,
) -> Checked<Ran> {
    for _ in 0..STARTS {
        let ran = executor.run("commit", launch.clone(), executor.settings.timeouts, |_| {}).await;
        if let Ok(Some((ran, _))) = ran {
            return Ok(ran);
        }
        worktree.reset(files).await?;
        ran?;
    }
    Err(killed("commit"))
}
