//! The parent's side of a keeper: reads the program's output and holds all of its deadlines.

use std::{io, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Ending, Launch, Launcher, STOP_LIMIT, SUBCOMMAND, Timeouts, ToKeeper,
    awake::{nap, time_awake},
    lines::Lines,
};
use crate::sandbox::Policy;

/// How long a program may stay after its result.
const LINGER: Duration = Duration::from_secs(5);
/// How long to wait for output that a process out of our reach may be holding open.
const DRAIN: Duration = Duration::from_secs(1);

/// Where a line came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Err,
}

/// What a program's output says that it is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Silence now counts against it.
    Working,
    /// It waits for a tool of its own, so its silence means nothing.
    InTool,
    /// It has given its result.
    Finished,
}

impl Activity {
    pub(crate) fn of(has_finished: bool, is_in_tool: bool) -> Self {
        match (has_finished, is_in_tool) {
            (true, _) => Self::Finished,
            (_, true) => Self::InTool,
            _ => Self::Working,
        }
    }
}

/// Reads a program's output as it comes.
pub trait Watcher {
    /// Takes one line, without its ending.
    fn line(&mut self, stream: Stream, line: &str);

    /// Says that it has had all the lines that there are for now.
    fn caught_up(&mut self) {}

    /// Asked only when the program has gone quiet, so it may be slow.
    fn activity(&self) -> Activity {
        Activity::Working
    }

    /// Whether the program should be stopped at once.
    fn is_hopeless(&self) -> bool {
        false
    }
}

impl<F: FnMut(&str)> Watcher for F {
    fn line(&mut self, _: Stream, line: &str) {
        self(line);
    }
}

impl Launcher {
    /// Runs a program under a keeper. When this returns, nothing that it started is alive.
    /// It is confined if there is a `policy`. If that cannot start, the program does not.
    pub async fn run(
        &self,
        launch: Launch,
        policy: Option<Policy>,
        timeouts: Timeouts,
        cancel: &CancellationToken,
        watcher: &mut impl Watcher,
    ) -> io::Result<Ending> {
        let launcher = self.branch();
        let (mut keeper, mut link) = launcher.start_self(SUBCOMMAND, |command| {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        })?;
        let mut out = Pipe::new(Stream::Out, keeper.stdout.take());
        let mut err = Pipe::new(Stream::Err, keeper.stderr.take());
        let mut clock = Clock::start(timeouts);
        let mut stopped_as = None;
        let stop_limit = STOP_LIMIT + launch.grace;
        // If the keeper is dead or frozen, the loop below finds out.
        let _ = timeout(timeouts.silence, link.send(ToKeeper::Start(launch, policy.map(Box::new))))
            .await;
        let reported: Option<Ending> = loop {
            let mut stop = None;
            tokio::select! {
                () = out.fill(), if out.is_open() => clock.heard(out.pass_on(watcher)),
                () = err.fill(), if err.is_open() => clock.heard(err.pass_on(watcher)),
                ending = link.receive() => break ending.ok().flatten(),
                () = cancel.cancelled(), if stopped_as.is_none() => stop = Some(Ending::Cancelled),
                () = sleep(nap(clock.left())) => match stopped_as {
                    _ if !clock.left().is_zero() => {}
                    None => stop = clock.check(watcher.activity()),
                    Some(_) => break None,
                },
            }
            let stop = stop.or(watcher.is_hopeless().then_some(Ending::Reaped));
            if stopped_as.is_none() && stop.is_some() {
                stopped_as = stop;
                clock.stop_by = Some(time_awake() + stop_limit);
                let _ = timeout(DRAIN, link.send(ToKeeper::Stop)).await;
            }
        };
        if reported.is_none() {
            let _ = keeper.start_kill();
            launcher.sweep().await;
            // A frozen keeper makes a program that has ended look slow.
            stopped_as.take_if(|ending| matches!(ending, Ending::Silent(_) | Ending::Overran(_)));
        }
        if timeout(STOP_LIMIT, keeper.wait()).await.is_err() {
            keeper.kill().await?;
        }
        out.drain(watcher).await;
        err.drain(watcher).await;
        Ok(stopped_as.or(reported).unwrap_or(Ending::Lost))
    }
}

/// Its times are those of [`time_awake`].
struct Clock {
    timeouts: Timeouts,
    started: Duration,
    last_heard: Duration,
    /// When to ask whether the program has finished, unless it prints more to stdout first.
    linger_until: Option<Duration>,
    stop_by: Option<Duration>,
}

impl Clock {
    fn start(timeouts: Timeouts) -> Self {
        let now = time_awake();
        Self { timeouts, started: now, last_heard: now, linger_until: None, stop_by: None }
    }

    fn heard(&mut self, stream: Stream) {
        self.last_heard = time_awake();
        if stream == Stream::Out {
            self.linger_until = Some(self.last_heard + LINGER);
        }
    }

    /// Until the next deadline.
    fn left(&self) -> Duration {
        let limit = self
            .started
            .saturating_add(self.timeouts.total)
            .min(self.last_heard.saturating_add(self.timeouts.silence));
        let next = self.linger_until.map_or(limit, |linger| linger.min(limit));
        self.stop_by.unwrap_or(next).saturating_sub(time_awake())
    }

    fn check(&mut self, activity: Activity) -> Option<Ending> {
        let now = time_awake();
        let Timeouts { silence, total } = self.timeouts;
        self.linger_until = self.linger_until.filter(|&until| until > now);
        match activity {
            Activity::Finished => Some(Ending::Reaped),
            _ if now >= self.started + total => Some(Ending::Overran(total)),
            Activity::InTool => {
                self.last_heard = now;
                None
            }
            Activity::Working => {
                (now >= self.last_heard + silence).then_some(Ending::Silent(silence))
            }
        }
    }
}

struct Pipe<R> {
    stream: Stream,
    reader: Option<R>,
    chunk: Vec<u8>,
    lines: Lines,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(stream: Stream, reader: Option<R>) -> Self {
        Self { stream, reader, chunk: Vec::with_capacity(64 << 10), lines: Lines::default() }
    }

    fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    async fn fill(&mut self) {
        if let Some(reader) = &mut self.reader
            && !matches!(reader.read_buf(&mut self.chunk).await, Ok(1..))
        {
            self.reader = None;
        }
    }

    fn pass_on(&mut self, watcher: &mut impl Watcher) -> Stream {
        self.lines.push(&self.chunk, |line| watcher.line(self.stream, line));
        watcher.caught_up();
        self.chunk.clear();
        self.stream
    }

    async fn drain(&mut self, watcher: &mut impl Watcher) {
        let deadline = Instant::now() + DRAIN;
        while self.is_open()
            && Instant::now() < deadline
            && timeout(DRAIN, self.fill()).await.is_ok()
        {
            self.pass_on(watcher);
        }
        self.lines.flush(|line| watcher.line(self.stream, line));
        watcher.caught_up();
    }
}
