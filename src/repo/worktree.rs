//! One of a run's worktrees. It remembers nothing: each call looks at what is really there.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Commit, Repo, Snapshot,
    git::{Call, Git},
    head,
};
use crate::{
    error::{Context, Error, Result},
    files,
    inputs::text,
};

/// The folder for the brief, the spec, the plan and reports. It ignores itself.
pub const PAPERS: &str = ".spar";
/// In the worktree's git folder: says that setup has run, and lists what it left for git to ignore.
const SET_UP: &str = "spar-set-up";

/// Beside it: the ignored paths that setup and the checks made, as opposed to an agent.
const OWN_IGNORED: &str = "spar-ignored";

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
        self.repo.git.call(add).run().await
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

    /// Brings over one of the user's ignored files.
    pub fn copy_in(&self, path: &Path) -> Result<()> {
        let (from, to) = (self.repo.root().join(path), self.path().join(path));
        to.parent().map_or(Ok(()), files::private_folder)?;
        replace(&to, None)?;
        fs::copy(&from, &to).cannot_at("copy", &from).map(drop)
    }

    /// Lets go of the branch, so that the user can switch to it.
    pub async fn release(&self, at: &Commit) -> Result<()> {
        self.call(&["update-ref", "--no-deref", "HEAD", &at.id]).run().await
    }

    async fn ignored(&self) -> Result<Vec<String>> {
        let all = self
            .call(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
            .list()
            .await?;
        Ok(all.into_iter().filter(|path| !Path::new(path).starts_with(PAPERS)).collect())
    }

    /// Records that the ignored files that are there now come from the project's own commands.
    pub async fn own_ignored(&self) -> Result<()> {
        let folder = self
            .git_folder()
            .ok_or_else(|| Error::failure("a command deleted the worktree's .git"))?;
        fs::write(folder.join(OWN_IGNORED), self.ignored().await?.join("\0"))
            .cannot_at("write in", &folder)
    }

    /// Moves out the ignored files that an agent made, and lists them. They are on no branch, so a
    /// check must not pass because of them.
    pub async fn evict_ignored(&self) -> Result<Vec<String>> {
        let own = self
            .git_folder()
            .and_then(|folder| fs::read_to_string(folder.join(OWN_IGNORED)).ok())
            .unwrap_or_default();
        let is_own = |path: &String| {
            own.split_terminator('\0')
                .any(|own| Path::new(path).starts_with(own) || Path::new(own).starts_with(path))
        };
        let mut foreign = self.ignored().await?;
        foreign.retain(|path| !is_own(path));
        foreign.iter().try_for_each(|path| self.set_aside(path))?;
        Ok(foreign)
    }

    /// Moves `path` to a folder beside the worktree. Nothing is deleted.
    fn set_aside(&self, path: &str) -> Result<()> {
        let from = self.path().join(path.trim_end_matches('/'));
        let to = self
            .path()
            .with_file_name("aside")
            .join(jiff::Timestamp::now().as_nanosecond().to_string())
            .join(path.trim_end_matches('/'));
        if from.symlink_metadata().is_err() {
            return Ok(());
        }
        to.parent().map_or(Ok(()), files::private_folder)?;
        fs::rename(&from, to).cannot_at("move aside", &from)
    }

    pub fn is_set_up(&self) -> bool {
        self.git_folder().is_some_and(|folder| folder.join(SET_UP).exists())
    }

    /// Records that setup has run. The files that it made stay, and are never committed.
    pub async fn mark_set_up(&self) -> Result<()> {
        let escape = |path: &String| {
            crate::inputs::regex!(r"[\\*?\[ ]").replace_all(path, r"\$0").into_owned()
        };
        let mut ignores: String = self
            .status()
            .await?
            .untracked
            .iter()
            .map(|path| format!("/{}\n", escape(path)))
            .collect();
        if !ignores.is_empty() {
            // This file takes the place of the user's own, so it must repeat it.
            let configured =
                self.git.call(["config", "--path", "core.excludesFile"]).maybe().await?;
            let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
            let config = config.or_else(|| Some(std::env::home_dir()?.join(".config")));
            let own =
                configured.map(PathBuf::from).or(config.map(|folder| folder.join("git/ignore")));
            ignores += &own.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        }
        let folder =
            self.git_folder().ok_or_else(|| Error::failure("setup deleted the worktree's .git"))?;
        fs::write(folder.join(SET_UP), ignores).cannot_at("write in", &folder)
    }

    /// The text of a file in [`PAPERS`]. A link is no file: it could point at anything.
    pub fn paper(&self, name: &str) -> Result<Option<String>> {
        let path = self.path().join(PAPERS).join(name);
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        is_file.then(|| text::read_file("the file", &path)).transpose()
    }

    /// Writes a file in [`PAPERS`], or removes it.
    pub fn put_paper(&self, name: &str, text: Option<&str>) -> Result<()> {
        replace(&self.papers_folder()?.join(name), text)
    }

    fn papers_folder(&self) -> Result<PathBuf> {
        let folder = self.path().join(PAPERS);
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            replace(&folder, None)?;
            fs::create_dir(&folder).cannot_at("create", &folder)?;
        }
        replace(&folder.join(".gitignore"), Some("*\n"))?;
        Ok(folder)
    }
}

/// Never writes through a link that an agent left at `path`.
fn replace(path: &Path, text: Option<&str>) -> Result<()> {
    match (path.symlink_metadata(), text) {
        (Ok(found), Some(text))
            if found.is_file()
                && found.len() == text.len() as u64
                && fs::read(path).is_ok_and(|old| old == text.as_bytes()) =>
        {
            return Ok(());
        }
        (Ok(found), _) if found.is_dir() => fs::remove_dir_all(path).cannot_at("remove", path)?,
        (Ok(_), _) => fs::remove_file(path).cannot_at("remove", path)?,
        (Err(_), _) => {}
    }
    text.map_or(Ok(()), |text| fs::write(path, text).cannot_at("write", path))
}
