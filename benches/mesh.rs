//! Mail between real actor processes, through the lead's own team and journal, beside a raw socket.
//!
//! A turn also writes a prompt and starts an agent. That is left out here: each actor is cued to
//! post its letter, as the implementer is for a review request.

use std::{
    io::{Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use spar::{
    State,
    internals::{Entry, Journal, Member, Recorder, RunRow, Team},
};
use spar_actors::process::Launcher;
use spar_mailbox_schemas::{Address, FindingHold, Letter, Rebut};

/// About the size of each frame.
const SIZE: usize = 256;
const TRIPS: usize = 2000;
const ROUNDS: usize = 15;
/// How many messages are under way at once when they are pipelined.
const WINDOW: usize = 128;

struct Mesh {
    implementer: Member,
    critic: Member,
    recorder: Recorder,
}

fn main() {
    if std::env::args().any(|arg| arg == "--echo") {
        let mut socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
        let mut message = [0; SIZE];
        while socket.read_exact(&mut message).is_ok() && socket.write_all(&message).is_ok() {}
        return;
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(compare());
}

async fn compare() {
    let (mut socket, far) = UnixStream::pair().unwrap();
    let mut echo = Command::new(std::env::current_exe().unwrap())
        .arg("--echo")
        .stdin(OwnedFd::from(far))
        .spawn()
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (team, mesh) = Mesh::start(folder.path()).await;

    // Round by round, so that the baseline meets the same noise.
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            micros(async { raw(&mut socket, 1) }).await,
            micros(repeat(1, async || _ = mesh.implementer.cue(rebuttal()).await.unwrap())).await,
            micros(repeat(1, async || mesh.round_trip().await)).await,
            micros(async { raw(&mut socket, WINDOW) }).await,
            micros(repeat(WINDOW, async || mesh.round_trip().await)).await,
            micros(repeat(1, async || mesh.recorder.post(rebuttal()).await.unwrap())).await,
            micros(repeat(WINDOW, async || mesh.recorder.post(rebuttal()).await.unwrap())).await,
        ]);
    }
    let [raw, direct, relayed, raw_piped, piped, commit, grouped] = std::array::from_fn(|which| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[which]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("raw socket round trip: {raw:.1} µs");
    println!("lead and actor: {direct:.1} µs, {:.2}x", direct / raw);
    println!("actor to actor, validated and journaled: {relayed:.1} µs, {:.1}x", relayed / raw);
    // A round trip is two messages.
    println!(
        "pipelined: {:.0} messages a second, against {:.0} raw: {:.3}",
        2e6 / piped,
        2e6 / raw_piped,
        raw_piped / piped
    );
    println!(
        "the journal alone: {commit:.1} µs for one message, {:.0} a second in groups",
        1e6 / grouped
    );
    team.dismiss_all().await;
    drop(socket);
    echo.wait().unwrap();
}

/// For each of [`TRIPS`].
async fn micros(work: impl Future) -> f64 {
    let started = Instant::now();
    work.await;
    started.elapsed().as_secs_f64() * 1e6 / TRIPS as f64
}

async fn repeat(window: usize, trip: impl AsyncFn()) {
    stream::iter(0..TRIPS).for_each_concurrent(window, |_| trip()).await;
}

/// One write and one read for each message.
fn raw(socket: &mut UnixStream, window: usize) {
    let mut message = [0; SIZE];
    for sent in 0..TRIPS + window {
        if sent >= window {
            socket.read_exact(&mut message).unwrap();
        }
        if sent < TRIPS {
            socket.write_all(&message).unwrap();
        }
    }
}

fn rebuttal() -> Letter {
    let rebut = Rebut { round: 1, finding_index: 0, reasoning: "x".repeat(SIZE - 40) };
    Letter::request(Address::Implementer, Address::Critic, rebut)
}

impl Mesh {
    async fn start(folder: &std::path::Path) -> (Team, Self) {
        let journal = Journal::open(folder).await.unwrap();
        let run = RunRow {
            id: "bench".into(),
            ticket: String::new(),
            branch: None,
            workflow: 1,
            started: jiff::Timestamp::now(),
            state: State::Running,
        };
        journal.writer().unwrap().write([Entry::run(&run)]).await.unwrap();
        let recorder = Recorder::new(&journal, &run.id, Arc::new(|_| {})).unwrap();
        let launcher = Launcher::for_run(
            env!("CARGO_BIN_EXE_spar").into(),
            &format!("bench{}", std::process::id()),
        );
        let team = Team::new(launcher, recorder.clone(), Duration::from_secs(10));
        let implementer = team.member(&Address::Implementer).await.unwrap();
        let critic = team.member(&Address::Critic).await.unwrap();
        (team, Self { implementer, critic, recorder })
    }

    async fn round_trip(&self) {
        let request = self.implementer.cue(rebuttal()).await.unwrap();
        request.check_route().unwrap();
        self.recorder.post(request.clone()).await.unwrap();
        // The cue stands for the request's delivery, and is as large.
        let hold = FindingHold { finding_index: 0, counter: "x".repeat(SIZE - 56) };
        let reply = self.critic.cue(request.reply(hold)).await.unwrap();
        request.check_reply(&reply).unwrap();
        self.recorder.post(reply.clone()).await.unwrap();
        self.implementer.answer(reply).await;
    }
}
