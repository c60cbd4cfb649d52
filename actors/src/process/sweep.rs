//! Finding processes by mark or by ancestry, and ending them.

use std::{collections::HashSet, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::time::{Instant, sleep};

use super::GRACE;

const POLL: Duration = Duration::from_millis(20);
/// A process stuck in the kernel outlives SIGKILL, and must not hang spar too.
const KILL_LIMIT: Duration = Duration::from_secs(2);

pub async fn sweep(entry: &str) -> usize {
    end_all(GRACE, || family(entry, false)).await
}

/// Sends SIGTERM to all that `find` lists, and after `grace` SIGKILL, until it lists none.
pub async fn end_all(grace: Duration, find: impl Fn() -> Vec<Pid>) -> usize {
    let deadline = Instant::now() + grace;
    let mut warned = HashSet::new();
    loop {
        let alive = find();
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
