//! Making a worktree show other files, as a fresh clone would.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{INDEX, KEEPS_MODES, Worktree, index::Entries};
use crate::{
    error::{Context, Result},
    files,
    model::{
        git::{Snapshot, TreeId},
        work::ATTACHMENTS,
    },
    repo::{settings::text_of, tree::SUBMODULE},
    untrusted,
};

/// A note of the tree that spar last wrote there.
const WRITTEN: &str = "written";

impl Worktree {
    /// Makes the worktree show `files`. All else goes, except ignored files.
    pub async fn reset(&self, files: &Snapshot) -> Result<()> {
        self.reset_tracked(files).await?;
        self.overwrite(&["clean", "--quiet", "-ffd"]).await?;
        let unlisted = self.unlisted().await?;
        files::remove_all(unlisted.iter().map(|path| self.path().join(path)).collect()).await
    }

    /// Makes the worktree show `files`. Every file that git does not track stays.
    pub async fn reset_tracked(&self, files: &Snapshot) -> Result<()> {
        self.open(files).await?;
        if self.note(KEEPS_MODES).exists() {
            let root = self.path().to_owned();
            let notes = self.notes();
            let tracked = self.entries().await?;
            files::off_thread(move || restore_modes(&root, &notes, &tracked)).await??;
        }
        self.write_files(&files.tree).await?;
        self.make_clone(files).await
    }

    /// Gives each tracked file the time of last change that it has in `other`.
    pub async fn copy_times_from(&self, other: &Self) -> Result<()> {
        let root = self.path().to_owned();
        let other = other.path().to_owned();
        let tracked = self.entries().await?;
        files::off_thread(move || {
            for path in tracked.keys() {
                let time = other.join(path).symlink_metadata().and_then(|found| found.modified());
                // This fails for a link or a submodule, whose time no build reads.
                let _ = time.and_then(|time| untrusted::open(&root, path)?.set_modified(time));
            }
        })
        .await
    }

    /// Removes all that git does not track, ignored or not.
    pub async fn remove_untracked(&self) -> Result<()> {
        let untracked = self.untracked().await?.into_iter().map(|path| self.path().join(path));
        let untracked = untracked.map(|path| path.components().collect());
        files::remove_all(untracked.chain([self.environment_folder()]).collect()).await
    }

    pub(super) async fn write_files(&self, tree: &TreeId) -> Result<()> {
        let read = ["read-tree", "--reset", "-u", tree];
        self.overwrite(&read).await?;
        // Git writes no file again for its attributes' sake, unless it has forgotten it.
        if self.has_other_attributes(tree).await {
            let empty = self.call(&["read-tree", "--empty"]);
            empty.run().await?;
            self.overwrite(&read).await?;
        }
        // spar needs that file for its own use, and the project's copy must not change.
        let own = format!("{ATTACHMENTS}/.gitignore");
        if self.repo.entry(tree, &own).await?.is_some() {
            self.call(&["update-index", "--skip-worktree", &own]).succeeds().await?;
        }
        fs::write(self.note(WRITTEN), &**tree).cannot_at("write", &self.note(INDEX))
    }

    /// Whether `tree` is the one that spar last wrote here.
    pub fn was_given(&self, tree: &TreeId) -> bool {
        text_of(&self.note(WRITTEN)) == **tree
    }

    async fn has_other_attributes(&self, tree: &TreeId) -> bool {
        let written = text_of(&self.note(WRITTEN));
        let is_attributes = |path: &str| path.rsplit('/').next() == Some(".gitattributes");
        // If git has collected the old tree, nothing is known.
        !written.is_empty()
            && (self.repo.differences(&written, tree).await.ok())
                .is_none_or(|changes| changes.iter().any(|(path, _)| is_attributes(path)))
    }

    /// Runs a command that replaces or removes files, which a read-only folder would make it refuse.
    async fn overwrite(&self, args: &[&str]) -> Result<()> {
        if self.call(args).succeeds().await? {
            return Ok(());
        }
        files::make_writable(self.path().into()).await?;
        self.call(args).run().await
    }

    /// What git never lists in a tracked folder: a `.git`, a socket, a pipe or a device.
    pub(super) async fn unlisted(&self) -> Result<Vec<PathBuf>> {
        let root = self.path().to_owned();
        let tracked = self.entries().await?;
        files::off_thread(move || {
            let is_unlisted = |path: &PathBuf| {
                let is_plain = |it: fs::Metadata| it.is_file() || it.is_dir() || it.is_symlink();
                (path.ends_with(".git") && *path != root.join(".git"))
                    || !path.symlink_metadata().is_ok_and(is_plain)
            };
            let all = real_folders(&root, &tracked).into_iter().flat_map(|it| files::entries(&it));
            let found = all.filter(is_unlisted);
            found.filter_map(|path| path.strip_prefix(&root).ok().map(Into::into)).collect()
        })
        .await
    }
}

/// `root`, and each folder in it that holds a tracked file and is reached through no link. Parents come first.
fn real_folders(root: &Path, tracked: &Entries) -> BTreeSet<PathBuf> {
    let named: BTreeSet<_> = tracked.keys().flat_map(|path| path.ancestors().skip(1)).collect();
    let mut real = BTreeSet::from([root.to_owned()]);
    for folder in named.into_iter().filter(|it| !it.as_os_str().is_empty()).map(|it| root.join(it))
    {
        if folder.parent().is_some_and(|above| real.contains(above))
            && folder.symlink_metadata().is_ok_and(|found| found.is_dir())
        {
            real.insert(folder);
        }
    }
    real
}

/// Git sees only the executable bit. A file with any other mode is removed, for git to write again.
fn restore_modes(root: &Path, notes: &Path, tracked: &Entries) -> Result<()> {
    let mode = |path: &Path| path.symlink_metadata().map(|it| it.permissions().mode() & 0o777);
    // A new folder shows the umask.
    let sample = notes.join("umask");
    let _ = fs::remove_dir(&sample);
    let fresh =
        fs::create_dir(&sample).and_then(|()| mode(&sample)).cannot_at("create", &sample)?;
    let folders = real_folders(root, tracked);
    for folder in &folders {
        let wanted = if folder == root { 0o700 } else { fresh };
        if mode(folder).is_ok_and(|found| found != wanted) {
            let _ = fs::set_permissions(folder, fs::Permissions::from_mode(wanted));
        }
    }
    for (path, entry) in tracked.iter().filter(|(_, entry)| !entry.starts_with(SUBMODULE)) {
        let file = root.join(path);
        let wanted = if entry.starts_with("100755") { fresh } else { fresh & 0o666 };
        if file.parent().is_some_and(|folder| folders.contains(folder))
            && !file.is_symlink()
            && mode(&file).is_ok_and(|found| found != wanted)
        {
            let _ = fs::remove_file(file);
        }
    }
    Ok(())
}
