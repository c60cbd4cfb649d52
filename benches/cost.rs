//! What a small ticket costs in turns, set-ups, runs of the suite and bytes of prompt: cold, and then warm.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::SystemTime;

use support::{Sandbox, text};

/// It changes the source, and adds a test to a file that has one.
const WORKER: &str = r#"task*) touch "$HOME/first-turn"; echo 'ONE = 1' >>calc.py
    printf '    def test_one(self):\n        assert calc.ONE\n' >>test_a.py; outcome ;;"#;
const FIRST: &str =
    "import unittest, calc\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n";
/// Only a full run of the suite reaches it.
const LAST: &str = "import os, unittest, calc\nclass Z(unittest.TestCase):\n    def test_z(self):\n        \
                    with open(os.environ['HOME'] + '/suites', 'a') as log:\n            log.write('x')\n";
const CHECKS: &str = "[checks]\nsetup = 'echo >>\"$HOME/setups\"; sleep 2; mkdir -p deps'\n\
                      setup_inputs = ['deps.lock']\ntest = 'python3 -m unittest'\n[review]";

fn main() {
    let sandbox = Sandbox::new(WORKER);
    // The interpreter itself: a version manager's shim needs its user's home.
    let python = std::process::Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output()
        .unwrap();
    sandbox.link(String::from_utf8(python.stdout).unwrap().trim());
    let files = [
        (".gitignore", "deps/\n__pycache__/\n"),
        ("deps.lock", "1\n"),
        ("calc.py", ""),
        ("test_a.py", FIRST),
        ("test_z.py", LAST),
    ];
    for (path, text) in &files {
        sandbox.commit(path, text);
    }
    sandbox.config(CHECKS);
    for state in ["cold", "warm"] {
        for log in &["home/setups", "home/suites", "records/calls"] {
            sandbox.write(log, "");
        }
        let started = SystemTime::now();
        sandbox.run("--gates auto", 0);
        let first_turn =
            sandbox.folder.join("home/first-turn").metadata().unwrap().modified().unwrap();
        let prompts = sandbox.turns().into_iter().flat_map(|turn| sandbox.inputs(&turn));
        println!(
            "{state}: {} turns, {} set-ups, {:.2} s before the first turn, {} full runs, {} bytes of prompt",
            sandbox.turns().len(),
            sandbox.read("home/setups").len(),
            first_turn.duration_since(started).unwrap().as_secs_f64(),
            sandbox.read("home/suites").len(),
            prompts.map(|input| text(&input["prompt"]).len()).sum::<usize>(),
        );
    }
    let plain = Sandbox::new("");
    plain.run("--gates auto", 0);
    let bytes: usize = plain.turns().iter().map(|turn| plain.prompt(turn).len()).sum();
    println!("a ticket that adds one line: {bytes} bytes of prompt");
}
