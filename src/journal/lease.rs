//! A run has one lead. The kernel keeps the proof, so a lead that dies cannot leave it behind.

use std::{fs::File, path::Path};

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

/// Held for as long as this process leads a run.
///
/// It is a POSIX record lock, because others can ask who holds one without taking it. Closing any
/// handle on the file releases such a lock, so a lead must never ask about its own run.
pub struct Lease {
    _file: File,
}

impl Lease {
    /// Takes the lease on the run in `folder`, unless another process has it.
    pub fn take(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join("lead.lock");
        let file = files::private_file(&path)?;
        match fcntl(&file, FcntlArg::F_SETLK(&whole_file())) {
            Ok(_) => Ok(Some(Self { _file: file })),
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            Err(error) => Err(error).cannot_at("lock", &path),
        }
    }

    /// The lead of the run in `folder`, if it is alive.
    pub fn holder(folder: &Path) -> Result<Option<Pid>> {
        let path = folder.join("lead.lock");
        let mut lock = whole_file();
        fcntl(&files::private_file(&path)?, FcntlArg::F_GETLK(&mut lock))
            .cannot_at("inspect", &path)?;
        Ok((lock.l_type != libc::F_UNLCK as libc::c_short).then_some(Pid::from_raw(lock.l_pid)))
    }
}

fn whole_file() -> libc::flock {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 }
}
