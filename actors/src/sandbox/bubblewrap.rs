//! A policy as arguments for bubblewrap, on Linux.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::fd::AsRawFd,
    path::Path,
};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};

use super::{Access, Loopback, Policy, loopback, text};
use crate::launch::Launch;

/// Root would keep its capabilities, and could undo the mounts with them.
/// It gets no cgroup namespace, in which Java fails to find how much memory it has.
const SHUT: &str = "--unshare-user-try --unshare-ipc --unshare-pid --unshare-uts \
    --die-with-parent --cap-drop ALL --proc /proc --dev /dev";
/// Root keeps all but the capabilities to undo the mounts and to read other processes' variables.
const OPEN: &str = "--die-with-parent --dev-bind / / \
    --cap-drop CAP_SYS_ADMIN --cap-drop CAP_SYS_PTRACE --cap-drop CAP_PERFMON";

/// The open files that bubblewrap inherits.
pub struct Files {
    /// Whether the program has processes of its own, which end with it.
    pub has_namespace: bool,
    status: File,
    _contents: Vec<File>,
}

impl Files {
    /// Its own failure is exit code 1, like many a test's. It reports a code only for the program.
    pub fn has_started(&mut self) -> bool {
        let said = self.status.rewind().and_then(|()| io::read_to_string(&self.status));
        said.is_ok_and(|said| said.contains("exit-code"))
    }
}

pub fn wrap(bwrap: &Path, launch: &mut Launch, policy: &Policy) -> io::Result<Files> {
    let status = tempfile::tempfile()?;
    let mut contents = Vec::new();
    let mut last = Vec::new();
    let mut args = vec![text(bwrap), "--json-status-fd".into(), inheritable(&status)?];
    let has_namespace = !policy.is_open();
    let flags = if has_namespace { SHUT } else { OPEN }.split(' ');
    args.extend(flags.map(Into::into));
    match &policy.loopback {
        Some(Loopback::Namespaces(paths)) => loopback::join(paths)?,
        _ => args.extend((!policy.network).then(|| "--unshare-net".into())),
    }
    for (path, access) in policy.mounts().into_iter().filter(|(path, _)| path.parent().is_some()) {
        let (flag, source) = match access {
            Access::Read => ("--ro-bind", Some(text(path))),
            Access::Write => ("--bind", Some(text(path))),
            Access::Cache(source) => ("--bind", Some(text(source))),
            Access::Link(target) => ("--symlink", Some(text(target))),
            // An empty file of its own. On /dev/null, root's `chmod` would change the machine's device.
            Access::Hidden if !path.is_dir() => {
                let empty = file_with("")?;
                let number = inheritable(&empty)?;
                contents.push(empty);
                ("--bind-data", Some(number))
            }
            Access::Hidden => {
                // It is made read-only last, since deeper mounts need their folders made.
                last.extend(["--remount-ro".into(), text(path)]);
                ("--tmpfs", None)
            }
            Access::Private => ("--tmpfs", None),
            Access::Copy | Access::Text(_) => {
                let file = match access {
                    Access::Text(text) => file_with(text)?,
                    _ => File::open(path)?,
                };
                let number = inheritable(&file)?;
                contents.push(file);
                // `--file` would write over the real one.
                let is_real = policy.is_open() && !is_in_private_folder(policy, path);
                (if is_real { "--ro-bind-data" } else { "--file" }, Some(number))
            }
            Access::Kept => continue,
        };
        args.extend([Some(flag.into()), source, Some(text(path))].into_iter().flatten());
    }
    last.extend(["--remount-ro", "/"].map(String::from).into_iter().filter(|_| has_namespace));
    let end = ["--chdir", &text(&launch.folder), "--"].map(String::from);
    launch.command.splice(..0, args.into_iter().chain(last).chain(end));
    Ok(Files { has_namespace, status, _contents: contents })
}

fn is_in_private_folder(policy: &Policy, path: &Path) -> bool {
    path.parent().and_then(|folder| policy.at(folder)) == Some(&Access::Private)
}

fn file_with(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind().map(|()| file)
}

/// Lets a child inherit `file`, and gives its descriptor. A keeper starts no other program that could get it.
fn inheritable(file: &File) -> io::Result<String> {
    fcntl(file, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(file.as_raw_fd().to_string())
}
