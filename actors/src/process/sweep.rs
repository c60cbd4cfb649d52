//! Finding processes by mark or by ancestry, and ending them.

use std::{collections::HashSet, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::GRACE;

const POLL: Duration = Duration::from_millis(20);
/// A process stuck in the kernel outlives SIGKILL, and must not hang spar too.
const KILL_LIMIT: Duration = Duration::from_secs(2);

pub async fn sweep(entry: &str) -> usize {
    // Reading every process's environment takes a while, and a lead's teams share one thread.
    let find = || {
        let entry = entry.to_owned();
        let found = spawn_blocking(move || family(&entry, false));
        async { found.await.unwrap_or_default() }
    };
    end_all(GRACE, find).await
}

/// Sends SIGTERM to all that `find` lists, and after `grace` SIGKILL, until it lists none.
pub async fn end_all<F: Future<Output = Vec<Pid>>>(grace: Duration, find: impl Fn() -> F) -> usize {
    let deadline = Instant::now() + grace;
    let mut warned = HashSet::new();
    loop {
        let alive = find().await;
        if alive.is_empty() || Instant::now() > deadline + KILL_LIMIT {
            return warned.len();
        }
        for pid in alive {
            if warned.insert(pid) {
                terminate(pid);
            } else if Instant::now() >= deadline {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
        sleep(POLL).await;
    }
}

/// Asks `pid` to end, and wakes it in case it is stopped. It may be gone already.
pub fn terminate(pid: Pid) {
    let _ = kill(pid, Signal::SIGTERM);
    let _ = kill(pid, Signal::SIGCONT);
}

/// The live processes whose environment has an entry that begins with `entry`, with their
/// descendants and, if `with_ours`, this process's. Never this process or its ancestors.
pub fn family(entry: &str, with_ours: bool) -> Vec<Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let all = system.processes();
    // A table that is read while it changes can hold a loop.
    let lineage =
        |pid| std::iter::successors(Some(pid), |pid| all.get(pid)?.parent()).take(all.len());
    let me = sysinfo::Pid::from_u32(std::process::id());
    let spared: HashSet<_> = lineage(me).collect();
    let marked = |process: &sysinfo::Process| {
        process.environ().iter().any(|text| text.as_encoded_bytes().starts_with(entry.as_bytes()))
    };
    let roots: HashSet<_> = all
        .iter()
        .filter(|(pid, process)| !spared.contains(pid) && marked(process))
        .map(|(pid, _)| *pid)
        .chain(with_ours.then_some(me))
        .collect();
    all.iter()
        .filter(|(pid, process)| !spared.contains(pid) && process.status() != ProcessStatus::Zombie)
        .filter(|(pid, _)| lineage(**pid).any(|ancestor| roots.contains(&ancestor)))
        .map(|(pid, _)| Pid::from_raw(pid.as_u32().cast_signed()))
        .collect()
}
