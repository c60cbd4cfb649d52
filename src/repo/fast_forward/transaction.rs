//! One try at moving a branch that is checked out. It is on disk until it has ended.

use std::{
    collections::HashSet,
    fs,
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::swap::{Stamp, Swap, Swaps};
use crate::{
    error::{Context, Error, Result},
    files,
    model::git::{Commit, TreeId},
    repo::{
        Call, Repo,
        checkouts::{copy_index, git_folder, require_idle},
        git::{Git, NO_HOOKS},
        head,
        objects::ATTRIBUTES_FROM,
        settings::text_of,
    },
};

/// How often the index is prepared, since an editor may refresh it at any time.
const TRIES: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Transaction {
    /// It names its folders, marks its processes, and is the text of its lock on the index.
    id: String,
    branch: String,
    from: Commit,
    to: Commit,
    git_folder: PathBuf,
    files: Swaps,
    /// The new index's stamp, once that is prepared.
    index: Option<Stamp>,
}

impl Transaction {
    pub fn new(branch: &str, from: &Commit, to: &Commit, checkout: &Path) -> Self {
        let id = format!("spar_land_{}", Uuid::new_v4().simple());
        let git_folder = git_folder(checkout);
        // A linked worktree's git folder may be on another disk.
        let is_inside = checkout.join(".git").symlink_metadata().is_ok_and(|found| found.is_dir());
        let stage = if is_inside { git_folder.join(&id) } else { checkout.join(format!(".{id}")) };
        let files = Swaps { checkout: checkout.into(), stage, all: Vec::new() };
        let from = from.clone();
        let to = to.clone();
        Self { id, branch: branch.into(), from, to, git_folder, files, index: None }
    }

    /// `old` is the tree of HEAD, with any uncommitted edits that may be replaced. Whether or not this fails,
    /// [`end`](Self::end) must follow.
    pub async fn run(&mut self, repo: &Repo, old: &TreeId) -> Result<()> {
        let git = repo.for_run(&self.id).git.at(self.files.checkout.clone());
        self.save(repo)?;
        files::private_folder(&self.git_folder.join(&self.id))?;
        files::private_folder(&self.files.stage)?;
        fs::write(self.files.stage.join(".gitignore"), "*")
            .cannot_at("write in", &self.files.stage)?;
        let staged = self.stage(&git, old).await?;
        let edits = repo.index_info(&self.from.tree, old, |_| true).await?;
        for _ in 0..TRIES {
            let before = Stamp::of(&self.git_folder.join("index"));
            self.prepare(&git, &staged, old, &edits).await?;
            self.save(repo)?;
            if self.replace_index(before, || self.files.apply())? {
                super::move_branch(&git, &self.branch, &self.from, &self.to).await?;
                // Refreshing only saves the user's next git from reading the new files.
                let _ = self.refresh(&git).await;
                return Ok(());
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        let lock = self.git_folder.join("index.lock");
        Err(Error::usage(format!("another git is at work there, or has left {}", lock.display())))
    }

    /// Writes the new files beside the checkout. Gives each path that changes, and whether it is there before and after.
    async fn stage(&self, git: &Git, old: &TreeId) -> Result<Vec<(PathBuf, [bool; 2])>> {
        let diff = git.diff_tree(&["-z", "--no-renames", "--name-status"], old, &self.to.tree);
        let diff = diff.paths().await?;
        let listed = git.call(["ls-files", "-z", "-t"]).paths().await?;
        let is_outside_cone = |entry: &PathBuf| {
            let path = Path::new(std::ffi::OsStr::from_bytes(
                entry.as_os_str().as_bytes().strip_prefix(b"S ")?,
            ));
            Stamp::of(&self.files.checkout.join(path)).is_none().then(|| path.to_owned())
        };
        let absent: HashSet<_> = listed.iter().filter_map(is_outside_cone).collect();
        let changes = diff.as_chunks().0.iter().filter(|[_, path]| !absent.contains(path));
        let changes: Vec<_> = changes
            .map(|[status, path]| (path.clone(), ["A", "D"].map(|not| status != not)))
            .collect();
        let new = changes.iter().filter(|(_, [_, has_new])| *has_new);
        let new: Vec<u8> =
            new.flat_map(|(path, _)| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let whole = |args: &[&str]| {
            self.on_index(git, "whole", &[&["-c", "core.sparseCheckout=false"], args].concat())
        };
        whole(&["read-tree", &self.to.tree]).run().await?;
        let prefix = format!("--prefix={}/", self.files.staged().display());
        let write = whole(&["checkout-index", &prefix, "-z", "--stdin"]).input(&new);
        write.env(ATTRIBUTES_FROM, &*self.to.tree).unattended().run().await?;
        Ok(changes)
    }

    /// Makes the new index from the user's, and decides which files change. Git refuses if one has uncommitted edits.
    async fn prepare(
        &mut self,
        git: &Git,
        staged: &[(PathBuf, [bool; 2])],
        old: &TreeId,
        edits: &str,
    ) -> Result<()> {
        let branch = head(&self.branch);
        let checkout = &self.files.checkout;
        for copy in ["old", "next"] {
            copy_index(&self.git_folder.join("index"), &self.index_file(copy))?;
        }
        require_idle(checkout)?;
        if git.call(["symbolic-ref", "-q", "HEAD"]).maybe().await? != Some(branch) {
            return Err(Error::usage(format!(
                "{} has switched to another branch",
                checkout.display()
            )));
        }
        let next = |args: &[&str]| self.on_index(git, "next", args);
        if !edits.is_empty() {
            next(&["update-index", "-z", "--index-info"]).input(edits).run().await?;
        }
        next(&["update-index", "-q", "--refresh"]).succeeds().await?;
        // The user may have staged the same change, and edited on.
        let differ = [
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let differ: HashSet<_> =
            next(&[&differ[..], &[&self.to.tree]].concat()).paths().await?.into_iter().collect();
        if let Err(refusal) = next(&["read-tree", "-m", old, &self.to.tree]).attempt().await? {
            return Err(Error::usage(format!(
                "git will not change {}:\n{refusal}",
                checkout.display()
            )));
        }
        let swap = |(path, [has_old, has_new]): &(PathBuf, [bool; 2])| Swap {
            path: path.into(),
            has_old: *has_old,
            new: Stamp::of(&self.files.staged().join(path)).filter(|_| *has_new),
        };
        self.files.all =
            staged.iter().filter(|(path, _)| differ.contains(path)).map(swap).collect();
        self.index = Stamp::of(&self.index_file("next"));
        Ok(())
    }

    /// In a copy, since a git that is killed leaves its lock behind.
    async fn refresh(&self, git: &Git) -> Result<bool> {
        let index = self.git_folder.join("index");
        let before = Stamp::of(&index);
        copy_index(&index, &self.index_file("next"))?;
        self.on_index(git, "next", &["update-index", "-q", "--refresh"]).succeeds().await?;
        self.replace_index(before, || Ok(()))
    }

    /// Does `first` under the same lock. Does nothing if the index is busy or no longer as it was `before`.
    fn replace_index(&self, before: Option<Stamp>, first: impl Fn() -> Result<()>) -> Result<bool> {
        let index = self.git_folder.join("index");
        let lock = self.git_folder.join("index.lock");
        // The lock file gets its text first, so that after a kill it is known for spar's.
        let mut own = tempfile::NamedTempFile::new_in(self.git_folder.join(&self.id))
            .cannot("lock the index")?;
        own.write_all(self.id.as_bytes()).cannot("lock the index")?;
        if own.persist_noclobber(&lock).is_err() {
            return Ok(false);
        }
        let is_same = Stamp::of(&index) == before;
        if is_same {
            first()?;
            fs::rename(self.index_file("next"), &index).cannot_at("replace", &index)?;
        }
        fs::remove_file(&lock).cannot_at("remove", &lock).map(|()| is_same)
    }

    /// A git that outlived its spar could still move the branch.
    pub async fn stop_its_git(&self, repo: &Repo) {
        repo.for_run(&self.id).launcher().sweep().await;
        let lock = repo.common.join(head(&self.branch) + ".lock");
        if text_of(&lock).trim() == &*self.to.id {
            let _ = (fs::remove_file(lock), fs::remove_file(self.git_folder.join("HEAD.lock")));
        }
    }

    /// Puts the checkout back unless the branch has moved, and removes all that was staged.
    pub async fn end(&self, repo: &Repo) -> Result<()> {
        let lock = self.git_folder.join("index.lock");
        if text_of(&lock) == self.id {
            fs::remove_file(&lock).cannot_at("remove", &lock)?;
        }
        if self.index.is_some() && self.files.checkout.exists() {
            let git = repo.git.at(self.files.checkout.clone());
            // If the user has committed or switched since, the files are theirs.
            if Commit::named(&git, "HEAD").await?.as_ref() == Some(&self.from) {
                self.files.undo()?;
                self.undo_index(&git).await?;
            }
        }
        files::remove_all(vec![repo.landing_record()]).await?;
        files::remove_all(vec![self.git_folder.join(&self.id), self.files.stage.clone()]).await
    }

    async fn undo_index(&self, git: &Git) -> Result<()> {
        let index = self.git_folder.join("index");
        if Stamp::of(&index) == self.index {
            fs::rename(self.index_file("old"), &index).cannot_at("restore", &index)?;
        } else if !self.index_file("next").exists() {
            // Git has written it since. It refuses if the user has staged one of these paths, which then stay.
            git.call(["read-tree", "-i", "-m", &self.to.tree, &self.from.tree]).succeeds().await?;
        }
        Ok(())
    }

    fn index_file(&self, name: &str) -> PathBuf {
        self.git_folder.join(&self.id).join(format!("{name}.index"))
    }

    fn on_index(&self, git: &Git, name: &str, args: &[&str]) -> Call {
        let call = git.call([&["-c", NO_HOOKS, "-c", "submodule.recurse=false"], args].concat());
        call.env("GIT_INDEX_FILE", self.index_file(name))
    }

    fn save(&self, repo: &Repo) -> Result<()> {
        let file = repo.landing_record();
        let json = serde_json::to_vec(self).cannot("note the landing")?;
        let mut new =
            tempfile::NamedTempFile::new_in(repo.state_folder()).cannot_at("write", &file)?;
        new.write_all(&json).and_then(|()| new.as_file().sync_all()).cannot_at("write", &file)?;
        new.persist(&file).cannot_at("write", &file).map(drop)
    }
}
