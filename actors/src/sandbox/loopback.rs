//! One loopback for several sandboxes, so that a check with no network can reach its services.

use std::{fs::File, io, os::fd::AsRawFd, path::PathBuf, process::Stdio};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};
use uuid::Uuid;

use super::{CONTAINER, Policy, Tool};

/// How a confined program gets the shared loopback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loopback {
    /// Its keeper joins the user namespace and the network namespace at these paths.
    Namespaces([PathBuf; 2]),
    /// Its container gets this name, for the others to join.
    NewContainer(String),
    /// Its container joins the network of the one with this name.
    Container(String),
}

/// Keeps a shared loopback alive.
pub enum SharedLoopback {
    /// An open file keeps a namespace, with no process in it.
    Namespaces([File; 2]),
    /// The name of the first container.
    Container(String),
}

impl SharedLoopback {
    /// `None` if programs under `policy` share a loopback already.
    pub async fn for_policy(policy: &Policy) -> io::Result<Option<Self>> {
        let bwrap = match &policy.tool {
            Tool::Bubblewrap(bwrap) if !policy.network => bwrap,
            Tool::Wrapper(words) if words.iter().any(|word| word == CONTAINER) => {
                return Ok(Some(Self::Container(format!("spar-{}", Uuid::new_v4().simple()))));
            }
            _ => return Ok(None),
        };
        // Where user namespaces are restricted, bubblewrap may still be allowed to make them.
        let mut child = Command::new(bwrap)
            .args(["--unshare-user", "--unshare-net", "--dev-bind", "/", "/"])
            .args(["/bin/sh", "-c", "echo $$; read -r _"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut pid = String::new();
        if let Some(output) = child.stdout.take() {
            BufReader::new(output).read_line(&mut pid).await?;
        }
        let open = |name| File::open(format!("/proc/{}/ns/{name}", pid.trim()));
        let user = open("user");
        let net = open("net");
        let said = child.wait_with_output().await?.stderr;
        if !said.is_empty() && pid.is_empty() {
            return Err(io::Error::other(String::from_utf8_lossy(&said).trim()));
        }
        Ok(Some(Self::Namespaces([user?, net?])))
    }

    /// For the policy of one program. The one that `is_first` must be running before the others start.
    pub fn share(&self, is_first: bool) -> Loopback {
        match self {
            Self::Namespaces(files) => Loopback::Namespaces(files.each_ref().map(|file| {
                format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
            })),
            Self::Container(name) if is_first => Loopback::NewContainer(name.clone()),
            Self::Container(name) => Loopback::Container(name.clone()),
        }
    }
}

/// Moves this process, which must have only one thread, into the namespaces at `paths`.
#[cfg(target_os = "linux")]
pub(super) fn join(paths: &[PathBuf; 2]) -> io::Result<()> {
    use nix::sched::{CloneFlags, setns};
    let user = File::open(&paths[0])?;
    let net = File::open(&paths[1])?;
    setns(user, CloneFlags::CLONE_NEWUSER)?;
    Ok(setns(net, CloneFlags::CLONE_NEWNET)?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn join(_: &[PathBuf; 2]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
