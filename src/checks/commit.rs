//! Committing what is staged, with the user's hooks.
//!
//! In a sandbox the hooks cannot write to the repository or sign. So they run for a commit in a copy of it,
//! and the lead then makes the real one, with their message and their changes.

use std::path::Path;

use spar_actors::sandbox::Access;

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
    untrusted,
};

const HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

impl Checker {
    /// `worktree` shows `files`.
    pub async fn commit(
        &self,
        worktree: &Worktree,
        message: &str,
        files: &Snapshot,
    ) -> Checked<Ran> {
        let mut message = message.replace('\0', "");
        let is_confined = self.repo.sandbox().is_some();
        if is_confined && worktree.may_have_hook(&HOOKS).await? {
            let scratch = self.scratch("hooks-")?;
            let ran = self.run_hooks(worktree, &message, scratch.path(), files).await?;
            if !ran.passed() {
                return Ok(ran);
            }
            let read = |name| {
                let bytes = untrusted::read(scratch.path(), name).unwrap_or_default();
                String::from_utf8_lossy(&bytes).into_owned()
            };
            worktree.stage(&read("paths")).await?;
            message = read("message");
        }
        self.execute(worktree, Script::commit(message, !is_confined), files).await
    }

    async fn run_hooks(
        &self,
        worktree: &Worktree,
        message: &str,
        scratch: &Path,
        files: &Snapshot,
    ) -> Checked<Ran> {
        let mut policy = worktree.policy(Purpose::Hook).await?;
        policy.iter_mut().for_each(|policy| _ = policy.paths.insert(scratch.into(), Access::Write));
        let script = Script::hooks(message, scratch).confined(policy.clone());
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
            worktree.open(&files.head).await?;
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
