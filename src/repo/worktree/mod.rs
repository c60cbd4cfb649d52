//! One of a run's worktrees. It remembers nothing: each call looks at what is really there.

mod ignored;
mod papers;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub use papers::PAPERS;

use self::ignored::SET_UP;
use super::{
    Commit, Repo, Snapshot,
    git::{Call, Git},
    head,
};
use crate::{
    error::{Context, Result},
    files,
};

pub struct Worktree {
    repo: Repo,
    git: Git,
    /// Without one, HEAD is detached.
    branch: Option<String>,
}

/// What `git status` says.
struct Status {
    head: String,
    branch: Option<String>,
    changed: bool,
    /// Whether all that changed is staged.
    is_staged: bool,
    untracked: Vec<String>,
}

impl Repo {
    pub fn worktree(&self, path: PathBuf, branch: Option<&str>) -> Worktree {
        let git = Git { folder: path, launcher: self.launcher().clone() };
        Worktree { repo: self.clone(), git, branch: branch.map(Into::into) }
    }
}

impl Worktree {
    pub fn path(&self) -> &Path {
        &self.git.folder
    }

    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    pub(super) fn launcher(&self) -> &spar_actors::process::Launcher {
        &self.git.launcher
    }

    pub fn exists(&self) -> bool {
        self.git_folder().is_some()
    }

    fn git_folder(&self) -> Option<PathBuf> {
        let link = fs::read_to_string(self.path().join(".git")).ok()?;
        Some(self.path().join(link.strip_prefix("gitdir: ")?.trim_end()))
            .filter(|folder| folder.join("HEAD").exists())
    }

    fn call(&self, args: &[&str]) -> Call {
        let ignores = self.git_folder().map(|folder| folder.join(SET_UP));
        let ignores = ignores.filter(|file| file.metadata().is_ok_and(|file| file.len() > 0));
        let setting = ignores.map(|file| format!("core.excludesFile={}", file.display()));
        let setting = setting.iter().flat_map(|setting| ["-c", setting]);
        // If an agent deletes `.git`, git must not go on to find some repository further up.
        let ceiling = self.path().parent().unwrap_or(self.path());
        self.git.call(setting.chain(args.iter().copied())).env("GIT_CEILING_DIRECTORIES", ceiling)
    }

    /// Makes sure that the worktree exists and that git can work in it. No process may be using it.
    pub async fn open(&self, at: &Commit) -> Result<()> {
        let path = self.path();
        if let Some(folder) = self.git_folder() {
            let branch = self.branch.iter().map(|name| self.repo.common.join(head(name) + ".lock"));
            // A git that was killed leaves these behind.
            for lock in
                [folder.join("index.lock"), folder.join("HEAD.lock")].into_iter().chain(branch)
            {
                let _ = fs::remove_file(lock);
            }
            return Ok(());
        }
        if path.exists() {
            let aside =
                path.with_extension(format!("broken-{}", jiff::Timestamp::now().as_millisecond()));
            fs::rename(path, aside).cannot_at("move aside", path)?;
        }
        files::private_folder(path)?;
        let _lock = self.repo.lock().await?;
        // Forced twice, git reuses the name of a worktree whose folder is gone.
        let add = [
            "worktree",
            "add",
            "--quiet",
            "--force",
            "--force",
            "--detach",
            &path.to_string_lossy(),
            &at.id,
        ];
        self.repo.git.call(add).run().await?;
        // A checkout hook may have made some.
        self.own_ignored().await
    }

    pub async fn remove(&self) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let _lock = self.repo.lock().await?;
        self.repo
            .git
            .call(["worktree", "remove", "--force", "--force", &self.path().to_string_lossy()])
            .run()
            .await
    }

    async fn status(&self) -> Result<Status> {
        let args = [
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "-unormal",
        ];
        let entries = self.call(&args).list().await?;
        let with = |prefix| {
            entries.iter().filter_map(move |entry| entry.strip_prefix(prefix)).map(String::from)
        };
        Ok(Status {
            head: with("# branch.oid ").next().unwrap_or_default(),
            branch: with("# branch.head ").find(|name| name != "(detached)"),
            changed: entries.iter().any(|entry| !entry.starts_with(['#', '?'])),
            untracked: with("? ").collect(),
            is_staged: entries.iter().all(|entry| {
                entry.starts_with('#') || (entry.starts_with('1') && entry.get(3..4) == Some("."))
            }),
        })
    }

    /// What is there, unless it is exactly `files` on the right branch.
    pub async fn unlike(&self, files: &Snapshot) -> Result<Option<Snapshot>> {
        let status = self.status().await?;
        let head = || files.head.clone();
        let found = match (status.is_staged, status.changed, status.head == files.head.id) {
            (true, false, true) => head().into(),
            (true, true, true) => {
                Snapshot { head: head(), tree: self.call(&["write-tree"]).text().await? }
            }
            _ => self.snapshot(&files.head).await?,
        };
        Ok((found != *files || status.branch != self.branch).then_some(found))
    }

    pub async fn is_clean_at(&self, commit: &Commit) -> Result<bool> {
        let status = self.status().await?;
        Ok(!status.changed && status.untracked.is_empty() && status.head == commit.id)
    }

    /// Whether the tracked files are still those of `commit`.
    pub async fn still_shows(&self, commit: &Commit) -> Result<bool> {
        let status = self.status().await?;
        // A file that was committed with the wrong line endings counts as changed in any checkout.
        let is_same = !status.changed
            || self
                .call(&["diff-index", "--quiet", "--ignore-cr-at-eol", "HEAD"])
                .maybe()
                .await?
                .is_some();
        Ok(is_same && status.head == commit.id)
    }

    /// What is there now. HEAD counts as `fallback` if it names no commit.
    pub async fn snapshot(&self, fallback: &Commit) -> Result<Snapshot> {
        self.papers_folder()?;
        // Scaffolding tools run `git init`. Git would record such a folder as a link to nowhere.
        let untracked =
            self.call(&["ls-files", "-z", "--others", "--exclude-standard"]).list().await?;
        untracked
            .iter()
            .filter(|path| path.ends_with('/'))
            .try_for_each(|nested| self.set_aside(&format!("{nested}.git")))?;
        self.call(&["add", "--all"]).run().await?;
        let (tree, head) = tokio::try_join!(self.call(&["write-tree"]).text(), self.head())?;
        Ok(Snapshot { head: head.unwrap_or_else(|| fallback.clone()), tree })
    }

    pub async fn head(&self) -> Result<Option<Commit>> {
        Commit::named(&self.git, "HEAD").await
    }

    /// Makes the worktree, and its branch, show `files`. All else goes, except ignored files.
    pub async fn reset(&self, files: &Snapshot) -> Result<()> {
        match &self.branch {
            Some(branch) => self.call(&["symbolic-ref", "HEAD", &head(branch)]).run().await?,
            None => self.release(&files.head).await?,
        }
        self.call(&["reset", "--quiet", "--hard", &files.head.id]).run().await?;
        if !files.is_committed() {
            self.call(&["read-tree", "--reset", "-u", &files.tree]).run().await?;
        }
        self.call(&["clean", "--quiet", "-ffd"]).run().await
    }

    /// The files of HEAD with the changes from `base` to `theirs`; `None` if the two conflict.
    pub async fn merge(&self, base: &Commit, theirs: &Commit) -> Result<Option<String>> {
        match self.call(&["merge-recursive", &base.id, "--", "HEAD", &theirs.id]).maybe().await? {
            Some(_) => self.call(&["write-tree"]).text().await.map(Some),
            None => Ok(None),
        }
    }

    /// Lets go of the branch, so that the user can switch to it.
    pub async fn release(&self, at: &Commit) -> Result<()> {
        self.call(&["update-ref", "--no-deref", "HEAD", &at.id]).run().await
    }
}
