//! Kills and freezes processes at random, resumes, and compares with an undisturbed run.
//!
//! `SPAR_CHAOS_FAULTS` sets the number of faults, and `SPAR_CHAOS_SEED` their choice. Half strike
//! at a random time. The others strike while the lead is suspended on one side of a journal commit,
//! and work through those places in a shuffled order, so a long run covers every one.

use std::{
    collections::{BTreeMap, BTreeSet},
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
const CONFIG: &str = "[checks]\nsetup = 'true'\ntest = 'sleep 0.02'\n\
    [limits]\nretries = 50\nheartbeat_timeout = '1s'\ncritic_timeout = '2s'\nidle_timeout = '2s'";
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

struct Chaos {
    random: Rng,
    /// The sides of journal commits that are still to be visited, and how many there are in all.
    edges: Vec<u64>,
    edge_count: u64,
    visited: BTreeSet<u64>,
    duration: Duration,
    faults: BTreeMap<String, u64>,
}

impl Chaos {
    fn count(&self) -> u64 {
        self.faults.values().sum()
    }

    fn next_edge(&mut self) -> u64 {
        if self.edges.is_empty() {
            self.edges = (1..=self.edge_count).collect();
            self.random.shuffle(&mut self.edges);
        }
        self.edges.pop().unwrap()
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
        *self.faults.entry(format!("{how} {victim}, {when}")).or_default() += 1;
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
            self.visited.extend(edge);
            lead.signal(SIGCONT);
        }
        lead.wait()
    }

    fn ticket(&mut self) -> (Sandbox, Value) {
        let sandbox = sandbox();
        let mut edge = (self.random.u8(..4) > 0).then(|| self.next_edge());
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
    // Each commit holds a piece of mail, but for the few at the start.
    let edge_count = 2 * (calm.mail("").len() as u64 + 2);
    let random = Rng::with_seed(setting("SPAR_CHAOS_SEED", 1));
    let mut chaos = Chaos {
        random,
        edges: Vec::new(),
        edge_count,
        visited: BTreeSet::new(),
        duration,
        faults: BTreeMap::new(),
    };
    let (mut tickets, mut repeated) = (0, 0);
    while chaos.count() < setting("SPAR_CHAOS_FAULTS", 12) {
        let (sandbox, outcome) = chaos.ticket();
        let context = || sandbox.spar("tail").stdout;
        assert_eq!(result(&sandbox, &outcome), expected, "{}", context());
        check_mail(&sandbox, turns);
        sandbox.assert_no_process();
        sandbox.git("fsck --no-dangling");
        tickets += 1;
        repeated += sandbox.calls("end").len() - turns;
    }
    let visited = chaos.visited.len();
    println!(
        "{} faults in {tickets} tickets of {turns} turns, at {visited} of {edge_count} edges",
        chaos.count()
    );
    println!("{repeated} turns were repeated after their agent had ended\n{:#?}", chaos.faults);
}
