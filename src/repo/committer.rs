//! Whether spar could commit here, found out before any turn is paid for.

use super::{Repo, call::Refusal};
use crate::{
    error::{Error, Result},
    inputs::text,
    model::git::{Commit, CommitId, Snapshot},
};

impl Repo {
    /// Fails unless git could commit on top of `base`, with a signature if the user's settings ask for one.
    pub async fn require_committer(&self, base: &Commit) -> Result<()> {
        self.require_writable()?;
        let probe =
            |flag| self.git.call(["commit-tree", flag, &base.tree, "-m", "Probe"]).in_english();
        probe("--no-gpg-sign").run().await.map_err(|error| match error.cause::<Refusal>() {
            Some(refusal) if refusal.stderr.contains("ident") => {
                Error::usage("git does not know who you are, so spar could not commit")
                    .hint("set user.name and user.email with `git config`")
                    .caused_by(error)
            }
            _ => error,
        })?;
        if self.signs().await?
            && let Err(refusal) = probe("-S").unattended().attempt().await?
        {
            return Err(Error::usage(format!(
                "your commits are to be signed, and git cannot sign: {}",
                text::headline(&refusal.stderr, 300)
            ))
            .hint(
                "spar cannot ask for a passphrase: unlock your key in its agent, or turn off \
                 commit.gpgSign here",
            ));
        }
        Ok(())
    }

    pub fn require_writable(&self) -> Result<()> {
        for folder in [self.common.clone(), self.common.join("objects")] {
            tempfile::tempfile_in(&folder).map_err(|error| {
                Error::usage(format!("{} is read-only here: {}", folder.display(), error.kind()))
                    .hint(
                        "spar keeps its branch and its journal there. An agent's sandbox, such as \
                         Codex's, protects that folder: run spar outside it",
                    )
                    .caused_by(error)
            })?;
        }
        Ok(())
    }

    /// Commits `files` as the user, with no hook. The inner error is git's refusal, as to sign.
    pub async fn commit_as_user(
        &self,
        files: &Snapshot,
        message: &str,
    ) -> Result<Result<Commit, String>> {
        let message = self.git.call(["stripspace"]).input(message).exact().await?;
        let sign = if self.signs().await? { "-S" } else { "--no-gpg-sign" };
        let commit = self.git.call(["commit-tree", sign, &files.tree, "-p", &files.head.id]);
        let id = commit.input(&message).unattended().attempt().await?;
        let commit =
            |id: String| Commit { id: CommitId::new(id.trim_end()), tree: files.tree.clone() };
        Ok(id.map(commit).map_err(|refusal| refusal.stderr))
    }

    pub(super) async fn signs(&self) -> Result<bool> {
        let ask = self.git.call(["config", "--type=bool", "commit.gpgSign"]);
        Ok(ask.maybe().await?.is_some_and(|value| value == "true"))
    }
}
