//! The user's git hooks. They may be tracked files, which an agent can edit, so spar's own git runs none.

use std::path::{Path, PathBuf};

use spar_actors::process::Ending;

use super::Worktree;
use crate::{
    error::Result,
    model::git::Commit,
    repo::fixed_args,
    sandbox::{Purpose, Use},
};

impl Worktree {
    pub async fn may_have_hook(&self, names: &[&str]) -> Result<bool> {
        let settings = self.repo.settings().await?;
        let is_in = |folder: &Path| names.iter().any(|name| folder.join(name).exists());
        Ok(settings.all().iter().any(|one| one.key.starts_with("hook."))
            || match settings.get("core.hookspath") {
                Some(folder) => folder.starts_with('~') || is_in(&self.path().join(folder)),
                None => is_in(&self.repo.common.join("hooks")),
            })
    }

    /// As for a new clone. A reviewer gets none, since the files may be someone else's.
    pub async fn run_checkout_hook(&self, at: &Commit) -> Result<()> {
        if matches!(self.used_for, Use::Reading | Use::Trying)
            || !self.may_have_hook(&["post-checkout"]).await?
        {
            return Ok(());
        }
        let policy = self.policy(Purpose::Hook).await?;
        let git = |args: &[&str]| {
            let command = ["git"]
                .into_iter()
                .chain(fixed_args())
                .map(String::from)
                .chain(args.iter().map(|&arg| arg.into()));
            let env = vec![("GIT_TERMINAL_PROMPT".into(), "0".into())];
            self.run(command.collect(), env, policy.clone())
        };
        // The hook may fail for want of what setup has yet to install.
        let hook = ["hook", "run", "--ignore-missing", "post-checkout", "--"];
        let from_nothing = [&"0".repeat(at.id.len()), &*at.id, "1"];
        if git(&[&hook[..], &from_nothing].concat()).await?.0 != Ending::Exited(0) {
            // Before 2.36, git has no such command, and only a checkout runs the hook.
            let commands = self.call(&["--list-cmds=builtins"]).text().await?;
            if !commands.lines().any(|name| name == "hook") {
                git(&["checkout", "--quiet", "--force"]).await?;
            }
        }
        Ok(())
    }

    /// The user's folder of hooks, if git ignores it and so this worktree has none.
    pub async fn missing_hooks(&self) -> Result<Option<String>> {
        let folder = self.repo.git.call(["config", "--path", "core.hooksPath"]).maybe().await?;
        let is_in = |checkout: PathBuf, folder: &String| checkout.join(folder).is_dir();
        Ok(folder.filter(|folder| {
            is_in(self.repo.root().into(), folder) && !is_in(self.path().into(), folder)
        }))
    }
}
