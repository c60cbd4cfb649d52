//! Reading and writing in a folder where a check or an agent may have left anything: a link, a pipe, or a huge file.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::fcntl::OFlag;

use crate::files::{MAX_READ, resolved};

/// Whether `path` stays in `root`, wherever its links lead.
pub fn is_inside(root: &Path, path: &Path) -> bool {
    resolved(path).starts_with(resolved(root))
}

/// A plain file in `root`.
pub fn open(root: &Path, path: impl AsRef<Path>) -> io::Result<File> {
    let path = root.join(path);
    let refusal = || io::Error::other("it is not a plain file in the worktree");
    if !is_inside(root, &path) {
        return Err(refusal());
    }
    // Opening a pipe would wait for a writer.
    let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(&path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(refusal()) }
}

/// All of such a file, unless it has more than [`MAX_READ`] bytes.
pub fn read(root: &Path, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let file = open(root, path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_READ {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.take(MAX_READ).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn read_text(root: &Path, path: impl AsRef<Path>) -> Option<String> {
    String::from_utf8(read(root, path).ok()?).ok()
}

/// The first thing on the way from `root` to `path` that is no folder in `root`: a file, or a link that leaves.
pub fn obstacle(root: &Path, path: &Path) -> Option<PathBuf> {
    let folders: Vec<_> = path.ancestors().skip(1).take_while(|folder| *folder != root).collect();
    let is_obstacle = |folder: &&Path| {
        folder.symlink_metadata().is_ok() && !(folder.is_dir() && is_inside(root, folder))
    };
    folders.into_iter().rev().find(is_obstacle).map(Into::into)
}

/// A new file, in place of whatever is at `path`. Its folder must be known to be the real one.
pub fn create(path: &Path) -> io::Result<File> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path)?,
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    File::create_new(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_a_plain_and_small_file_inside_is_read() {
        let top = tempfile::tempdir().unwrap();
        let root = &top.path().join("root");
        fs::create_dir_all(root.join("real")).unwrap();
        fs::write(top.path().join("key"), "outside").unwrap();
        fs::write(root.join("real/a"), "a").unwrap();
        File::create(root.join("huge")).unwrap().set_len(3 << 30).unwrap();
        nix::unistd::mkfifo(&root.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        for (name, target) in [("in", "real"), ("out", ".."), ("key", "../key"), ("lost", "../new")]
        {
            symlink(target, root.join(name)).unwrap();
        }
        for (path, text) in [("real/a", Some("a")), ("in/a", Some("a"))] {
            assert_eq!(read_text(root, path).as_deref(), text);
        }
        for path in ["huge", "pipe", "key", "out/key", "../key", "real"] {
            assert_eq!(read_text(root, path), None, "{path}");
        }
        for (path, expected) in [
            ("in/new/a", None),
            ("out/root/real/a", Some("out")),
            ("lost/a", Some("lost")),
            ("huge/a", Some("huge")),
        ] {
            assert_eq!(obstacle(root, &root.join(path)), expected.map(|name| root.join(name)));
        }
    }
}
