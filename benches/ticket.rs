//! One ticket with an instant agent: beside Zeroshot, and in a large repository.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    collections::BTreeMap,
    process::{Command, Stdio},
    time::Duration,
};

use measure::{family, instant, median, mib, seconds, spar_role};
use support::Sandbox;

const RUNS: usize = 5;
/// More of spar's, since a few would all fall in one spell of a shared machine's noise.
const QUICK_RUNS: usize = 51;
const FILES: usize = 20_000;
const LARGE_RUNS: usize = 15;
/// In two turns, and in six.
const GATES: [&str; 2] = ["auto", "spec,plan,diff"];

fn main() {
    let ours = GATES.map(|gates| {
        figures("spar", QUICK_RUNS, |sandbox| spar(sandbox, gates), |pid| spar_role(pid).is_some())
    });
    match std::env::var("ZEROSHOT") {
        Ok(program) => {
            let is_own = |pid| {
                std::fs::read_link(format!("/proc/{pid}/exe"))
                    .is_ok_and(|exe| exe.parent() == std::path::Path::new(&program).parent())
            };
            let theirs = figures("Zeroshot", RUNS, |sandbox| zeroshot(sandbox, &program), is_own);
            for (gates, ours) in GATES.iter().zip(ours) {
                println!(
                    "--gates {gates}: {:.1}x faster, in {:.2} of the RSS and {:.2} of the PSS",
                    theirs[0] / ours[0],
                    ours[1] / theirs[1],
                    ours[2] / theirs[2]
                );
            }
        }
        Err(_) => println!("To compare, set ZEROSHOT to that program's path."),
    }
    large_repository();
}

fn spar(sandbox: &Sandbox, gates: &str) -> Command {
    sandbox.spar_command(&format!("run ../app-1.md --gates {gates}"))
}

/// The medians of the time, and of the peaks of the summed RSS and PSS of the program's own processes.
fn figures(
    name: &str,
    runs: usize,
    command: impl Fn(&Sandbox) -> Command,
    is_own: impl Fn(i32) -> bool,
) -> [f64; 3] {
    // Apart from the timed runs, which sampling would slow.
    let peak = |file, field| {
        let sandbox = instant();
        let mut child =
            command(&sandbox).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut peak = 0_f64;
        while child.try_wait().unwrap().is_none() {
            let own = family(child.id() as i32).into_iter().filter(|&pid| is_own(pid));
            // A child that has yet to start its program only mirrors its parent.
            let sizes: BTreeMap<_, _> = own
                .filter_map(|pid| {
                    Some((std::fs::read(format!("/proc/{pid}/auxv")).ok()?, mib(pid, file, field)?))
                })
                .collect();
            peak = peak.max(sizes.values().sum());
            std::thread::sleep(Duration::from_millis(1));
        }
        peak
    };
    let of = |once: &dyn Fn() -> f64| median((0..runs).map(|_| once()).collect());
    let time = of(&|| {
        let sandbox = instant();
        seconds(command(&sandbox))
    });
    let rss = of(&|| peak("status", "VmRSS"));
    let pss = of(&|| peak("smaps_rollup", "Pss"));
    println!("{name}: {time:.3} s, {rss:.1} MiB RSS, {pss:.1} MiB PSS");
    [time, rss, pss]
}

/// Its agent is a script too, and it gets a network that has only loopback.
fn zeroshot(sandbox: &Sandbox, program: &str) -> Command {
    for tool in &["unshare", "ip"] {
        sandbox.link(tool);
    }
    sandbox.script("bin/claude", include_str!("zeroshot/claude.sh"));
    sandbox.write("input.json", r#"{"task": "add hello.txt"}"#);
    sandbox.write(
        "runtime.json",
        r#"{"harness": "claude", "provider": "anthropic", "model": "fake", "activeMemory": {"repository": false, "graph": false}}"#,
    );
    let isolate = r#"--net sh -c 'ip link set lo up; exec "$@"' sh"#;
    let run = "run --title t --template software-change --delivery none --input ../input.json --uniform-runtime-config ../runtime.json";
    sandbox.command("unshare", &format!("{isolate} {} {run}", shlex::try_quote(program).unwrap()))
}

fn large_repository() {
    let sandbox = instant();
    for number in 0..FILES {
        sandbox.write(
            &format!("repo/src/{}/{number}.txt", number / 100),
            &format!("Line of file {number}\n").repeat(100),
        );
    }
    for args in ["add .", "-c gc.auto=0 commit -qm Files", "repack -qad"] {
        sandbox.git(args);
    }
    measure::age_checkout(&sandbox);
    println!("{FILES} files: the first ticket takes {:.2} s", seconds(spar(&sandbox, GATES[0])));
    // Git reads once more every file that is as new as its index.
    seconds(spar(&sandbox, GATES[0]));
    for gates in GATES {
        let warm = median((0..LARGE_RUNS).map(|_| seconds(spar(&sandbox, gates))).collect());
        println!("--gates {gates}: {warm:.2} s warm");
    }
}
