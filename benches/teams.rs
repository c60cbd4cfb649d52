//! Many teams at once, while all of their agents are asleep.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{fs, thread::sleep, time::Duration};

use measure::{family, instant, mib, spar_role};

const TEAMS: usize = 200;
const WINDOW: Duration = Duration::from_secs(20);

fn main() {
    let sandbox = instant();
    sandbox.tickets(TEAMS);
    let gate = sandbox.folder.join("gate");
    nix::unistd::mkfifo(&gate, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut lead = sandbox.start(&format!("batch ../tickets --teams {TEAMS}"));
    while sandbox.read("asleep").len() < TEAMS {
        assert_eq!(lead.code(), None);
        sleep(Duration::from_millis(200));
    }
    sleep(Duration::from_secs(2));

    let own: Vec<_> =
        family(lead.pid()).into_iter().filter_map(|pid| Some((pid, spar_role(pid)?))).collect();
    let busy = || own.iter().map(|(pid, _)| cpu_seconds(*pid)).sum::<f64>();
    let before = busy();
    sleep(WINDOW);
    println!(
        "{TEAMS} teams, {} processes: {:.2}% of a core",
        own.len(),
        100.0 * (busy() - before) / WINDOW.as_secs_f64()
    );
    for role in ["batch", "__actor", "__keeper"] {
        let sizes: Vec<_> = own
            .iter()
            .filter(|(_, own)| own == role)
            .flat_map(|(pid, _)| mib(*pid, "smaps_rollup", "Pss"))
            .collect();
        let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
        let most = sizes.iter().copied().fold(0.0, f64::max);
        println!("{} × {role}: {mean:.2} MiB PSS each, at most {most:.2}", sizes.len());
    }

    // A writer's coming wakes every agent that waits to read.
    let _open = fs::File::create(&gate).unwrap();
    while lead.code().is_none() {
        sleep(Duration::from_millis(200));
    }
    let runs = sandbox.json("status", 0);
    println!(
        "{} succeeded",
        runs.as_array().unwrap().iter().filter(|run| run["state"] == "success").count()
    );
}

/// From the scheduler, which counts nanoseconds and so misses no short wake-up.
fn cpu_seconds(pid: i32) -> f64 {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let stats = tasks.map(|task| fs::read_to_string(task.path().join("schedstat")).unwrap());
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}
