//! The folder in a worktree for the texts that agents read and write.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::Worktree;
use crate::{
    error::{Context, Result},
    inputs::text,
    model::work::ATTACHMENTS,
    untrusted,
};

/// Gemini CLI refuses to read an ignored file. It drops a line's leading space and git does not, so
/// the second line lets it read these while git still ignores them.
const IGNORE_ALL: &str = "*\n !*\n";

impl Worktree {
    /// The text of a file in [`ATTACHMENTS`]. A link is no file: it could point at anything.
    pub fn attachment(&self, name: &str) -> Result<Option<String>> {
        let path = self.path().join(ATTACHMENTS).join(name);
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        (is_file && untrusted::is_inside(self.path(), &path))
            .then(|| text::read_file("the file", &path))
            .transpose()
    }

    /// Writes a file in [`ATTACHMENTS`], or removes it.
    pub fn attach(&self, name: &str, text: Option<&str>) -> Result<()> {
        replace(&self.attachments_folder()?.join(name), text.map(str::as_bytes))
    }

    pub fn attach_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        replace(&self.attachments_folder()?.join(name), Some(bytes))
    }

    pub fn attachments_folder(&self) -> Result<PathBuf> {
        let folder = self.path().join(ATTACHMENTS);
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            replace(&folder, None)?;
            fs::create_dir(&folder).cannot_at("create", &folder)?;
        }
        replace(&folder.join(".gitignore"), Some(IGNORE_ALL.as_bytes()))?;
        Ok(folder)
    }
}

/// Never writes through a link that an agent left at `path`.
fn replace(path: &Path, text: Option<&[u8]>) -> Result<()> {
    match (path.symlink_metadata(), text) {
        (Ok(found), Some(text))
            if found.is_file()
                && found.len() == text.len() as u64
                && fs::read(path).is_ok_and(|old| old == text) =>
        {
            return Ok(());
        }
        (Ok(found), _) if found.is_dir() => fs::remove_dir_all(path).cannot_at("remove", path)?,
        (Ok(_), _) => fs::remove_file(path).cannot_at("remove", path)?,
        (Err(_), _) => {}
    }
    text.map_or(Ok(()), |text| fs::write(path, text).cannot_at("write", path))
}
