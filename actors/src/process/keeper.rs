//! The keeper process: runs one program, then ends everything that the program started.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::mpsc,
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
use crate::{
    link::Link,
    sandbox::{Confinement, Policy, Running},
};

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
    let Some(ToKeeper::Start(launch, policy)) = link.receive().await? else { return Ok(()) };
    let grace = GRACE + launch.grace;
    let scratch = launch.scratch.clone();
    let Program { pid, mut confinement, stdin } = match start(launch, policy.as_deref()) {
        Ok(program) => program,
        Err(error) => return link.send(Ending::NotStarted(error.to_string())).await,
    };
    let mut ending = tokio::select! {
        ending = wait(pid, &mut deaths) => Some(ending),
        _ = link.receive() => None,
        _ = terminated.recv() => None,
    };
    let deadline = Instant::now() + grace;
    let tool = confinement.as_mut().map(|own| &mut own.tool);
    drop(stdin);
    if ending.is_none() {
        stop(pid, tool.as_deref(), grace, &mut deaths).await;
    }
    if let Some(Running::Bubblewrap(files)) = tool {
        if ending == Some(Ending::Exited(1)) && !files.has_started() {
            ending = Some(Ending::NotStarted("its sandbox failed".into()));
        }
        // The kernel is ending all that was in there, which is quicker than a search.
        if ending.is_some() && files.has_namespace {
            let _ = timeout(LEFTOVER_GRACE, wait(Pid::this(), &mut deaths)).await;
        }
    }
    let entry = Launcher::inherited()?.entry();
    let grace = LEFTOVER_GRACE.min(deadline.saturating_duration_since(Instant::now()));
    sweep::end_all(grace, || async {
        while reap().is_ok_and(|status| status != WaitStatus::StillAlive) {}
        let childless = reap() == Err(Errno::ECHILD);
        (!(adopts_orphans && childless))
            .then(|| sweep::family(&entry, true).into_iter().chain(sweep::group_of(pid)).collect())
    })
    .await;
    drop(confinement);
    let _ = scratch.map(std::fs::remove_dir_all);
    // The parent may be gone, and then no one needs to know.
    let _ = link.send(ending.unwrap_or(Ending::Signalled("SIGTERM".into()))).await;
    Ok(())
}

#[cfg(target_os = "linux")]
fn adopt_orphans() -> io::Result<bool> {
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(true)
}

/// macOS has no subreaper, so there an orphan is found by its mark or its process group.
#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> io::Result<bool> {
    Ok(false)
}

struct Program {
    pid: Pid,
    confinement: Option<Confinement>,
    /// A wrapper's stdin stays open until this is dropped.
    stdin: mpsc::Sender<()>,
}

fn start(mut launch: Launch, policy: Option<&Policy>) -> io::Result<Program> {
    let confinement = policy.map(|policy| Confinement::around(&mut launch, policy)).transpose()?;
    let (program, args) = launch.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    if let Some(policy) = &policy {
        Confinement::limit_variables(&mut command, policy);
    }
    command
        .args(args)
        .current_dir(&launch.folder)
        .env("PWD", &launch.folder)
        .envs(launch.env)
        .stdin(Stdio::piped())
        // A script's `kill 0` must not reach the keeper.
        .process_group(0);
    let child = match confinement.as_ref().zip(policy) {
        Some((confinement, policy)) => confinement.spawn(&mut command, policy),
        None => command.spawn(),
    };
    let mut child = child.map_err(|error| io::Error::other(format!("`{program}`: {error}")))?;
    let (stdin, closed) = mpsc::channel();
    let is_wrapped = matches!(confinement, Some(Confinement { tool: Running::Wrapper { .. }, .. }));
    if let Some(mut pipe) = child.stdin.take().filter(|_| !launch.stdin.is_empty()) {
        // A program is free not to read its input, so this may block for ever, or fail.
        std::thread::spawn(move || {
            (pipe.write_all(launch.stdin.as_bytes()), is_wrapped.then(|| closed.recv()))
        });
    }
    Ok(Program { pid: Pid::from_raw(child.id().cast_signed()), confinement, stdin })
}

/// Asks only the program to end: agents stop their own tools in good order, unless those go first.
async fn stop(program: Pid, tool: Option<&Running>, mut grace: Duration, deaths: &mut Signal) {
    let inner = match tool {
        // Bubblewrap passes on no signal. In a namespace, its child is only the program's parent.
        Some(Running::Bubblewrap(files)) if files.has_namespace => {
            sweep::first_child(program).and_then(sweep::first_child)
        }
        Some(Running::Bubblewrap(_)) => sweep::first_child(program),
        // Its stdin has closed, and it ends when what it started has.
        Some(Running::Wrapper { .. }) => {
            match timeout(grace - LEFTOVER_GRACE, wait(program, deaths)).await {
                Ok(_) => return,
                Err(_) => {
                    grace = LEFTOVER_GRACE;
                    None
                }
            }
        }
        _ => None,
    };
    sweep::terminate(inner.unwrap_or(program));
    let _ = timeout(grace, wait(program, deaths)).await;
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
