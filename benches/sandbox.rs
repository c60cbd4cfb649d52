//! What the sandbox adds to one check, from making its policy to the end of its last process.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use jiff::Timestamp;
use measure::median;
use support::{Sandbox, text};

const RUNS: usize = 31;

fn main() {
    let modes = [("off", ""), ("light", "Landlock"), ("light", "bwrap"), ("checks", "bwrap")];
    for (mode, tool) in modes {
        let sandbox = Sandbox::new("");
        // Each toolchain is one more mount.
        for tool in &[tool, "cargo", "python3", "node"] {
            sandbox.link(tool);
        }
        sandbox.config(&format!("[checks]\ntest = 'true'\n[sandbox]\nmode = '{mode}'"));
        let times = (0..RUNS).map(|_| {
            sandbox.run("--gates diff", 0);
            let [start, end] = ["check_start", "check"].map(|kind| {
                let mail = sandbox.mail(&format!("--type supervision.{kind}")).pop().unwrap();
                text(&mail["at"]).parse::<Timestamp>().unwrap()
            });
            end.duration_since(start).as_secs_f64() * 1000.0
        });
        println!("a check that does nothing, {mode} {tool}: {:.1} ms", median(times.collect()));
    }
}
