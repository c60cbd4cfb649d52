//! Running the user's commit hooks. They run in the worktree's clone, for a commit that stays there.

use super::{
    Checked, Checker,
    script::{STARTS, Script, killed},
};
use crate::{
    ecosystems::Environment,
    error::{Context, Error},
    model::{check::Ran, git::Snapshot, sandbox::Denial},
    repo::Worktree,
    sandbox::Purpose,
};

pub const HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

impl Checker {
    /// `worktree` shows `files`, and its clone is new.
    pub async fn run_hooks(
        &self,
        worktree: &Worktree,
        message: &str,
        files: &Snapshot,
    ) -> Checked<Ran> {
        let policy = worktree.policy(Purpose::Hook).await?;
        let script = Script::commit(message).confined(policy.clone());
        let mut ran = self.execute(worktree, script.clone(), files).await?;
        let denial =
            |ran: &Ran| self.denial(policy.as_ref(), &ran.excerpt, "").filter(|_| !ran.passed());
        if denial(&ran).as_ref().is_some_and(Denial::is_of_a_download)
            && self.download(worktree).await?.is_some()
        {
            ran = self.execute(worktree, script, files).await?;
        }
        match denial(&ran) {
            Some(denial) => Err(Error::failure(format!(
                "a commit hook fails in the sandbox, where it cannot {denial}:\n{}",
                ran.excerpt
            ))
            .hint(format!("{}, then resume with --reload", denial.remedy()))
            .into()),
            None => Ok(ran),
        }
    }

    /// Runs `script` to its own end.
    async fn execute(&self, worktree: &Worktree, script: Script, files: &Snapshot) -> Checked<Ran> {
        for _ in 0..STARTS {
            let launch = script.clone().launch(worktree, Environment::of(worktree));
            let ran = self.run("commit", launch, self.settings.timeouts, |_| {}).await;
            if let Ok(Some((ran, _))) = ran {
                return Ok(ran);
            }
            worktree.reset(files).await?;
            ran?;
        }
        Err(killed("commit"))
    }

    /// A folder for what one command leaves for the lead to read.
    pub(super) fn scratch(&self, prefix: &str) -> crate::error::Result<tempfile::TempDir> {
        crate::files::private_folder(&self.folder)?;
        tempfile::Builder::new()
            .prefix(prefix)
            .tempdir_in(&self.folder)
            .cannot_at("write in", &self.folder)
    }
}
