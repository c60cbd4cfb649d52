//! A run has one lead. The kernel keeps the proof, so a lead that dies cannot leave it behind.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    libc,
    unistd::Pid,
};

use crate::{
    error::{Context, Result},
    files,
};

/// The lock files that this process holds. Closing any handle on such a file would release its
/// lock, so these are never opened a second time.
static HELD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Held for as long as this process leads a run. It is a POSIX record lock, because others can ask
/// who holds one without taking it.
pub struct Lease {
    path: PathBuf,
    _file: File,
}

impl Lease {
    /// Takes the lease on the run in `folder`, unless it is taken.
    pub fn take(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join("lead.lock");
        if held().contains(&path) {
            return Ok(None);
        }
        let file = files::private_file(&path)?;
        match fcntl(&file, FcntlArg::F_SETLK(&whole_file())) {
            Ok(_) => {
                held().insert(path.clone());
                Ok(Some(Self { path, _file: file }))
            }
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            Err(error) => Err(error).cannot_at("lock", &path),
        }
    }

    /// The lead of the run in `folder`, if it is alive.
    pub fn holder(folder: &Path) -> Result<Option<Pid>> {
        let path = folder.join("lead.lock");
        if held().contains(&path) {
            return Ok(Some(Pid::this()));
        }
        let mut lock = whole_file();
        fcntl(&files::private_file(&path)?, FcntlArg::F_GETLK(&mut lock))
            .cannot_at("inspect", &path)?;
        Ok((lock.l_type != libc::F_UNLCK as libc::c_short).then_some(Pid::from_raw(lock.l_pid)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        held().remove(&self.path);
    }
}

fn held() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn whole_file() -> libc::flock {
    let l_type = libc::F_WRLCK as _;
    let l_whence = libc::SEEK_SET as _;
    libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 }
}
