//! A command's time and memory, as Linux reports them.
#![allow(dead_code, reason = "each benchmark uses its own part of this")]

use std::{
    fmt, fs,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use crate::support::Sandbox;

pub struct Taken {
    pub seconds: f64,
    /// The peak resident size of the command's own process.
    pub mib: f64,
}

pub fn measure(mut command: Command) -> Taken {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let pid = child.id() as i32;
    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut peak = 0.0;
            while !has_ended.load(Ordering::Relaxed) {
                peak = mib(pid, "status", "VmHWM").unwrap_or(peak);
                std::thread::sleep(Duration::from_millis(5));
            }
            peak
        });
        let status = child.wait().unwrap();
        let seconds = started.elapsed().as_secs_f64();
        has_ended.store(true, Ordering::Relaxed);
        assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
        Taken { seconds, mib: sampler.join().unwrap() }
    })
}

/// A size from one of a process's files in `/proc`.
pub fn mib(pid: i32, file: &str, field: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Taken {
    pub fn against(&self, other: &Self) -> String {
        format!(
            "{:.1}x the time, {:.1}x the memory",
            self.seconds / other.seconds,
            self.mib / other.mib
        )
    }
}

impl fmt::Display for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s, {:.1} MiB", self.seconds, self.mib)
    }
}

/// A sandbox with the default configuration, whose agent costs as little as a process can.
pub fn instant() -> Sandbox {
    let sandbox = Sandbox::new("");
    sandbox.write("agent.sh", include_str!("../instant.sh"));
    sandbox.config("[checks]\ntest = 'true'\n[review]");
    sandbox
}

/// The time of one run of `command`, with nothing else watching it.
pub fn seconds(mut command: Command) -> f64 {
    let started = Instant::now();
    assert!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
        "{command:?}"
    );
    started.elapsed().as_secs_f64()
}

/// `pid` and all below it.
pub fn family(pid: i32) -> Vec<i32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> =
        tasks.flat_map(|task| fs::read_to_string(task.path().join("children"))).collect();
    let children = lists.iter().flat_map(|list| list.split_whitespace()).flat_map(str::parse);
    [pid].into_iter().chain(children.flat_map(family)).collect()
}

/// The hidden subcommand, or else the command, of a process that is spar itself.
pub fn spar_role(pid: i32) -> Option<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
    let mut words = line.split('\0');
    words.next().filter(|program| program.ends_with("/spar")).and(words.next()).map(Into::into)
}

/// Repeats the mail of the sandbox's one run until there are `messages`.
pub fn pad_journal(sandbox: &Sandbox, messages: u32) {
    let own = sandbox.mail("").len() as u32;
    let repeat = "WITH RECURSIVE copies(n) AS (SELECT ?1 + 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?2)
        INSERT INTO mail (run, seq, at, type, mail)
        SELECT run, n, at, type, mail FROM copies CROSS JOIN mail ON seq = n % ?1 + 1 AND run = (SELECT id FROM runs)";
    let journal = rusqlite::Connection::open(sandbox.repo.join(".git/spar/journal.db")).unwrap();
    assert_eq!(journal.execute(repeat, [own, messages]).unwrap() as u32, messages - own);
}

/// Git reads again every file that is as new as its index, and a real checkout's files are older.
pub fn age_checkout(sandbox: &Sandbox) {
    std::thread::sleep(Duration::from_secs(1));
    sandbox.git("update-index --force-write-index");
}
