//! How soon `spar tail --follow` shows a message, and how a journal's size affects reading it.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    time::Instant,
};

use jiff::Timestamp;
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
        let (arrived, envelope) =
            (Timestamp::now(), serde_json::from_str::<serde_json::Value>(&line.unwrap()).unwrap());
        arrived.duration_since(text(&envelope["at"]).parse().unwrap()).as_secs_f64() * 1000.0
    };
    let mut delays: Vec<_> =
        BufReader::new(tail.stdout.take().unwrap()).lines().map(delay).collect();
    assert!(tail.wait().unwrap().success() && lead.wait() == 0);
    delays.sort_by(f64::total_cmp);
    let (count, slowest) = (delays.len(), delays[delays.len() - 1]);
    println!(
        "following {count} messages: median {:.0} ms, slowest {slowest:.0} ms",
        delays[count / 2]
    );
}

fn large_journal() {
    let sandbox = Sandbox::new("");
    sandbox.run("", 0);
    let commands = ["status", "tail --last 20", "show 20", "report", "tail"];
    let time = |args: &str| {
        let once = |()| {
            let started = Instant::now();
            assert!(sandbox.spar_command(args).stdout(Stdio::null()).status().unwrap().success());
            started.elapsed().as_secs_f64() * 1000.0
        };
        let mut millis = [(); 3].map(once);
        millis.sort_by(f64::total_cmp);
        millis[1]
    };
    let (few, small) = (sandbox.mail("").len() as u32, commands.map(time));
    let repeat = "WITH RECURSIVE copies(n) AS (SELECT ?1 + 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?2)
        INSERT INTO mail (run, seq, at, type, mail)
        SELECT run, n, at, type, mail FROM copies CROSS JOIN mail ON seq = n % ?1 + 1 AND run = (SELECT id FROM runs)";
    let journal = rusqlite::Connection::open(sandbox.repo.join(".git/spar/journal.db")).unwrap();
    assert_eq!(journal.execute(repeat, [few, MESSAGES]).unwrap() as u32, MESSAGES - few);
    drop(journal);
    for ((args, small), large) in commands.iter().zip(small).zip(commands.map(time)) {
        println!("spar {args}: {small:.0} ms with {few} messages, {large:.0} ms with {MESSAGES}");
    }
}
