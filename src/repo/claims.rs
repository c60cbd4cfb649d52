//! A note on the remote that only one clone can write at a time.
//!
//! Each version is a commit on the last. The remote takes only a fast-forward, so of two writers one is refused.

use super::Repo;
use crate::{
    error::{Error, Result},
    model::git::Commit,
};

impl Repo {
    /// The latest version of the note `name`, and its text.
    pub async fn read_claim(&self, remote: &str, name: u64) -> Result<Option<(Commit, String)>> {
        let listed =
            self.git.call(["ls-remote", "--", remote, &place(name)]).unattended().text().await?;
        let Some((id, _)) = listed.split_once('\t') else { return Ok(None) };
        let commit = match self.commit(id).await? {
            Some(commit) => commit,
            None => self.fetch_commit(remote, &place(name)).await?,
        };
        let text = self
            .git
            .call(["log", "-1", "--no-show-signature", "--format=%B", &commit.id, "--"])
            .text()
            .await?;
        Ok(Some((commit, text)))
    }

    /// Writes the version after `last`. Says whether it was the first to.
    pub async fn write_claim(
        &self,
        remote: &str,
        name: u64,
        last: Option<&Commit>,
        text: &str,
    ) -> Result<bool> {
        let empty = self.git.call(["mktree"]).text().await?;
        let parent = last.iter().flat_map(|last| ["-p", &*last.id]);
        let commit = ["commit-tree", "--no-gpg-sign", &empty].into_iter().chain(parent);
        let id = self.git.call(commit).input(text).anonymous().text().await?;
        match self.push_ref(remote, &format!("{id}:{}", place(name))).await {
            Ok(()) => Ok(true),
            Err(error) => match self.read_claim(remote, name).await?.map(|(now, _)| now) {
                Some(now) if *now.id == *id => Ok(true),
                now if now.as_ref() != last => Ok(false),
                _ => Err(Error::failure(format!("cannot claim the issue: {}", error.message))),
            },
        }
    }

    pub async fn delete_claim(&self, remote: &str, name: u64) -> Result<()> {
        self.push_ref(remote, &format!(":{}", place(name))).await
    }

    /// Deletes `branch` on the remote, if it is still at `at`.
    pub async fn delete_remote_branch(&self, remote: &str, branch: &str, at: &str) -> Result<()> {
        let name = super::head(branch);
        match self
            .git
            .call(["ls-remote", "--", remote, &name])
            .unattended()
            .text()
            .await?
            .starts_with(at)
        {
            true => self.push_ref(remote, &format!(":{name}")).await,
            false => Ok(()),
        }
    }

    /// For what holds no code, and so is nothing for a hook.
    async fn push_ref(&self, remote: &str, refspec: &str) -> Result<()> {
        let flags = [
            "push",
            "--quiet",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--",
            remote,
            refspec,
        ];
        self.git.call(flags).unattended().run().await
    }
}

fn place(name: u64) -> String {
    format!("refs/spar/claims/{name}")
}
