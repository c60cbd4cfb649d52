//! One of a run's worktrees. Each call looks at what is really there.

mod attachments;
mod confine;
mod hooks;
mod ignored;
mod reset;
mod reuse;
mod seen;
mod snapshot;
mod submodules;

use std::{
    fs,
    path::{Path, PathBuf},
};

use self::ignored::SET_UP;
use super::{
    Call, Repo,
    git::{Git, NO_HOOKS},
    head, head_in,
    links::git_folder_of,
    status,
    status::Status,
};
use crate::{
    error::{Context, Result},
    files,
    model::{
        git::{Commit, Snapshot, TreeId},
        work::ATTACHMENTS,
    },
    sandbox::Use,
    untrusted,
};

/// In the worktree's git folder: says that its file system keeps the executable bit.
const KEEPS_MODES: &str = "spar-keeps-modes";

pub struct Worktree {
    repo: Repo,
    git: Git,
    /// Without one, HEAD is detached.
    branch: Option<String>,
    used_for: Use,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dirt {
    None,
    /// The tracked files are as they were, but git sees more there.
    Untracked,
    Edited,
}

impl Repo {
    pub fn worktree(&self, path: PathBuf, branch: Option<&str>) -> Worktree {
        let git = self.git.at(path);
        Worktree { repo: self.clone(), git, branch: branch.map(Into::into), used_for: Use::Writing }
    }
}

impl Worktree {
    pub fn used_for(self, used_for: Use) -> Self {
        Self { used_for, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.git.folder
    }

    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// The root of the user's own checkout.
    pub fn checkout(&self) -> &Path {
        self.repo.root()
    }

    /// The place for a file about this worktree, where no check sees it and `git clean` cannot reach it.
    pub fn note(&self, name: &str) -> Option<PathBuf> {
        Some(self.git_folder()?.join(name))
    }

    /// For a virtual environment, which a linter would read if it were inside. It goes with the worktree.
    pub fn environment_folder(&self) -> PathBuf {
        self.path().with_added_extension("env")
    }

    pub fn exists(&self) -> bool {
        self.git_folder().is_some()
    }

    fn git_folder(&self) -> Option<PathBuf> {
        // An agent may have pointed `.git` at a folder whose settings it wrote.
        let is_listed =
            |folder: &PathBuf| untrusted::is_inside(&self.repo.common.join("worktrees"), folder);
        git_folder_of(self.path())
            .filter(|folder| folder.join("HEAD").exists() && is_listed(folder))
    }

    /// A file in the worktree's git folder, if it is there.
    fn git_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.git_folder()?.join(name)).filter(|file| file.exists())
    }

    /// HEAD's commit, if it is detached and that can be told without asking git.
    fn detached_at(&self) -> Option<String> {
        head_in(&self.git_folder()?).filter(|head| !head.starts_with("refs/"))
    }

    fn call(&self, args: &[&str]) -> Call {
        self.call_with(false, args)
    }

    fn call_with(&self, hooks: bool, args: &[&str]) -> Call {
        let ignores =
            self.git_file(SET_UP).filter(|file| file.metadata().is_ok_and(|file| file.len() > 0));
        let ignores = ignores.map(|file| format!("core.excludesFile={}", file.display()));
        let settings = [
            ignores.as_deref(),
            // The user's checkout may be on a disk that loses the bit, but a check here sees it.
            self.git_file(KEEPS_MODES).map(|_| "core.fileMode=true"),
            (!hooks).then_some(NO_HOOKS),
            // spar keeps them in step itself.
            Some("submodule.recurse=false"),
        ];
        let settings = settings.into_iter().flatten().flat_map(|setting| ["-c", setting]);
        // If an agent deletes `.git`, git must not go on to find some repository further up.
        let ceiling = self.path().parent().unwrap_or(self.path());
        self.git.call(settings.chain(args.iter().copied())).env("GIT_CEILING_DIRECTORIES", ceiling)
    }

    /// Makes sure that the worktree exists and that git can work in it. No process may be using it.
    pub async fn open(&self, at: &Commit) -> Result<()> {
        if let Some(folder) = self.git_folder() {
            let branch = self.branch.iter().map(|name| self.repo.common.join(head(name) + ".lock"));
            // A git that was killed leaves these behind.
            let own = ["index.lock", "HEAD.lock", "reftable/tables.list.lock"];
            for lock in own.map(|name| folder.join(name)).into_iter().chain(branch) {
                let _ = fs::remove_file(lock);
            }
            files::remove_all(vec![folder.join("rebase-merge")]).await?;
            if folder.join("index").exists() {
                return Ok(());
            }
        } else {
            self.register(at).await?;
        }
        // Outside the lock, so that large checkouts are made side by side.
        self.check_out(at).await
    }

    /// The half of `git worktree add` that [`register`](Self::register) leaves out.
    async fn check_out(&self, at: &Commit) -> Result<()> {
        let path = self.path();
        if let Some(marker) = self.git_folder().map(|folder| folder.join(KEEPS_MODES))
            && files::keeps_modes(&path.join(".git"))
        {
            fs::write(&marker, "").cannot_at("write", &marker)?;
        }
        // git-crypt looks for its keys in the worktree's own git folder.
        let keys = self.repo.common.join("git-crypt");
        if let Some(link) = self.note("git-crypt").filter(|link| keys.is_dir() && !link.exists()) {
            let target = Path::new("../../git-crypt");
            std::os::unix::fs::symlink(target, &link).cannot_at("create", &link)?;
        }
        let is_empty = fs::read_dir(path).is_ok_and(|entries| entries.count() == 1);
        self.call(&["reset", "--quiet", "--hard"]).run().await?;
        self.skip_own_ignore_file().await?;
        self.note_written(&at.tree);
        if let Some(name) =
            self.git_folder().and_then(|folder| head_in(&folder)).filter(|_| is_empty)
            && let Some(commit) = self.head().await?
        {
            let branch = name.strip_prefix("refs/heads/").map(Into::into);
            let status = Status { branch, hides_nothing: true, is_bare: true, ..Status::default() };
            self.remember(status.committed_as(&commit)).await;
        }
        self.run_checkout_hook(at).await
    }

    /// spar needs that file for its own use, and the project's copy must not change.
    async fn skip_own_ignore_file(&self) -> Result<()> {
        let file = format!("{ATTACHMENTS}/.gitignore");
        if self.path().join(&file).exists() {
            self.call(&["update-index", "--skip-worktree", &file]).succeeds().await?;
        }
        Ok(())
    }

    /// Adds the worktree, with no files yet: on its branch if that is free, and else detached at `at`.
    async fn register(&self, at: &Commit) -> Result<()> {
        let path = self.path();
        if path.exists() {
            let aside =
                path.with_extension(format!("broken-{}", jiff::Timestamp::now().as_millisecond()));
            fs::rename(path, aside).cannot_at("move aside", path)?;
        }
        files::remove_all(vec![self.environment_folder()]).await?;
        files::private_folder(path)?;
        let place = path.to_string_lossy();
        let add = |rest: &[&str]| {
            self.repo
                .git
                .call([&["worktree", "add", "--quiet", "--no-checkout", &place], rest].concat())
        };
        let _lock = self.repo.lock().await?;
        match &self.branch {
            Some(branch) if add(&[branch]).succeeds().await? => Ok(()),
            // Forced twice, git reuses the name of a worktree whose folder is gone.
            _ => add(&["--force", "--force", "--detach", &at.id]).run().await,
        }
    }

    pub async fn remove(&self) -> Result<()> {
        files::remove_all(vec![self.environment_folder()]).await?;
        let Some(entry) = self.git_folder() else { return Ok(()) };
        let remove = ["worktree", "remove", "--force", "--force", &self.path().to_string_lossy()];
        let lock = self.repo.lock().await?;
        if !self.repo.git.call(remove).succeeds().await? {
            // Git stops at a read-only folder, and may or may not have forgotten the worktree by then.
            let is_own = entry
                .canonicalize()
                .is_ok_and(|entry| entry.parent() == Some(&self.repo.common.join("worktrees")));
            files::remove_all(Vec::from_iter(is_own.then_some(entry))).await?;
            drop(lock);
            files::remove_all(vec![self.path().into()]).await?;
        }
        Ok(())
    }

    /// Whether `status` is of exactly `files`.
    async fn is(&self, status: &Status, files: &Snapshot) -> Result<bool> {
        Ok(match status.is_staged() && status.head == files.head.id {
            true if status.is_clean() => files.is_committed(),
            true if status.staged.is_some() => status.staged.as_ref() == Some(&files.tree),
            true => self.write_tree().await? == files.tree,
            false => false,
        })
    }

    /// Whether exactly `files` are there. It stages nothing.
    pub async fn shows(&self, files: &Snapshot) -> Result<bool> {
        if self.detached_at().is_some_and(|head| head != *files.head.id) {
            return Ok(false);
        }
        self.is(&self.status().await?, files).await
    }

    /// The same, and that no submodule has edits either.
    pub async fn shows_only(&self, files: &Snapshot) -> Result<bool> {
        if !self.path().join(".gitmodules").exists() {
            return self.shows(files).await;
        }
        let call =
            self.call(&[&status::ARGS[..], &["--ignore-submodules=none", "-unormal"]].concat());
        self.is(&Status::read(call).await?, files).await
    }

    /// What is there, unless it is exactly `files` on the right branch.
    pub async fn unlike(&self, files: &Snapshot) -> Result<Option<Snapshot>> {
        let status = self.status().await?;
        let found = match self.is(&status, files).await? {
            true => files.clone(),
            false => self.snapshot(&files.head).await?,
        };
        Ok((found != *files || status.branch != self.branch).then_some(found))
    }

    /// What has become of a checkout of `commit`.
    pub async fn dirt(&self, commit: &Commit) -> Result<Dirt> {
        let status = self.status().await?;
        // A file that was committed with the wrong line endings counts as changed in any checkout.
        let is_same = status.changed.is_empty()
            || self
                .call(&["diff-index", "--quiet", "--ignore-cr-at-eol", "HEAD"])
                .maybe()
                .await?
                .is_some();
        Ok(match is_same && status.head == commit.id {
            true if status.is_clean() => Dirt::None,
            true => Dirt::Untracked,
            false => Dirt::Edited,
        })
    }

    pub async fn head(&self) -> Result<Option<Commit>> {
        let read = match self.git_folder().as_deref().and_then(Path::file_name) {
            Some(name) => {
                self.repo.read_commit(&format!("worktrees/{}/HEAD", name.display())).await
            }
            None => None,
        };
        match read {
            Some(commit) => Ok(commit),
            None => Commit::named(&self.git, "HEAD").await,
        }
    }

    /// The files of HEAD with the changes from `base` to `theirs`; `None` if the two conflict.
    pub async fn merge(&self, base: &Commit, theirs: &Commit) -> Result<Option<TreeId>> {
        match self.call(&["merge-recursive", &base.id, "--", "HEAD", &theirs.id]).maybe().await? {
            Some(_) => self.write_tree().await.map(Some),
            None => Ok(None),
        }
    }

    /// HEAD's commits since `old`, made again on `new`; `None` if they conflict. No branch moves.
    pub async fn rebase(&self, old: &Commit, new: &Commit) -> Result<Option<Commit>> {
        let settings = [
            "-c",
            "rebase.updateRefs=false",
            "-c",
            "rebase.autoSquash=false",
            "-c",
            "rerere.enabled=false",
        ];
        let rebase = ["rebase", "--quiet", "--merge", "--onto", &new.id, &old.id, "HEAD^0"];
        let hooks = self.used_for != Use::Reading && self.repo.sandbox().is_none();
        match self.call_with(hooks, &[&settings[..], &rebase].concat()).unattended().maybe().await?
        {
            Some(_) => self.head().await,
            None => self.call(&["rebase", "--abort"]).succeeds().await.map(|_| None),
        }
    }
}
