//! Kills `spar land`, alone or with all that it has started, and compares with an undisturbed landing.

use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal::SIGKILL;

use super::setting;
use crate::support::*;

/// So many that a kill can fall among the renames.
const FILES: usize = 150;

/// Work that edits, adds and deletes files, and makes a folder of one. The user has staged and unstaged edits.
fn ready() -> Sandbox {
    let sandbox = Sandbox::new(
        r#"task*) for file in edit/*; do echo new >"$file"; echo new >"$file.added"; done
        rm -r gone turn; mkdir turn; echo new >turn/file; outcome ;;"#,
    );
    for number in 0..FILES {
        for folder in ["edit", "gone"] {
            sandbox.write(&format!("repo/{folder}/{number}"), &format!("old {number}\n"));
        }
    }
    sandbox.git("add .");
    sandbox.commit("turn", "old\n");
    sandbox.run("--gates diff", 0);
    sandbox.write("repo/staged", "mine\n");
    sandbox.git("add staged");
    sandbox.write("repo/README.md", "mine\n");
    sandbox
}

fn checkout(sandbox: &Sandbox) -> [String; 3] {
    ["rev-parse main^{tree}", "log --format=%s main", "status --porcelain"]
        .map(|it| sandbox.git(it))
}

#[test]
fn a_killed_landing_is_completed_by_the_next() {
    let calm = ready();
    let mut random = Rng::with_seed(setting("SPAR_CHAOS_SEED", 1));
    let started = Instant::now();
    calm.spar("land").expect(0);
    let duration = started.elapsed();
    let landed = checkout(&calm);
    for _ in 0..setting("SPAR_CHAOS_FAULTS", 10).div_ceil(3) {
        let sandbox = ready();
        let before = checkout(&sandbox);
        for _ in 0..3 {
            let mut lead = sandbox.start("land");
            // Half of the kills wait for the checkout to begin changing.
            if random.bool() {
                std::thread::sleep(duration.mul_f64(random.f64()));
            } else {
                while sandbox.repo.join("gone/0").exists() && lead.code().is_none() {
                    std::thread::sleep(Duration::from_micros(200));
                }
            }
            if lead.code().is_none() {
                lead.signal(SIGKILL);
                let others = if random.bool() { sandbox.processes() } else { Vec::new() };
                for process in &others {
                    signal(process.pid, SIGKILL);
                }
            }
            lead.wait();
            let tree = sandbox.git("rev-parse main^{tree}");
            assert!(tree == before[0] || tree == landed[0]);
        }
        sandbox.spar("land").expect(0);
        assert_eq!(checkout(&sandbox), landed);
        assert_eq!(sandbox.read("repo/README.md"), "mine\n");
        // No lock is left.
        sandbox.git("commit -qam Mine");
        sandbox.git("fsck --no-dangling");
        until("every process to end", || sandbox.processes().is_empty());
    }
}
