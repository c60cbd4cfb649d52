//! How soon `spar tail --follow` shows a message, and how a journal's size affects reading it.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use jiff::Timestamp;
use measure::{median, seconds};
use support::{Sandbox, plan, text};

const MESSAGES: u32 = 1_000_000;

fn main() {
    follow();
    large_journal();
}

/// From the time on each envelope, which is taken before its commit, to its arrival on the pipe.
fn follow() {
    let sandbox =
        Sandbox::new(r#""draft spec") echo >"$FOLDER/hanging"; sleep 1 ;; *) sleep 0.1 ;;"#);
    let ids: Vec<_> = (1..=40).map(|id| id.to_string()).collect();
    sandbox.write(
        "plan.md",
        &plan(&ids.iter().map(|id| (&**id, "shared", "None")).collect::<Vec<_>>()),
    );
    let mut lead = sandbox.start_and_hang("");
    let mut tail = sandbox
        .spar_command("tail --follow --last 0 --json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let delay = |line: std::io::Result<String>| {
        let arrived = Timestamp::now();
        let envelope = serde_json::from_str::<serde_json::Value>(&line.unwrap()).unwrap();
        arrived.duration_since(text(&envelope["at"]).parse().unwrap()).as_secs_f64() * 1000.0
    };
    let mut delays: Vec<_> =
        BufReader::new(tail.stdout.take().unwrap()).lines().map(delay).collect();
    assert!(tail.wait().unwrap().success() && lead.wait() == 0);
    delays.sort_by(f64::total_cmp);
    let count = delays.len();
    let slowest = delays[delays.len() - 1];
    println!(
        "following {count} messages: median {:.0} ms, slowest {slowest:.0} ms",
        delays[count / 2]
    );
}

fn large_journal() {
    let sandbox = Sandbox::new("");
    sandbox.run("", 0);
    let commands = ["status", "tail --last 20", "show 20", "report", "tail"];
    let time =
        |args: &str| 1000.0 * median([(); 3].map(|()| seconds(sandbox.spar_command(args))).into());
    let few = sandbox.mail("").len() as u32;
    let small = commands.map(time);
    measure::pad_journal(&sandbox, MESSAGES);
    for ((args, small), large) in commands.iter().zip(small).zip(commands.map(time)) {
        println!("spar {args}: {small:.0} ms with {few} messages, {large:.0} ms with {MESSAGES}");
    }
}
