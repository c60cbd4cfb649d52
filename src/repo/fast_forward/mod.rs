//! Moving the user's branch, and the checkout that has it, wholly or not at all.
//!
//! All that is slow or may fail comes first and touches nothing of theirs: the new files and the new index are
//! written beside the checkout. Those are then renamed into place, and last the branch moves. Until it has, a
//! record lets the next `land` undo the rest.

mod swap;
mod transaction;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use self::transaction::Transaction;
use super::{
    Repo,
    call::TIME_LIMIT,
    checkouts::{git_folder, require_idle},
    git::Git,
    head,
};
use crate::{
    error::{Context, Error, Result},
    model::git::{Commit, TreeId},
};

/// How [`Repo::fast_forward`] ended.
pub enum Forwarded {
    /// With the checkout that has the branch.
    Done(Option<PathBuf>),
    /// Someone else has moved the branch, and nothing was changed.
    Overtaken,
}

impl Repo {
    /// Moves `branch` to a later commit. Hold the lock for landing. It refuses to touch uncommitted work,
    /// but for files that are still as `draft` has them: the edits that a run began with, as two commits.
    pub async fn fast_forward(
        &self,
        branch: &str,
        from: &Commit,
        to: &Commit,
        draft: Option<[&Commit; 2]>,
    ) -> Result<Forwarded> {
        self.require_no_rebase_of(branch)?;
        if let Some(real) = self.git.call(["symbolic-ref", "-q", &head(branch)]).maybe().await? {
            return Err(Error::usage(format!("{branch} is only another name for {real}"))
                .hint("name that branch with --into"));
        }
        let holder = self.holder(branch).await?.filter(|holder| holder.exists());
        let moved = match &holder {
            Some(checkout) => {
                require_idle(checkout)?;
                let replaced = self.still_as_drafted(checkout, from, draft).await?;
                let mut transaction = Transaction::new(branch, from, to, checkout);
                let moved = transaction.run(self, &replaced).await;
                transaction.end(self).await.map_err(|error| {
                    error.hint(
                        "the checkout is partly changed. Mend that, and `spar land` puts it right",
                    )
                })?;
                moved
            }
            None => move_branch(&self.git, branch, from, to).await,
        };
        match (moved, self.tip(branch).await?) {
            (Ok(()), _) => Ok(Forwarded::Done(holder)),
            (Err(_), Some(tip)) if tip == *to => Ok(Forwarded::Done(holder)),
            (Err(_), Some(tip)) if tip != *from => Ok(Forwarded::Overtaken),
            (Err(error), _) => Err(error
                .at(format_args!("cannot move {branch}"))
                .hint("nothing was changed. Mend that, or commit or stash what is in the way, and land again")),
        }
    }

    /// The tree of `head`, with each file of `draft` that `checkout` still has.
    async fn still_as_drafted(
        &self,
        checkout: &Path,
        head: &Commit,
        draft: Option<[&Commit; 2]>,
    ) -> Result<TreeId> {
        let Some([base, draft]) = draft else { return Ok(head.tree.clone()) };
        let now =
            Self { git: self.git.at(checkout.into()), ..self.clone() }.checkout_files().await?;
        let drafted = self.changed(&base.tree, &draft.tree).await?;
        let edited_since = self.changed(&draft.tree, &now.tree).await?;
        let is_same = |path: &str| {
            drafted.iter().any(|it| it == path) && !edited_since.iter().any(|it| it == path)
        };
        self.blend(&head.tree, &draft.tree, is_same).await
    }

    /// Undoes a [`fast_forward`](Self::fast_forward) that was killed before it moved its branch.
    pub async fn recover_fast_forward(&self) -> Result<()> {
        let file = self.landing_record();
        if !file.exists() {
            return Ok(());
        }
        let json = fs::read(&file).cannot_at("read", &file)?;
        let transaction: Transaction = serde_json::from_slice(&json).cannot_at("read", &file)?;
        transaction.stop_its_git(self).await;
        transaction.end(self).await
    }

    /// What `git merge` does once the branch has moved. A failure changes nothing.
    pub async fn after_fast_forward(&self, checkout: &Path) -> Result<()> {
        let git = self.git.at(checkout.into());
        if git_folder(checkout).join("info/sparse-checkout").exists() {
            git.call(["sparse-checkout", "reapply"]).succeeds().await?;
        }
        let builtins = git.call(["--list-cmds=builtins"]).text().await?;
        let mut hook = git.command(["hook", "run", "--ignore-missing", "post-merge", "--"]);
        // Before 2.36, git has no such command.
        if !builtins.lines().any(|name| name == "hook") {
            let path = ["rev-parse", "--path-format=absolute", "--git-path", "hooks/post-merge"];
            hook = git.launcher.command(git.call(path).text().await?);
        }
        // With no pipe, a job that it leaves in the background neither holds spar nor is cut off.
        hook.arg("0").current_dir(checkout).process_group(0);
        hook.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let _ = tokio::time::timeout(TIME_LIMIT, hook.status()).await;
        Ok(())
    }

    fn landing_record(&self) -> PathBuf {
        self.state_folder().join("landing.json")
    }
}

/// By its name, and only if it is still at `from`.
async fn move_branch(git: &Git, branch: &str, from: &Commit, to: &Commit) -> Result<()> {
    git.call(["update-ref", "-m", "spar land", &head(branch), &to.id, &from.id]).run().await
}
