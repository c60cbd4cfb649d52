//! Kills and freezes processes at random, resumes, and compares with an undisturbed run: of a
//! ticket, of one with `--pr`, and of a batch.
//!
//! `SPAR_CHAOS_FAULTS` sets the number of faults, `SPAR_CHAOS_SEED` their choice, and
//! `SPAR_CHAOS_THREADS` how many of those run at once. Some strike
//! at a random time. The others strike while the lead is suspended on one side of a journal commit,
//! and work through those places in a shuffled order, so a long run covers every one.

mod land;
mod remarks;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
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

#[derive(Clone, Copy, PartialEq)]
enum Scenario {
    Ticket,
    PullRequest,
    /// Of two tickets at once, with pull requests.
    Batch,
}

impl Scenario {
    const ALL: [Self; 3] = [Self::Ticket, Self::PullRequest, Self::Batch];

    /// What starts it, or takes it up again.
    fn command(self, sandbox: &Sandbox) -> &'static str {
        match self {
            Self::Batch => "batch ../tickets --pr --json",
            _ if sandbox.json("status", 0)[0].is_object() => "resume --json",
            Self::Ticket => "run ../app-1.md --json",
            Self::PullRequest => "run ../app-1.md --pr --json",
        }
    }

    /// The outcome of each of its runs.
    fn finish(self, sandbox: &Sandbox) -> Vec<Value> {
        let printed = sandbox.spar(self.command(sandbox)).expect(0).stdout;
        serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect()
    }
}

/// An undisturbed run of one scenario.
struct Calm {
    scenario: Scenario,
    duration: Duration,
    result: Vec<String>,
    turns: usize,
    /// Two for each commit to the journal.
    edges: u64,
}

impl Calm {
    fn of(scenario: Scenario) -> Self {
        let mut sandbox = sandbox();
        let started = std::time::Instant::now();
        sandbox.env.push(("SPAR_LOG".into(), "spar::journal=trace".into()));
        let log = sandbox.spar(scenario.command(&sandbox)).expect(0).stderr;
        Self {
            scenario,
            duration: started.elapsed(),
            result: result(&sandbox, &scenario.finish(&sandbox)),
            turns: sandbox.turns().len(),
            edges: 2 * log.matches("journal commit").count() as u64,
        }
    }
}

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
    sandbox.tickets(2);
    sandbox.add_remote();
    sandbox
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// What must not depend on the faults.
fn result(sandbox: &Sandbox, outcomes: &[Value]) -> Vec<String> {
    let of_run = |outcome: &Value| {
        let branch = text(&outcome["branch"]);
        let [tree, log] = ["rev-parse {}^{tree}", "log --format=%s {}"]
            .map(|args| sandbox.git(&args.replace("{}", branch)));
        format!("{branch} {tree} {log} {} {}", gates(outcome), outcome["pull_request"])
    };
    let log = sandbox.read("repo/.git/spar/pipeline.log");
    let pulls = sandbox.read("home/pulls");
    let branches = ["", "-C ../o/app.git "].map(|place| {
        sandbox.git(&format!("{place}for-each-ref --format=%(refname)%(tree) refs/heads"))
    });
    // Without the time.
    let lines = log.lines().map(|line| &line[20..]).chain(pulls.lines()).map(String::from);
    let mut all: Vec<_> = outcomes.iter().map(of_run).chain(lines).chain(branches).collect();
    all.sort();
    all
}

/// What the threads share.
#[derive(Default)]
struct Tally {
    /// The sides of journal commits that are still to be visited, for each scenario.
    edges: [Vec<u64>; 3],
    visited: BTreeSet<(usize, u64)>,
    faults: BTreeMap<String, u64>,
    tickets: u64,
    /// Turns whose agent had printed its reply when it was struck, and that were taken again.
    repeated: usize,
}

struct Chaos<'a> {
    random: Rng,
    calm: &'a Calm,
    tally: &'a Mutex<Tally>,
}

impl Chaos<'_> {
    fn next_edge(&mut self) -> u64 {
        let edges = &mut self.tally.lock().unwrap().edges[self.calm.scenario as usize];
        if edges.is_empty() {
            edges.extend(1..=self.calm.edges);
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
        for &pid in &pids {
            signal(pid, which);
        }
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
                std::thread::sleep(self.calm.duration.mul_f64(self.random.f64() * 0.7));
                "at a random time"
            }
        };
        if lead.code().is_none() && self.strike(sandbox, &lead, when) {
            self.tally
                .lock()
                .unwrap()
                .visited
                .extend(edge.map(|edge| (self.calm.scenario as usize, edge)));
            lead.signal(SIGCONT);
        }
        lead.wait()
    }

    fn play(&mut self) -> (Sandbox, Vec<Value>) {
        let sandbox = sandbox();
        let scenario = self.calm.scenario;
        let mut edge = (self.random.u8(..3) > 0).then(|| self.next_edge());
        for _ in 0..4 {
            match self.disturb(&sandbox, scenario.command(&sandbox), edge.take()) {
                0 => break,
                code => {
                    assert_eq!(code, -1, "a lead gave up:\n{}", sandbox.spar("tail --all").stdout);
                }
            }
        }
        let outcomes = scenario.finish(&sandbox);
        (sandbox, outcomes)
    }
}

/// The mail has no gaps, every request is closed exactly once, and none that was answered came again.
/// Returns how many requests there were.
fn check_mail(sandbox: &Sandbox, run: &str, turns: usize) -> usize {
    let mail = sandbox.mail(run);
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
        if is_message(ends[0]) {
            answered.push(name);
        }
    }
    assert_eq!(answered.len(), turns);
    requests.len()
}

#[test]
fn faults_change_nothing() {
    let calm = Scenario::ALL.map(Calm::of);
    let tally = Mutex::new(Tally::default());
    let played = AtomicUsize::new(0);
    let struck = || tally.lock().unwrap().faults.values().sum::<u64>();
    let disturb = |seed| {
        let mut chaos = Chaos { random: Rng::with_seed(seed), calm: &calm[0], tally: &tally };
        while struck() < setting("SPAR_CHAOS_FAULTS", 10) || played.load(Relaxed) < calm.len() {
            let calm = &calm[played.fetch_add(1, Relaxed) % calm.len()];
            chaos.calm = calm;
            let (sandbox, outcomes) = chaos.play();
            assert_eq!(
                result(&sandbox, &outcomes),
                calm.result,
                "{}",
                sandbox.spar("tail --all").stdout
            );
            let check = |outcome: &Value| {
                check_mail(&sandbox, text(&outcome["run"]), calm.turns / outcomes.len())
            };
            let requests: usize = outcomes.iter().map(check).sum();
            assert!(
                sandbox.turns().len() <= requests,
                "an agent ran with no request in the journal"
            );
            sandbox.assert_no_process();
            sandbox.git("fsck --no-dangling");
            let mut tally = tally.lock().unwrap();
            tally.tickets += outcomes.len() as u64;
            tally.repeated += sandbox.calls("end").len() - calm.turns;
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
    let turns = calm[0].turns;
    let edge_count = calm.iter().map(|calm| calm.edges).sum::<u64>();
    let Tally { visited, faults, tickets, repeated, .. } = tally.into_inner().unwrap();
    println!(
        "{total} faults in {tickets} tickets of {turns} turns, at {} of {edge_count} edges",
        visited.len()
    );
    println!("{repeated} turns were repeated after their agent had printed its reply\n{faults:#?}");
}
