//! The keeper process: runs one program, then ends everything that the program started.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::wait::{WaitPidFlag, WaitStatus, waitpid},
    unistd::{Pid, setsid},
};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::{Instant, timeout},
};

use super::{Ending, GRACE, Launch, Launcher, ToKeeper, sweep};
use crate::mesh::Link;

/// What a program leaves running is abandoned, so it gets less time than the program did.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

/// Runs the program that arrives on stdin. EOF there, or SIGTERM, stops it.
pub async fn keep() -> io::Result<()> {
    // With no terminal, a program that asks for a password fails instead of hanging.
    setsid()?;
    let adopts_orphans = adopt_orphans()?;
    let mut link = Link::<Ending, ToKeeper>::inherited()?;
    let mut deaths = signal(SignalKind::child())?;
    let mut terminated = signal(SignalKind::terminate())?;
    let Some(ToKeeper::Start(launch)) = link.receive().await? else { return Ok(()) };
    let program = match start(launch) {
        Ok(pid) => pid,
        Err(error) => return link.send(Ending::NotStarted(error.to_string())).await,
    };
    let ending = tokio::select! {
        ending = wait(program, &mut deaths) => Some(ending),
        _ = link.receive() => None,
        _ = terminated.recv() => None,
    };
    let deadline = Instant::now() + GRACE;
    if ending.is_none() {
        // Only the program: agents stop their own tools in good order, unless those go first.
        sweep::terminate(program);
        let _ = timeout(GRACE, wait(program, &mut deaths)).await;
    }
    let entry = Launcher::inherited()?.entry();
    let grace = LEFTOVER_GRACE.min(deadline.saturating_duration_since(Instant::now()));
    sweep::end_all(grace, || async {
        while reap().is_ok_and(|status| status != WaitStatus::StillAlive) {}
        let childless = reap() == Err(Errno::ECHILD);
        (!(adopts_orphans && childless)).then(|| sweep::family(&entry, true))
    })
    .await;
    // The parent may be gone, and then no one needs to know.
    let _ = link.send(ending.unwrap_or(Ending::Signalled("SIGTERM".into()))).await;
    Ok(())
}

#[cfg(target_os = "linux")]
fn adopt_orphans() -> io::Result<bool> {
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(true)
}

/// macOS has no subreaper, so there only the mark finds an orphan.
#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> io::Result<bool> {
    Ok(false)
}

fn start(launch: Launch) -> io::Result<Pid> {
    let (program, args) = launch.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut child = Command::new(program)
        .args(args)
        .current_dir(&launch.folder)
        .env("PWD", &launch.folder)
        .envs(launch.env)
        .stdin(Stdio::piped())
        // A script's `kill 0` must not reach the keeper.
        .process_group(0)
        .spawn()
        .map_err(|error| io::Error::other(format!("`{program}`: {error}")))?;
    if let Some(mut stdin) = child.stdin.take().filter(|_| !launch.stdin.is_empty()) {
        // A program is free not to read its input, so this may block for ever, or fail.
        std::thread::spawn(move || stdin.write_all(launch.stdin.as_bytes()));
    }
    Ok(Pid::from_raw(child.id().cast_signed()))
}

/// Reaps children, adopted ones too, until `program` is among them.
async fn wait(program: Pid, deaths: &mut Signal) -> Ending {
    loop {
        match reap() {
            Ok(WaitStatus::Exited(pid, code)) if pid == program => return Ending::Exited(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == program => {
                return Ending::Signalled(signal.to_string());
            }
            Ok(WaitStatus::StillAlive) => _ = deaths.recv().await,
            Err(Errno::ECHILD) => return Ending::Lost,
            _ => {}
        }
    }
}

fn reap() -> nix::Result<WaitStatus> {
    waitpid(None, Some(WaitPidFlag::WNOHANG))
}
