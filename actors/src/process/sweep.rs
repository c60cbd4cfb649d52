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
/// A process stuck in the kernel outlives SIGKILL, and must not hang spar too. Rounds are counted,
/// not timed, so that a sweep that was frozen does not give up before it has tried.
const KILL_ROUNDS: u32 = 100;

pub async fn sweep(entry: &str) -> usize {
    // Reading every process's environment takes a while, and a lead's teams share one thread.
    let find = || {
        let entry = entry.to_owned();
        let found = spawn_blocking(move || family(&entry, false));
        async { found.await.ok() }
    };
    end_all(GRACE, find).await
}

/// Sends SIGTERM to all that `find` lists, and after `grace` SIGKILL, until none is left. `find`
/// returns `None` if it knows that without a search.
pub async fn end_all<F>(grace: Duration, find: impl Fn() -> F) -> usize
where
    F: Future<Output = Option<Vec<Pid>>>,
{
    let deadline = Instant::now() + grace;
    let mut warned = HashSet::new();
    let mut was_empty = false;
    let mut kills = 0;
    while let Some(alive) = find().await {
        // One search can miss a process that is just being forked, or is starting its program.
        if (alive.is_empty() && was_empty) || kills == KILL_ROUNDS {
            break;
        }
        was_empty = alive.is_empty();
        let is_late = Instant::now() >= deadline;
        kills += u32::from(is_late);
        for pid in alive {
            if warned.insert(pid) {
                terminate(pid);
            } else if is_late {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
        sleep(POLL).await;
    }
    warned.len()
}

/// Asks `pid` to end, and wakes it in case it is stopped. It may be gone already.
pub fn terminate(pid: Pid) {
    let _ = kill(pid, Signal::SIGTERM);
    let _ = kill(pid, Signal::SIGCONT);
}

/// What `kill` takes for the process group that `leader` began, while that has members. macOS hides the environment
/// of Apple's own programs, so nothing else finds an orphaned `sh` there.
pub fn group_of(leader: Pid) -> Option<Pid> {
    Some(Pid::from_raw(-leader.as_raw())).filter(|&group| kill(group, None).is_ok())
}

/// The oldest child of `pid`, where the kernel lists them.
pub fn first_child(pid: Pid) -> Option<Pid> {
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
    children.split(' ').next()?.parse().ok().map(Pid::from_raw)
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

#[cfg(test)]
mod tests {
    use std::{
        cell::Cell,
        os::unix::process::{CommandExt, ExitStatusExt},
        process::Command,
    };

    use super::*;

    #[tokio::test]
    async fn a_process_with_no_mark_is_ended_with_its_group() {
        let mut leader = Command::new("sleep").arg("20").process_group(0).spawn().unwrap();
        let pid = Pid::from_raw(leader.id().cast_signed());
        let mut member =
            Command::new("sleep").arg("20").process_group(pid.as_raw()).spawn().unwrap();
        leader.kill().and_then(|()| leader.wait()).unwrap();
        let ended = std::thread::spawn(move || member.wait().unwrap().signal());
        end_all(GRACE, || async { Some(Vec::from_iter(group_of(pid))) }).await;
        assert_eq!((ended.join().unwrap(), group_of(pid)), (Some(Signal::SIGTERM as i32), None));
    }

    #[tokio::test]
    async fn a_process_that_one_search_misses_is_still_ended() {
        let mut child = Command::new("sleep").arg("20").spawn().unwrap();
        let pid = Pid::from_raw(child.id().cast_signed());
        let searches = Cell::new(0);
        let find = || async {
            searches.set(searches.get() + 1);
            Some(if searches.get() == 2 { vec![pid] } else { Vec::new() })
        };
        assert_eq!(end_all(GRACE, find).await, 1);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    }
}
