//! Git remotes. Nothing here forces a push, or asks for a password.

use super::{Repo, git::FETCH};
use crate::{
    error::{Error, Result},
    model::git::Commit,
};

impl Repo {
    /// The name and address of each remote.
    pub async fn remotes(&self) -> Result<Vec<(String, String)>> {
        let lines = self
            .git
            .call(["config", "--get-regexp", r"^remote\..*\.url$"])
            .maybe()
            .await?
            .unwrap_or_default();
        let remote = |line: &str| {
            line.strip_prefix("remote.")?
                .split_once(".url ")
                .map(|(name, url)| (name.into(), url.into()))
        };
        Ok(lines.lines().filter_map(remote).collect())
    }

    /// The address of `remote`, as it is configured.
    pub async fn remote_url(&self, remote: &str) -> Result<String> {
        self.git
            .call(["config", "--get", &format!("remote.{remote}.url")])
            .maybe()
            .await?
            .ok_or_else(|| {
                Error::usage(format!("this repository has no remote called `{remote}`"))
                    .hint("add one with `git remote add`, or set `remote` in spar.toml")
            })
    }

    /// Fails unless `commit` was on a branch of `remote` when that was last fetched or pushed to.
    pub async fn require_pushed(&self, remote: &str, commit: &Commit) -> Result<()> {
        self.remote_url(remote).await?;
        let branches = format!("--remotes={remote}");
        match self
            .git
            .call(["rev-list", "-1", &commit.id, "--not", &branches])
            .text()
            .await?
            .as_str()
        {
            "" => Ok(()),
            _ => Err(Error::usage(format!(
                "the base {} is on no branch of {remote}",
                commit.short()
            ))
            .hint("other machines get it from there: push it, or fetch if it is there already")),
        }
    }

    /// Fetches `source`, a ref or a commit's id, into spar's own ref `target`.
    pub async fn fetch(&self, remote: &str, source: &str, target: &str) -> Result<()> {
        // With no refmap, the user's remote-tracking branches stay where they are.
        let _lock = self.lock().await?;
        self.git
            .call(
                [&FETCH[..], &["--refmap=", "--", remote, &format!("{source}:{target}")]].concat(),
            )
            .unattended()
            .run()
            .await
    }

    /// Only for `publish`, which decides what may be sent.
    pub async fn git_push(&self, flags: &[&str], remote: &str, refspec: &str) -> Result<()> {
        let push = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"];
        self.git.call([&push, flags, &["--", remote, refspec]].concat()).unattended().run().await
    }

    /// The id of the commit that the ref `name` is at on `remote`.
    pub async fn remote_id(&self, remote: &str, name: &str) -> Result<Option<String>> {
        let listed = self.git.call(["ls-remote", "--", remote, name]).unattended().text().await?;
        Ok(listed.split_once('\t').map(|(id, _)| id.into()))
    }

    /// The commit that `source` is at on `remote` now.
    pub async fn fetch_commit(&self, remote: &str, source: &str) -> Result<Commit> {
        let target = format!("refs/spar/fetched/{}", crate::digest::digest(&(remote, source)));
        // The plus lets this ref of spar's own follow a branch that was rewritten.
        self.fetch(remote, &format!("+{source}"), &target).await?;
        Ok(self.base(&target).await?.commit)
    }

    /// The commit `id`, fetched from `remote` unless it is here.
    pub async fn obtain(&self, remote: &str, id: &str) -> Result<Commit> {
        match self.commit(id).await? {
            Some(commit) => Ok(commit),
            None => self.fetch_commit(remote, id).await,
        }
    }

    /// The branches of `remote` whose names spar might choose.
    pub async fn remote_branches(&self, remote: &str) -> Result<Vec<String>> {
        let list = self
            .git
            .call(["ls-remote", "--", remote, "refs/heads/spar*"])
            .unattended()
            .text()
            .await?;
        Ok(list.lines().filter_map(|line| Some(line.split_once("refs/heads/")?.1.into())).collect())
    }
}
