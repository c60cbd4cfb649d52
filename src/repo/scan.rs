//! Telling without git that no file in a folder has changed. It goes by the same facts as git's index.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    hash::{BuildHasher, Hash},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use jiff::{SignedDuration, Timestamp};
use nix::{
    dir::Dir,
    fcntl::{AtFlags, OFlag, open},
    sys::stat::{FileStat, Mode, SFlag, fstatat, lstat},
};
use serde::{Deserialize, Serialize};

/// How long a file system's clock may stand still: a tick of the kernel's, or FAT's two seconds.
const FINE_TICK: SignedDuration = SignedDuration::from_millis(20);
const COARSE_TICK: SignedDuration = SignedDuration::from_secs(3);
/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 16;

/// Some files, as they were at one moment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stamp {
    count: usize,
    sum: u64,
    /// The content of those that could be written again with no change to their times.
    recent: Vec<(PathBuf, u64)>,
}

/// All of a folder but the `skipped` paths.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scan {
    skipped: Arc<BTreeSet<PathBuf>>,
    stamp: Stamp,
}

impl Stamp {
    /// Of those of `files` that exist.
    pub fn of(files: &[PathBuf]) -> Self {
        let (mut stamp, now) = (Self::default(), Some(Timestamp::now()));
        for file in files {
            let (folder, name) =
                (file.parent().unwrap_or(file), file.file_name().unwrap_or_default());
            lstat(file).iter().for_each(|found| stamp.add(folder, name, found, now));
        }
        stamp
    }

    /// Whether nothing has changed between this and a `later` one of the same files.
    pub fn matches(&self, later: &Self) -> bool {
        (self.count, self.sum) == (later.count, later.sum)
            && self.recent.iter().all(|(path, known)| content(path) == *known)
    }

    /// Without `now`, no content is read.
    fn add(&mut self, folder: &Path, name: &OsStr, file: &FileStat, now: Option<Timestamp>) {
        let times = [file.st_mtime, file.st_mtime_nsec, file.st_ctime, file.st_ctime_nsec];
        // A folder's times change with the skipped entries too.
        let facts = (!is(file, SFlag::S_IFDIR)).then_some((times, file.st_size, file.st_ino));
        self.count += 1;
        self.sum = self.sum.wrapping_add(hash((folder.as_os_str(), name, file.st_mode, facts)));
        let tick = if file.st_ctime_nsec == 0 { COARSE_TICK } else { FINE_TICK };
        let changed = || SignedDuration::new(file.st_ctime, file.st_ctime_nsec as i32);
        if is(file, SFlag::S_IFREG) && now.is_some_and(|now| now.as_duration() - tick < changed()) {
            let path = folder.join(name);
            self.recent.push((path.clone(), content(&path)));
        }
    }

    fn merge(&mut self, other: Self) {
        (self.count, self.sum) = (self.count + other.count, self.sum.wrapping_add(other.sum));
        self.recent.extend(other.recent);
    }
}

impl Scan {
    /// `None` if a part of `root` cannot be read. The `skipped` paths start from it.
    pub async fn take(root: &Path, skipped: impl Iterator<Item = PathBuf>) -> Option<Self> {
        let skipped = Arc::new(skipped.map(|path| root.join(path)).collect());
        let stamp = walk(root, &skipped, Some(Timestamp::now()), usize::MAX).await?;
        Some(Self { skipped, stamp })
    }

    /// Follows `change`, which is to touch only `paths`. If it touches more, the scan no longer holds.
    pub async fn follow<T>(
        &mut self,
        root: &Path,
        paths: &[String],
        change: impl Future<Output = T>,
    ) -> T {
        let all = paths
            .iter()
            .flat_map(|path| Path::new(path).ancestors())
            .filter(|path| *path != Path::new(""));
        let all = Vec::from_iter(all.map(|path| root.join(path)).collect::<BTreeSet<_>>());
        let (before, changed, after) = (Stamp::of(&all), change.await, Stamp::of(&all));
        let stamp = &mut self.stamp;
        (stamp.count, stamp.sum) =
            (stamp.count.saturating_sub(before.count), stamp.sum.wrapping_sub(before.sum));
        stamp.recent.retain(|(path, _)| all.binary_search(path).is_err());
        stamp.merge(after);
        changed
    }

    pub async fn holds(&self, root: &Path) -> bool {
        let later = walk(root, &self.skipped, None, self.stamp.count).await;
        later.is_some_and(|later| self.stamp.matches(&later))
    }
}

/// Gives up past `limit` entries. It runs off the lead's own thread, one depth at a time.
async fn walk(
    root: &Path,
    skipped: &Arc<BTreeSet<PathBuf>>,
    now: Option<Timestamp>,
    limit: usize,
) -> Option<Stamp> {
    tracing::trace!("scanning {}", root.display());
    let (mut folders, skipped) = (vec![root.to_owned()], skipped.clone());
    let walk = move || {
        let mut stamp = Stamp::default();
        while !folders.is_empty() && stamp.count <= limit {
            let threads = match folders.len() / FOLDERS_PER_THREAD {
                0 | 1 => 1,
                most => most.min(thread::available_parallelism().map_or(1, usize::from)),
            };
            let depth = std::mem::take(&mut folders);
            let mut parts = depth.chunks(depth.len().div_ceil(threads));
            let own = parts.next()?;
            let scan = |part| read(part, &skipped, now).ok();
            let results: Option<Vec<_>> = thread::scope(|scope| {
                let others: Vec<_> = parts.map(|part| scope.spawn(move || scan(part))).collect();
                let own = scan(own);
                others.into_iter().map(|other| other.join().ok()?).chain([own]).collect()
            });
            for (part, inner) in results? {
                stamp.merge(part);
                folders.extend(inner);
            }
        }
        Some(stamp)
    };
    tokio::task::spawn_blocking(walk).await.ok()?
}

/// What is directly in `folders`, and the folders among that.
fn read(
    folders: &[PathBuf],
    skipped: &BTreeSet<PathBuf>,
    now: Option<Timestamp>,
) -> io::Result<(Stamp, Vec<PathBuf>)> {
    let (mut stamp, mut inner) = (Stamp::default(), Vec::new());
    for folder in folders {
        let below = skipped.range(folder.clone()..).take_while(|path| path.starts_with(folder));
        let here = below.filter(|path| path.parent() == Some(folder));
        let names: BTreeSet<_> = here.filter_map(|path| path.file_name()).collect();
        // `fs::read_dir` allocates for each entry, and with musl the threads then wait for each other.
        let at = open(folder, OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?;
        for entry in Dir::from_fd(at.try_clone()?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." && !names.contains(name) {
                let file = fstatat(&at, entry.file_name(), AtFlags::AT_SYMLINK_NOFOLLOW)?;
                stamp.add(folder, name, &file, now);
                inner.extend(is(&file, SFlag::S_IFDIR).then(|| folder.join(name)));
            }
        }
    }
    Ok((stamp, inner))
}

fn is(file: &FileStat, kind: SFlag) -> bool {
    file.st_mode & SFlag::S_IFMT.bits() == kind.bits()
}

fn content(path: &Path) -> u64 {
    hash(crate::files::read_start(path).ok())
}

fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[tokio::test]
    async fn any_change_shows_unless_its_path_is_skipped() {
        type Change = fn(&Path) -> io::Result<()>;
        let changes: [(bool, Change); 9] = [
            (true, |_| Ok(())),
            (true, |root| fs::write(root.join("deps/new"), "")),
            (true, |root| fs::write(root.join("7/log"), "")),
            // At once, and to the same size.
            (false, |root| fs::write(root.join("39/file"), "b")),
            (false, |root| fs::write(root.join("8/log"), "")),
            (false, |root| fs::create_dir(root.join("0/empty"))),
            (false, |root| fs::remove_file(root.join("20/file"))),
            (false, |root| fs::rename(root.join("1"), root.join("one"))),
            (false, |root| {
                fs::set_permissions(root.join("2/file"), fs::Permissions::from_mode(0o755))
            }),
        ];
        for (at, (holds, change)) in changes.into_iter().enumerate() {
            let root = tempfile::tempdir().unwrap();
            let root = root.path();
            for folder in (0..40).map(|number| number.to_string()).chain(["deps".into()]) {
                fs::create_dir(root.join(&folder)).unwrap();
                fs::write(root.join(folder).join("file"), "a").unwrap();
            }
            let scan =
                Scan::take(root, ["deps/", "7/log"].map(Into::into).into_iter()).await.unwrap();
            change(root).unwrap();
            assert_eq!(scan.holds(root).await, holds, "change {at}");
        }
    }

    #[tokio::test]
    async fn a_change_is_followed_only_in_the_paths_that_it_names() {
        for (named, holds) in [(&["a/new", "old"][..], true), (&["a/new"], false)] {
            let root = tempfile::tempdir().unwrap();
            let (root, named) =
                (root.path(), Vec::from_iter(named.iter().map(|path| path.to_string())));
            fs::write(root.join("old"), "").unwrap();
            let mut scan = Scan::take(root, [].into_iter()).await.unwrap();
            let change = async {
                fs::create_dir(root.join("a")).and(fs::rename(root.join("old"), root.join("a/new")))
            };
            scan.follow(root, &named, change).await.unwrap();
            assert_eq!(scan.holds(root).await, holds);
        }
    }

    #[test]
    fn a_file_whose_times_may_not_have_moved_is_compared_by_content() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut stamp = Stamp::default();
        let (folder, name) = (file.path().parent().unwrap(), file.path().file_name().unwrap());
        stamp.add(folder, name, &lstat(file.path()).unwrap(), Some(Timestamp::UNIX_EPOCH));
        assert!(stamp.matches(&stamp));
        fs::write(&file, "new").unwrap();
        assert!(!stamp.matches(&stamp));
    }
}
