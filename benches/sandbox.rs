//! What the sandbox adds to one check, from making its policy to the end of its last process.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use jiff::Timestamp;
use measure::median;
use support::{Sandbox, text};

const RUNS: usize = 31;

fn main() {
    let [off, on] = ["off", "checks"].map(|mode| {
        let sandbox = Sandbox::new("");
        // Each toolchain is one more mount.
        ["bwrap", "cargo", "python3", "node"].iter().for_each(|tool| sandbox.link(tool));
        sandbox.config(&format!("[checks]\ntest = 'true'\n[sandbox]\nmode = '{mode}'"));
        let times = (0..RUNS).map(|_| {
            sandbox.run("--gates diff", 0);
            let [start, end] = ["check_start", "check"].map(|kind| {
                let mail = sandbox.mail(&format!("--type supervision.{kind}")).pop().unwrap();
                text(&mail["at"]).parse::<Timestamp>().unwrap()
            });
            end.duration_since(start).as_secs_f64() * 1000.0
        });
        median(times.collect())
    });
    println!(
        "a check that does nothing: {off:.1} ms, and {on:.1} ms in the sandbox, which adds {:.1} ms",
        on - off
    );
}
