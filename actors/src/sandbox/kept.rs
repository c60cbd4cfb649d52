//! Undoing a change that no tool can refuse.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use uuid::Uuid;

/// It puts its path back as it was when it is dropped.
pub struct Kept {
    path: PathBuf,
    was: Found,
}

enum Found {
    Nothing,
    Link(PathBuf),
    File(Vec<u8>),
}

impl Kept {
    /// `None` for a folder, or for what cannot be read.
    pub fn as_it_is(path: &Path) -> Option<Self> {
        let was = match path.symlink_metadata() {
            Err(_) => Found::Nothing,
            Ok(found) if found.is_file() => Found::File(fs::read(path).ok()?),
            Ok(_) => Found::Link(path.read_link().ok()?),
        };
        Some(Self { path: path.into(), was })
    }

    fn is_unchanged(&self) -> bool {
        match (&self.was, self.path.symlink_metadata()) {
            (was, Err(_)) => matches!(was, Found::Nothing),
            (Found::Nothing, Ok(_)) => false,
            (Found::Link(target), Ok(_)) => self.path.read_link().is_ok_and(|now| now == *target),
            (Found::File(bytes), Ok(now)) => {
                now.is_file()
                    && now.len() == bytes.len() as u64
                    && fs::read(&self.path).is_ok_and(|now| now == *bytes)
            }
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // A folder above it may have become a link to anywhere.
        let is_direct = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
        if self.is_unchanged() || !self.path.parent().is_some_and(is_direct) {
            return;
        }
        let aside = self.path.with_added_extension(format!("spar-{}", Uuid::new_v4().simple()));
        let _ = match &self.was {
            // The file may be the user's after all, so it is not deleted.
            Found::Nothing => fs::rename(&self.path, aside),
            Found::Link(target) => {
                let _ = fs::rename(&self.path, aside);
                symlink(target, &self.path)
            }
            Found::File(bytes) => {
                let _ = fs::remove_dir_all(&self.path);
                fs::write(&aside, bytes).and_then(|()| fs::rename(aside, &self.path))
            }
        };
    }
}
