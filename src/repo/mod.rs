//! The user's repository. Only [`Repo::fast_forward`] changes their checkout, index or branches.

mod bundle;
mod call;
mod cat_file;
mod checkouts;
mod committer;
mod content;
mod diff;
mod fast_forward;
mod fingerprint;
mod git;
mod history;
mod memo;
mod merge;
mod objects;
mod pack;
mod pins;
mod project;
mod range;
mod reflog;
mod remote;
mod scratch;
mod secrets;
mod settings;
mod tree;
mod uncommitted;
mod worktree;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use call::Call;
pub use checkouts::git_folder_of;
pub use fast_forward::Forwarded;
pub use fingerprint::Fingerprint;
pub use git::{NO_HOOKS, fixed_args};
pub use history::Change;
pub use range::Target;
pub use reflog::ReflogEntry;
pub use secrets::Sighting;
use spar_actors::process::Launcher;
use tokio::sync::{Mutex, MutexGuard};
pub use worktree::Worktree;

use self::{call::Refusal, cat_file::CatFile, git::Git, memo::Memo, settings::Settings};
use crate::{
    error::{Context, Error, Result},
    model::{
        diff::FileDiff,
        git::{Base, Commit, TreeId},
        sandbox::{SandboxMode, SandboxSettings},
    },
    sandbox::{Places, Sandbox},
};

#[derive(Clone)]
pub struct Repo {
    /// In the root of the user's checkout.
    git: Git,
    common: PathBuf,
    spar: PathBuf,
    /// Of the teams of this lead that want a lock, only the first polls it.
    queues: Arc<[Mutex<()>; 2]>,
    objects: Arc<CatFile>,
    settings: Memo<Vec<String>, Settings>,
    last_diff: Memo<[TreeId; 2], Arc<str>>,
    last_files: Memo<[TreeId; 2], Vec<FileDiff>>,
    sandbox: Option<Arc<Sandbox>>,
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
                queues: Arc::default(),
                objects: Arc::new(CatFile::new(Git::outside_runs(root))),
                settings: Memo::default(),
                last_diff: Memo::default(),
                last_files: Memo::default(),
                sandbox: None,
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
            last_diff: Memo::default(),
            last_files: Memo::default(),
            ..self.clone()
        }
    }

    /// This repository, with the code in its worktrees confined as `settings` say. Those are all in `worktrees`.
    pub async fn confined(
        self,
        settings: &SandboxSettings,
        worktrees: &Path,
        is_review: bool,
    ) -> Result<Self> {
        let worktrees = crate::files::resolved(worktrees);
        let checkouts = self.checkouts();
        let checkout = self.root().into();
        let common = self.common.clone();
        let spar = self.spar.clone();
        let places = Places { checkout, checkouts, common, worktrees, spar, is_review };
        let sandbox = Box::pin(Sandbox::start(settings, places, self.launcher())).await?;
        Ok(Self { sandbox: sandbox.map(Arc::new), ..self })
    }

    pub fn unconfined(&self) -> Self {
        Self { sandbox: None, ..self.clone() }
    }

    /// The mode in force, which is `Off` if no sandbox could start.
    pub fn sandbox_mode(&self) -> SandboxMode {
        self.sandbox().map_or(SandboxMode::Off, Sandbox::mode)
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.sandbox.as_deref()
    }

    /// Whether commands run in a container or the like, which has none of this machine's tools.
    pub fn runs_elsewhere(&self) -> bool {
        self.sandbox().is_some_and(Sandbox::is_elsewhere)
    }

    pub fn with_program(self, spar: PathBuf) -> Self {
        Self { spar, ..self }
    }

    pub fn program(&self) -> &Path {
        &self.spar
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

    /// The git folder that all of the user's checkouts share.
    pub fn common_folder(&self) -> &Path {
        &self.common
    }

    /// From now on `run`'s processes carry `mark`, since the original of this copy may be running it too.
    pub fn set_mark(&self, run: &str, mark: &str) -> Result<()> {
        let file = self.mark_file(run);
        file.parent().map_or(Ok(()), crate::files::private_folder)?;
        std::fs::write(&file, mark).cannot_at("write", &file)
    }

    fn mark(&self, run: &str) -> String {
        std::fs::read_to_string(self.mark_file(run)).unwrap_or_else(|_| run.into())
    }

    fn mark_file(&self, run: &str) -> PathBuf {
        self.state_folder().join("marks").join(run)
    }

    /// The git folder of the user's checkout.
    fn git_folder(&self) -> PathBuf {
        checkouts::git_folder(self.root())
    }

    pub async fn base(&self, name: &str) -> Result<Base> {
        let full = async {
            let ask = [
                "rev-parse",
                "--quiet",
                "--symbolic-full-name",
                "--verify",
                "--end-of-options",
                name,
            ];
            self.git.call(ask).maybe().await
        };
        // Git also fails for a name such as `@{upstream}` that means nothing here.
        let found = tokio::try_join!(self.commit(name), full)
            .map_err(|error| if name.contains("@{") { error.into_usage() } else { error });
        let (Some(commit), full) = found? else {
            return Err(match name {
                "HEAD" => Error::usage("this repository has no commits")
                    .hint("make one for spar to start from"),
                _ => Error::usage(format!("the base `{name}` is no branch, tag or commit here")),
            });
        };
        Ok(Base {
            is_remote: false,
            commit,
            name: name.into(),
            branch: full.filter(|name| name.starts_with("refs/heads/")),
        })
    }

    /// Another program than git, in the user's checkout.
    pub fn tool(&self, program: &str, args: &[&str]) -> Call {
        self.git.tool(program, args)
    }

    /// Where `file` is in the user's checkout, if it is in it.
    pub fn locate(&self, file: &Path) -> Option<String> {
        Some(file.canonicalize().ok()?.strip_prefix(self.root()).ok()?.to_str()?.into())
    }

    pub async fn branches(&self) -> Result<Vec<String>> {
        let list = self.git.call(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]);
        Ok(list.text().await?.lines().map(Into::into).collect())
    }

    /// Fails if there is a branch of that name.
    pub async fn create_branch(&self, branch: &str, at: &Commit) -> Result<()> {
        self.git.call(["update-ref", &head(branch), &at.id, ""]).run().await
    }

    pub async fn tip(&self, branch: &str) -> Result<Option<Commit>> {
        self.commit(&head(branch)).await
    }

    /// Moves one of spar's own branches.
    pub async fn set_tip(&self, branch: &str, to: &Commit) -> Result<()> {
        if self.tip(branch).await?.as_ref() == Some(to) {
            return Ok(());
        }
        self.git.call(["update-ref", &head(branch), &to.id]).run().await
    }

    /// Deletes one of spar's own branches, unless it has moved from `at`.
    pub async fn delete_branch(&self, branch: &str, at: &Commit) -> Result<()> {
        self.git.call(["update-ref", "-d", &head(branch), &at.id]).succeeds().await.map(drop)
    }

    /// For work on refs and packs that two teams must not do at once.
    pub async fn lock(&self) -> Result<(std::fs::File, MutexGuard<'_, ()>)> {
        let first = self.queues[0].lock().await;
        Ok((crate::files::lock(&self.state_folder().join("git.lock")).await?, first))
    }

    /// For a change to the pool of worktrees. Take it before [`lock`](Self::lock), never after.
    pub async fn lock_pool(&self) -> Result<(std::fs::File, MutexGuard<'_, ()>)> {
        let first = self.queues[1].lock().await;
        Ok((crate::files::lock(&self.state_folder().join("pool.lock")).await?, first))
    }
}

/// A program in `folder`, which need be in no repository.
pub fn tool(folder: &Path, program: &str, args: &[&str]) -> Call {
    Git::outside_runs(folder).tool(program, args)
}

fn head(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
