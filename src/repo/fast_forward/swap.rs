//! Putting staged files in the place of a checkout's by renaming, and back. Neither needs a filter or disk space.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

/// Tells a file from any other, and from itself after an edit. A rename leaves it the same.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok()?;
        Some(Self(file.ino(), file.size(), file.mtime(), file.mtime_nsec()))
    }
}

/// One path of the checkout that is to change.
#[derive(Serialize, Deserialize)]
pub struct Swap {
    pub path: OsString,
    /// Whether what is there is git's, and unchanged.
    pub has_old: bool,
    /// The staged file's stamp. `None` if the path is to be deleted.
    pub new: Option<Stamp>,
}

#[derive(Serialize, Deserialize)]
pub struct Swaps {
    pub checkout: PathBuf,
    /// On the same file system.
    pub stage: PathBuf,
    pub all: Vec<Swap>,
}

impl Swaps {
    /// The folder of the new files.
    pub fn staged(&self) -> PathBuf {
        self.stage.join("new")
    }

    fn backup(&self, number: usize) -> PathBuf {
        self.stage.join(format!("old-{number}"))
    }

    pub fn apply(&self) -> Result<()> {
        for (number, swap) in self.all.iter().enumerate().filter(|(_, swap)| swap.has_old) {
            let path = self.checkout.join(&swap.path);
            if self.obstacle(&path).is_none()
                && path.symlink_metadata().is_ok_and(|old| !old.is_dir())
            {
                fs::rename(&path, self.backup(number)).cannot_at("replace", &path)?;
            }
        }
        for swap in self.all.iter().filter(|swap| swap.new.is_none()) {
            self.prune(&self.checkout.join(&swap.path));
        }
        for swap in self.all.iter().filter(|swap| swap.new.is_some()) {
            let new = self.staged().join(&swap.path);
            let path = self.checkout.join(&swap.path);
            // A submodule's folder stays as it is.
            if new.is_dir() && !new.is_symlink() && path.is_dir() {
                continue;
            }
            let is_taken = || Stamp::of(&path).is_some() && fs::remove_dir(&path).is_err();
            if let Some(own) = self.obstacle(&path).or_else(|| is_taken().then_some(&path)) {
                return Err(Error::usage(format!("your own {} is in the way", own.display())));
            }
            move_in(&new, &path).cannot_at("write", &path)?;
        }
        Ok(())
    }

    /// From any point of [`apply`](Self::apply), or of this. A file that has since been edited stays.
    pub fn undo(&self) -> Result<()> {
        for swap in self.all.iter().filter(|swap| swap.new.is_some()) {
            let path = self.checkout.join(&swap.path);
            if Stamp::of(&path) == swap.new {
                let removed = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
                removed.cannot_at("remove", &path)?;
            }
            if !swap.has_old {
                self.prune(path.parent().unwrap_or(&path));
            }
        }
        for (number, swap) in self.all.iter().enumerate() {
            let old = self.backup(number);
            let path = self.checkout.join(&swap.path);
            if Stamp::of(&old).is_some()
                && Stamp::of(&path).is_none()
                && self.obstacle(&path).is_none()
            {
                move_in(&old, &path).cannot_at("restore", &path)?;
            }
        }
        Ok(())
    }

    /// A file or a link in the place of one of the folders of `path`.
    fn obstacle<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.checkout);
        folders.find(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir()))
    }

    /// Removes `path` and the folders above it, as far as they are empty folders. As in git, the current one stays.
    fn prune(&self, path: &Path) {
        let current = std::env::current_dir().unwrap_or_default();
        let is_free = |folder: &&Path| *folder != self.checkout && *folder != current;
        for folder in
            path.ancestors().take_while(is_free).filter(|one| self.obstacle(one).is_none())
        {
            let _ = fs::remove_dir(folder);
        }
    }
}

fn move_in(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(from, to)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: [&str; 4] = ["edited", "gone/file", "to-folder", "to-file/a"];
    const NEW: [&str; 4] = ["edited", "to-folder/b", "to-file", "z/added"];

    fn write(folder: &Path, paths: &[&str], text: &str) {
        for path in paths.iter().map(|path| folder.join(path)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }

    /// Each file with its text, and each folder.
    fn listing(folder: &Path) -> Vec<String> {
        let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
        let line = |path: &Path| {
            let name = path.strip_prefix(folder).unwrap().display();
            format!("{name} {}", fs::read_to_string(path).unwrap_or_default())
        };
        entries.map(|entry| line(entry.path())).collect()
    }

    fn swaps(top: &Path) -> Swaps {
        let mut swaps = Swaps { checkout: top.join("repo"), stage: top.into(), all: Vec::new() };
        write(&swaps.checkout, &OLD, "old");
        write(&swaps.staged(), &NEW, "new");
        for path in OLD.iter().chain(&NEW[1..]) {
            let new = Stamp::of(&swaps.staged().join(path)).filter(|_| NEW.contains(path));
            swaps.all.push(Swap { path: path.into(), has_old: OLD.contains(path), new });
        }
        swaps
    }

    #[test]
    fn files_and_folders_change_places_and_back() {
        let top = tempfile::tempdir().unwrap();
        let swaps = swaps(top.path());
        let old = listing(&swaps.checkout);
        let new = listing(&swaps.staged());
        swaps.apply().unwrap();
        assert_eq!(listing(&swaps.checkout), new);
        for _ in 0..2 {
            swaps.undo().unwrap();
            assert_eq!(listing(&swaps.checkout), old);
        }
    }

    #[test]
    fn whatever_is_in_the_way_stays() {
        for own in ["z", "z/added", "z/added/deep", "to-file/own"] {
            let top = tempfile::tempdir().unwrap();
            let swaps = swaps(top.path());
            write(&swaps.checkout, &[own], "own");
            let before = listing(&swaps.checkout);
            assert!(swaps.apply().unwrap_err().message.contains("in the way"), "{own}");
            swaps.undo().unwrap();
            assert_eq!(listing(&swaps.checkout), before, "{own}");
        }
    }

    #[test]
    fn an_edit_since_the_swap_is_not_undone() {
        let top = tempfile::tempdir().unwrap();
        let swaps = swaps(top.path());
        swaps.apply().unwrap();
        write(&swaps.checkout, &["edited"], "the user's");
        swaps.undo().unwrap();
        assert_eq!(fs::read_to_string(swaps.checkout.join("edited")).unwrap(), "the user's");
    }
}
