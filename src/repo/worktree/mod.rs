//! A folder in which an agent or a check runs. It is a clone of its own, and shares nothing that it can change.
//!
//! Whatever runs there can write its `.git`, so the lead does not trust that. The lead's git works on the
//! files as part of the user's repository, with an index that lies beside the folder.

mod attachments;
mod clone;
mod commits;
mod confine;
mod hooks;
mod ignored;
mod index;
mod reset;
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
};
use crate::{
    error::{Context, Result},
    files,
    model::git::{Snapshot, TreeId},
    sandbox::Use,
};

/// A note that the file system keeps the executable bit.
const KEEPS_MODES: &str = "keeps-modes";
const INDEX: &str = "index";

pub struct Worktree {
    repo: Repo,
    git: Git,
    /// The name of the clone's own branch. Without one, its HEAD is detached.
    branch: Option<String>,
    used_for: Use,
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

    /// The root of the user's own checkout.
    pub fn checkout(&self) -> &Path {
        self.repo.root()
    }

    /// The place for one of the lead's files about this worktree, where nothing that runs there sees it.
    pub fn note(&self, name: &str) -> PathBuf {
        self.notes().join(name)
    }

    fn notes(&self) -> PathBuf {
        self.path().with_added_extension("spar")
    }

    /// For a virtual environment, which a linter would read if it were inside. It goes with the worktree.
    pub fn environment_folder(&self) -> PathBuf {
        self.path().with_added_extension("env")
    }

    pub fn exists(&self) -> bool {
        self.note(INDEX).exists() && self.path().symlink_metadata().is_ok_and(|it| it.is_dir())
    }

    /// The lead's git, with the user's settings and objects. A command that reads HEAD would read the user's.
    fn call(&self, args: &[&str]) -> Call {
        let ignores =
            Some(self.note(SET_UP)).filter(|it| it.metadata().is_ok_and(|it| it.len() > 0));
        let ignores = ignores.map(|file| format!("core.excludesFile={}", file.display()));
        // The user's checkout may be on a disk that loses the bit, but a check here sees it.
        let modes = self.note(KEEPS_MODES).exists().then_some("core.fileMode=true");
        let fixed =
            [NO_HOOKS, "submodule.recurse=false", "core.splitIndex=false", "index.sparse=false"];
        let settings = fixed.into_iter().chain(ignores.as_deref()).chain(modes);
        self.git
            .call_with(settings, args)
            .env("GIT_DIR", self.repo.git_folder())
            .env("GIT_WORK_TREE", self.path())
            .env("GIT_INDEX_FILE", self.note(INDEX))
    }

    /// Makes the worktree, with `files`, unless it exists. No process may be using it.
    pub async fn open(&self, files: &Snapshot) -> Result<()> {
        // A git that was killed leaves this behind.
        let _ = fs::remove_file(self.note("index.lock"));
        if self.exists() {
            return Ok(());
        }
        let path = self.path();
        // With notes and no index, it is a checkout that was cut short.
        if path.symlink_metadata().is_ok() && !self.notes().exists() {
            let time = jiff::Timestamp::now().as_millisecond();
            let aside = path.with_extension(format!("broken-{time}"));
            fs::rename(path, aside).cannot_at("move aside", path)?;
        }
        self.remove().await?;
        self.make_notes()?;
        files::private_folder(path)?;
        self.write_files(&files.tree).await?;
        self.make_clone(files).await?;
        self.run_checkout_hook(&files.head).await
    }

    fn make_notes(&self) -> Result<()> {
        let marker = self.note(KEEPS_MODES);
        files::private_file(&marker)?;
        if !files::keeps_modes(&marker) {
            fs::remove_file(&marker).cannot_at("remove", &marker)?;
        }
        Ok(())
    }

    /// Takes over the linked worktree that is here, whose git folder is `linked`. Its files stay as they are.
    pub async fn unlink(&self, linked: &Path) -> Result<()> {
        self.make_notes()?;
        let _ = fs::copy(linked.join("spar-set-up"), self.note(SET_UP));
        let name = linked.file_name().unwrap_or_default().display();
        let head = self.repo.commit(&format!("worktrees/{name}/HEAD")).await?;
        // Without both, it was still being made.
        let Some(head) = head.filter(|_| linked.join(INDEX).exists()) else { return Ok(()) };
        let tree = self
            .call(&["write-tree"])
            .env("GIT_DIR", linked)
            .env("GIT_INDEX_FILE", linked.join(INDEX))
            .attempt()
            .await?;
        let tree = tree.map_or_else(|_| head.tree.clone(), |id| TreeId::new(id.trim()));
        self.call(&["read-tree", "--reset", &tree]).run().await?;
        self.make_clone(&Snapshot { head, tree }).await?;
        // Its HEAD may be a commit that only it had.
        files::remove_all(vec![self.note(clone::GIVEN)]).await
    }

    pub async fn remove(&self) -> Result<()> {
        // The index first, so that a kill leaves nothing that seems to exist.
        let home = self.path().with_added_extension("home");
        let all =
            [self.note(INDEX), self.path().into(), self.environment_folder(), home, self.notes()];
        files::remove_all(all.into()).await
    }
}
