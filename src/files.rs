//! Files and folders, and the locks that several spar processes share.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use nix::sys::stat::{fstat, stat};
use tokio::time::{Instant, sleep};

use crate::error::{Context, Error, Result};

/// Long enough for a queue of leads that each add a very large worktree.
const LOCK_LIMIT: Duration = Duration::from_secs(600);

/// Creates `folder` and its parents, for this user alone.
pub fn private_folder(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).cannot_at("create", folder)
}

/// Opens or creates a file, for this user alone.
pub fn private_file(path: &Path) -> Result<File> {
    path.parent().map_or(Ok(()), private_folder)?;
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .cannot_at("open", path)
}

/// Writes `value` all at once, so that a kill leaves the old file or the new one.
pub fn replace_with_json(file: &Path, value: &impl serde::Serialize) -> Result<()> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        draft.write_all(&serde_json::to_vec(value)?)?;
        draft.persist(file).map(drop).map_err(|refusal| refusal.error)
    };
    write().cannot_at("write", file)
}

/// The most that is read of a file which spar did not write.
pub const MAX_READ: u64 = 64 << 20;

/// The bytes of a file, up to that limit.
pub fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_READ).read_to_end(&mut bytes).map(|_| bytes)
}

/// Whether this process's stdout or stderr goes to `path`.
pub fn is_own_output(path: &Path) -> bool {
    let Ok(file) = stat(path) else { return false };
    let streams = [fstat(std::io::stdout()), fstat(std::io::stderr())];
    streams.iter().flatten().any(|own| (own.st_dev, own.st_ino) == (file.st_dev, file.st_ino))
}

/// Waits for an exclusive lock, which lasts until the file is dropped or the process dies.
pub async fn lock(path: &Path) -> Result<File> {
    lock_within(path, LOCK_LIMIT).await
}

pub async fn lock_within(path: &Path, limit: Duration) -> Result<File> {
    let file = private_file(path)?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::Error(error)) => return Err(error).cannot_at("lock", path),
            Err(_) if began.elapsed() < limit => {
                sleep(
                    Duration::from_millis(3) + began.elapsed().min(Duration::from_secs(20)) / 100,
                )
                .await;
            }
            Err(_) => {
                return Err(Error::failure(format!("{} stayed locked", path.display()))
                    .hint("another spar process may be suspended; continue it or end it"));
            }
        }
    }
}

/// The file name's extension, in lower case.
pub fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The files directly in `folder`, by name.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| {
        Error::usage(format!("cannot read {}: {error}", folder.display())).caused_by(error)
    })?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    Ok(paths)
}

/// Whether the file system under `file`, which is not executable, would remember it if it were.
pub fn keeps_modes(file: &Path) -> bool {
    [0o755, 0o644].into_iter().all(|mode| {
        fs::set_permissions(file, fs::Permissions::from_mode(mode)).is_ok()
            && file.metadata().is_ok_and(|found| found.mode() & 0o100 == mode & 0o100)
    })
}

/// Removes files, links and whole folders, off the lead's own thread. One that is gone already is fine.
pub async fn remove_all(mut paths: Vec<PathBuf>) -> Result<()> {
    paths.retain(|path| path.symlink_metadata().is_ok());
    if paths.is_empty() {
        return Ok(());
    }
    let remove = |path: &PathBuf| match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            open_folders(path);
            fs::remove_dir_all(path).cannot_at("remove", path)
        }
        Ok(_) => fs::remove_file(path).cannot_at("remove", path),
        Err(_) => Ok(()),
    };
    off_thread(move || paths.iter().try_for_each(remove)).await?
}

/// Moves each path to its new place, in place of whatever is there.
pub async fn move_all(moves: Vec<(PathBuf, PathBuf)>) -> Result<()> {
    remove_all(moves.iter().map(|(_, to)| to.clone()).collect()).await?;
    let rename = |(from, to): &(PathBuf, PathBuf)| {
        to.parent().map_or(Ok(()), private_folder)?;
        // A folder cannot be moved unless it and its parent can be changed.
        let open = || from.parent().map(open_folders);
        let retry = |_| open().map_or(Ok(()), |()| fs::rename(from, to));
        fs::rename(from, to).or_else(retry).cannot_at("move", from)
    };
    off_thread(move || moves.iter().try_for_each(rename)).await?
}

/// The disk space that `folder` takes, with no link followed.
pub async fn size(folder: PathBuf) -> Result<u64> {
    let measure = move || {
        let files = walkdir::WalkDir::new(folder).into_iter().flatten();
        files
            .flat_map(|entry| entry.path().symlink_metadata())
            .map(|file| file.blocks() * 512)
            .sum()
    };
    off_thread(measure).await
}

/// Lets this user change every folder in `folder`, off the lead's own thread.
pub async fn make_writable(folder: PathBuf) -> Result<()> {
    off_thread(move || open_folders(&folder)).await
}

/// Go, for one, makes its folders read-only.
fn open_folders(folder: &Path) {
    let open = |entry: &walkdir::DirEntry| {
        let mode = entry
            .path()
            .symlink_metadata()
            .ok()
            .filter(fs::Metadata::is_dir)
            .map(|found| found.mode());
        mode.is_some_and(|mode| {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode | 0o700)).is_ok()
        })
    };
    walkdir::WalkDir::new(folder).into_iter().filter_entry(open).for_each(drop);
}

/// `path` through its links, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let real = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.join(rest).components().collect())
    };
    path.ancestors().find_map(real).unwrap_or_else(|| path.into())
}

/// What is in `folder`; nothing if that cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// For slow work on files. All of a lead's teams share its one thread.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.cannot("finish work on files")
}
