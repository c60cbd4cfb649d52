//! The user's repository. Nothing here changes their checkout, their index or their branches.

mod call;
mod diff;
mod fingerprint;
mod git;
mod history;
mod links;
mod memo;
mod objects;
mod project;
mod range;
mod remote;
mod scratch;
mod shared;
mod status;
mod worktree;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use call::Call;
pub use fingerprint::Fingerprint;
pub use git::fixed_args;
pub use history::Change;
pub use range::Target;
pub use shared::{Shared, Stash};
use spar_actors::process::Launcher;
pub use worktree::{Wear, Worktree};

use self::{call::Refusal, git::Git, memo::Memo};
use crate::{
    error::{Context, Error, Result},
    inputs::text,
    model::{
        diff::FileDiff,
        git::{Base, Commit, TreeId},
    },
};

#[derive(Clone)]
pub struct Repo {
    /// In the root of the user's checkout.
    git: Git,
    common: PathBuf,
    spar: PathBuf,
    /// Of the teams of this lead that want the lock, only the first polls it.
    queue: Arc<tokio::sync::Mutex<()>>,
    last_changed: Memo<Vec<String>>,
    last_diff: Memo<String>,
    last_files: Memo<Vec<FileDiff>>,
}

impl Repo {
    /// The repository that `folder` is in.
    pub async fn discover(folder: &Path) -> Result<Self> {
        let spar = std::env::current_exe().cannot("find the spar program")?;
        let git = Git::outside_runs(folder);
        let found = git.call([
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
        ]);
        let found = found.in_english().text().await.map_err(|error| {
            match error.cause::<Refusal>().and_then(|refusal| refusal.stderr.split_once("fatal: "))
            {
                Some((_, why)) => Error::usage(format!(
                    "{} is not in a git checkout that spar can use: {why}",
                    folder.display()
                ))
                .hint("run spar inside the repository that it should work on")
                .caused_by(error),
                None => error,
            }
        })?;
        match found.split_once('\n').map(|(root, common)| (Path::new(root), Path::new(common))) {
            Some((root, common)) if root.is_dir() && common.is_dir() => Ok(Self {
                git: Git { folder: root.into(), ..git },
                common: common.into(),
                spar,
                queue: Arc::default(),
                last_changed: Memo::default(),
                last_diff: Memo::default(),
                last_files: Memo::default(),
            }),
            _ => Err(Error::usage(format!("cannot use the repository at {}", folder.display()))
                .hint("spar needs git 2.31 or later, and a path that is UTF-8 and on one line")),
        }
    }

    /// The same repository, with every process marked as belonging to `run`.
    pub fn for_run(&self, run: &str) -> Self {
        let launcher = Launcher::for_run(self.spar.clone(), &self.mark(run));
        Self {
            git: Git { folder: self.git.folder.clone(), launcher },
            last_changed: Memo::default(),
            last_diff: Memo::default(),
            last_files: Memo::default(),
            ..self.clone()
        }
    }

    pub fn with_program(self, spar: PathBuf) -> Self {
        Self { spar, ..self }
    }

    pub fn launcher(&self) -> &Launcher {
        &self.git.launcher
    }

    pub fn root(&self) -> &Path {
        &self.git.folder
    }

    /// For the journal. `git clean` cannot reach it, and all worktrees share it.
    pub fn state_folder(&self) -> PathBuf {
        self.common.join("spar")
    }

    pub async fn base(&self, name: &str) -> Result<Base> {
        let full = self.git.call([
            "rev-parse",
            "--quiet",
            "--symbolic-full-name",
            "--verify",
            "--end-of-options",
            name,
        ]);
        // Git also fails for a name such as `@{upstream}` that means nothing here.
        let found = tokio::try_join!(self.commit(name), full.maybe())
            .map_err(|error| if name.contains("@{") { error.into_usage() } else { error });
        let (Some(commit), full) = found? else {
            return Err(match name {
                "HEAD" => Error::usage("this repository has no commits")
                    .hint("make one for spar to start from"),
                _ => Error::usage(format!("the base `{name}` is no branch, tag or commit here")),
            });
        };
        Ok(Base {
            commit,
            name: name.into(),
            branch: full.filter(|name| name.starts_with("refs/heads/")),
        })
    }

    /// Fails unless git could commit on top of `base`, with a signature if the user's settings ask for one.
    pub async fn require_committer(&self, base: &Commit) -> Result<()> {
        let probe = self.git.call(["commit-tree", &base.tree, "-m", "Probe"]).in_english().run();
        let (probe, signs) = tokio::join!(probe, self.signs());
        probe.map_err(|error| match error.cause::<Refusal>() {
            Some(refusal) if refusal.stderr.contains("ident") => {
                Error::usage("git does not know who you are, so spar could not commit")
                    .hint("set user.name and user.email with `git config`")
                    .caused_by(error)
            }
            _ => error,
        })?;
        if signs?
            && let Err(refusal) = self
                .git
                .call(["commit-tree", "-S", &base.tree, "-m", "Probe"])
                .unattended()
                .attempt()
                .await?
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

    async fn signs(&self) -> Result<bool> {
        Ok(self
            .git
            .call(["config", "--type=bool", "commit.gpgSign"])
            .maybe()
            .await?
            .is_some_and(|value| value == "true"))
    }

    /// Another program than git, in the user's checkout.
    pub fn tool(&self, program: &str, args: &[&str]) -> Call {
        self.git.tool(program, args)
    }

    /// Where `file` is in the user's checkout, if it is in it.
    pub fn locate(&self, file: &Path) -> Option<String> {
        Some(file.canonicalize().ok()?.strip_prefix(self.root()).ok()?.to_str()?.into())
    }

    /// The text of one file in `tree`, with its line endings as they are.
    pub async fn raw_file(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        let error =
            match self.git.call(["cat-file", "blob", &format!("{tree}:{path}")]).exact().await {
                Ok(text) => return Ok(Some(text)),
                Err(error) => error,
            };
        // The path may come from an agent, and be none that git takes, so it is looked for here.
        let all = self.git.call(["ls-tree", "-r", "-z", tree]).list().await?;
        let is_file = |entry: &String| {
            entry.split_once('\t').is_some_and(|(kind, own)| own == path && kind.contains(" blob "))
        };
        if all.iter().any(is_file) { Err(error) } else { Ok(None) }
    }

    /// The text of one file in `tree`.
    pub async fn file(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        Ok(self.raw_file(tree, path).await?.map(|text| text::normalise(&text)))
    }

    pub async fn branches(&self) -> Result<Vec<String>> {
        let list = self.git.call(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]);
        Ok(list.text().await?.lines().map(Into::into).collect())
    }

    /// Fails if there is one of that name.
    pub async fn create_branch(&self, branch: &str, at: &Commit) -> Result<()> {
        self.git.call(["update-ref", &head(branch), &at.id, ""]).run().await
    }

    pub async fn tip(&self, branch: &str) -> Result<Option<Commit>> {
        self.commit(&head(branch)).await
    }

    /// Moves one of spar's own branches.
    pub async fn set_tip(&self, branch: &str, to: &Commit) -> Result<()> {
        self.git.call(["update-ref", &head(branch), &to.id]).run().await
    }

    /// Deletes one of spar's own branches, unless it has moved from `at`.
    pub async fn delete_branch(&self, branch: &str, at: &Commit) -> Result<()> {
        self.git.call(["update-ref", "-d", &head(branch), &at.id]).succeeds().await.map(drop)
    }

    /// The checkout that has `branch` checked out.
    pub async fn holder(&self, branch: &str) -> Result<Option<PathBuf>> {
        let _lock = self.lock().await?;
        let list = self.git.call(["worktree", "list", "--porcelain"]).text().await?;
        let wanted = format!("branch {}", head(branch));
        let holder = list.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted));
        Ok(holder.and_then(|entry| Some(entry.lines().next()?.strip_prefix("worktree ")?.into())))
    }

    /// Git fails if it lists worktrees while another is half made, so spar's teams take turns.
    pub async fn lock(&self) -> Result<(std::fs::File, tokio::sync::MutexGuard<'_, ()>)> {
        let first = self.queue.lock().await;
        Ok((crate::files::lock(&self.state_folder().join("git.lock")).await?, first))
    }
}

/// A program in `folder`, which need be in no repository.
pub fn tool(folder: &Path, program: &str, args: &[&str]) -> Call {
    Git::outside_runs(folder).tool(program, args)
}

fn head(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
