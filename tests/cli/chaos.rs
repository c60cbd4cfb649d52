//! Kills and freezes processes at random, resumes, and compares with an undisturbed run.
//!
//! `SPAR_CHAOS_FAULTS` sets the number of faults, `SPAR_CHAOS_SEED` their choice, and
//! `SPAR_CHAOS_THREADS` how many tickets run at once. Some strike
//! at a random time. The others strike while the lead is suspended on one side of a journal commit,
//! and work through those places in a shuffled order, so a long run covers every one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::Duration,
};

use fastrand::Rng;
use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGSTOP};
use serde_json::Value;

use crate::support::*;

/// Appending makes a turn that is applied twice show in the tree.
const RULES: &str = r#"*) sleep 0.03; case $turn in
    "review spec 1" | "review diff 1") review "$(finding)" ;;
    "revise spec 1") revision "$(rebuttal)" ;;
    rebut*) drop ;;
    "task 2") $setsid sleep 600 >/dev/null 2>&1 & ;;
    esac ;;"#;
const CONFIG: &str = "[review]\n[checks]\nsetup = 'true'\ntest = 'sleep 0.02'\n\
    [limits]\nretries = 50\nheartbeat_timeout = '1s'\ncritic_timeout = '3s'\nidle_timeout = '3s'";
/// What each kind of victim has in its command line.
const VICTIMS: [(&str, &str); 5] = [
    ("lead", " --json"),
    ("actor", "__actor"),
    ("keeper", "__keeper"),
    ("agent", "agent.sh"),
    ("all of spar", env!("CARGO_BIN_EXE_spar")),
];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(RULES);
    sandbox.config(CONFIG);
    let tasks = [
        ("1", "1.txt", "None"),
        ("2", "2.txt", "None"),
        ("3", "3.txt", "None"),
        ("4", "4.txt", "Task 1"),
    ];
    sandbox.write("plan.md", &plan(&tasks));
    sandbox
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// What must not depend on the faults.
fn result(sandbox: &Sandbox, outcome: &Value) -> [String; 3] {
    let branch = text(&outcome["branch"]);
    [
        sandbox.git(&format!("rev-parse {branch}^{{tree}}")),
        sandbox.git(&format!("log --format=%s {branch}")),
        gates(outcome),
    ]
}

/// What the threads share.
#[derive(Default)]
struct Tally {
    /// The sides of journal commits that are still to be visited.
    edges: Vec<u64>,
    visited: BTreeSet<u64>,
    faults: BTreeMap<String, u64>,
    tickets: u64,
    /// Turns whose agent had printed its reply when it was struck, and that were taken again.
    repeated: usize,
}

struct Chaos<'a> {
    random: Rng,
    edge_count: u64,
    duration: Duration,
    tally: &'a Mutex<Tally>,
}

impl Chaos<'_> {
    fn next_edge(&mut self) -> u64 {
        let edges = &mut self.tally.lock().unwrap().edges;
        if edges.is_empty() {
            edges.extend(1..=self.edge_count);
            self.random.shuffle(edges);
        }
        edges.pop().unwrap()
    }

    /// Strikes one of the processes that are alive, and says whether there was any.
    fn strike(&mut self, sandbox: &Sandbox, lead: &Lead, when: &str) -> bool {
        let processes = sandbox.processes();
        let named = |words| {
            processes
                .iter()
                .filter(move |process| process.command.contains(words))
                .map(|process| process.pid)
        };
        let present: Vec<_> =
            VICTIMS.iter().filter(|(_, words)| named(*words).next().is_some()).collect();
        let Some(&&(victim, words)) = self.random.choice(&present) else { return false };
        let mut pids: Vec<_> = named(words).collect();
        match victim {
            "lead" => pids = vec![lead.pid()],
            "all of spar" => {}
            _ => pids = self.random.choice(pids).into_iter().collect(),
        }
        let which: Signal = if self.random.u8(..4) == 0 { SIGSTOP } else { SIGKILL };
        pids.iter().for_each(|&pid| signal(pid, which));
        if which == SIGSTOP && pids.contains(&lead.pid()) {
            // Nothing watches the lead, so it must be woken. Others stay frozen for spar to find.
            std::thread::sleep(Duration::from_millis(self.random.u64(..1500)));
        }
        let how = if which == SIGSTOP { "froze" } else { "killed" };
        *self.tally.lock().unwrap().faults.entry(format!("{how} {victim}, {when}")).or_default() +=
            1;
        true
    }

    /// One lead's life. The first of a ticket is stopped at an edge, and each is struck at random.
    fn disturb(&mut self, sandbox: &Sandbox, args: &str, edge: Option<u64>) -> i32 {
        let mut command = sandbox.spar_command(args);
        command.envs(edge.map(|edge| ("SPAR_FREEZE_AT", edge.to_string())));
        let mut lead = Lead::start(command);
        let pid = lead.pid();
        let when = match edge {
            Some(edge) => {
                let is_frozen = || {
                    sandbox
                        .processes()
                        .iter()
                        .any(|process| process.pid == pid && process.is_frozen)
                };
                until("the edge", || is_frozen() || lead.code().is_some());
                if edge % 2 == 1 { "before a commit" } else { "after a commit" }
            }
            None => {
                std::thread::sleep(self.duration.mul_f64(self.random.f64() * 0.7));
                "at a random time"
            }
        };
        if lead.code().is_none() && self.strike(sandbox, &lead, when) {
            self.tally.lock().unwrap().visited.extend(edge);
            lead.signal(SIGCONT);
        }
        lead.wait()
    }

    fn ticket(&mut self) -> (Sandbox, Value) {
        let sandbox = sandbox();
        let mut edge = (self.random.u8(..3) > 0).then(|| self.next_edge());
        for _ in 0..4 {
            let began = sandbox.json("status", 0)[0].is_object();
            match self.disturb(
                &sandbox,
                if began { "resume --json" } else { "run ../app-1.md --json" },
                edge.take(),
            ) {
                0 => break,
                code => assert_eq!(code, -1, "a lead gave up:\n{}", sandbox.spar("tail").stdout),
            }
        }
        let began = sandbox.json("status", 0)[0].is_object();
        let outcome = if began { sandbox.json("resume", 0) } else { sandbox.run("", 0) };
        (sandbox, outcome)
    }
}

/// The mail has no gaps, every request is closed exactly once, and none that was answered came again.
fn check_mail(sandbox: &Sandbox, turns: usize) {
    let mail = sandbox.mail("");
    assert!(mail.iter().zip(1..).all(|(mail, seq)| mail["seq"] == seq));
    let is_message = |mail: &Value| !text(&mail["message"]["type"]).starts_with("supervision.");
    let requests: Vec<_> =
        mail.iter().filter(|mail| is_message(mail) && mail["reply_to"].is_null()).collect();
    let mut answered = Vec::new();
    for request in &requests {
        let name = (
            &request["to"],
            &request["gate"],
            &request["message"]["type"],
            &request["message"]["round"],
        );
        assert!(!answered.contains(&name), "asked again: {request}");
        let ends: Vec<_> = mail.iter().filter(|mail| mail["reply_to"] == request["id"]).collect();
        assert_eq!(ends.len(), 1, "{request}");
        answered.extend(is_message(ends[0]).then_some(name));
    }
    assert_eq!(answered.len(), turns);
    assert!(sandbox.turns().len() <= requests.len(), "an agent ran with no request in the journal");
}

#[test]
fn faults_change_nothing() {
    let calm = sandbox();
    let started = std::time::Instant::now();
    let outcome = calm.run("", 0);
    let (duration, expected, turns) =
        (started.elapsed(), result(&calm, &outcome), calm.turns().len());
    let edge_count = count_edges();
    let tally = Mutex::new(Tally::default());
    let struck = || tally.lock().unwrap().faults.values().sum::<u64>();
    let disturb = |seed| {
        let mut chaos = Chaos { random: Rng::with_seed(seed), edge_count, duration, tally: &tally };
        while struck() < setting("SPAR_CHAOS_FAULTS", 12) {
            let (sandbox, outcome) = chaos.ticket();
            assert_eq!(result(&sandbox, &outcome), expected, "{}", sandbox.spar("tail").stdout);
            check_mail(&sandbox, turns);
            sandbox.assert_no_process();
            sandbox.git("fsck --no-dangling");
            let mut tally = tally.lock().unwrap();
            tally.tickets += 1;
            tally.repeated += sandbox.calls("end").len() - turns;
        }
    };
    let mut seeds = Rng::with_seed(setting("SPAR_CHAOS_SEED", 1));
    std::thread::scope(|scope| {
        for seed in
            std::iter::repeat_with(|| seeds.u64(..)).take(setting("SPAR_CHAOS_THREADS", 2) as usize)
        {
            scope.spawn(move || disturb(seed));
        }
    });
    let total = struck();
    let Tally { visited, faults, tickets, repeated, .. } = tally.into_inner().unwrap();
    println!(
        "{total} faults in {tickets} tickets of {turns} turns, at {} of {edge_count} edges",
        visited.len()
    );
    println!("{repeated} turns were repeated after their agent had printed its reply\n{faults:#?}");
}

/// Two for each commit to the journal in an undisturbed run.
fn count_edges() -> u64 {
    let mut sandbox = sandbox();
    sandbox.env.push(("SPAR_LOG".into(), "spar::journal=trace".into()));
    2 * sandbox.spar("run ../app-1.md").expect(0).stderr.matches("journal commit").count() as u64
}
