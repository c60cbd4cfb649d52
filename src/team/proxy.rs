//! The actor that stands for one process inside the lead: it owns the socket and the heartbeat.

use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use kameo::{
    Actor,
    actor::{ActorRef, WeakActorRef},
    error::ActorStopReason,
    mailbox::{MailboxReceiver, Signal},
    message::{Context, Message},
    reply::{DelegatedReply, ReplySender},
};
use spar_actors::{
    mesh::{ActorLink, ActorProcess, FromActor, ToActor},
    process::Launcher,
};
use spar_mailbox_schemas::Address;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    journal::{Entry, Recorder},
    model::mail::{Mail, Notice},
};

/// Beats are counted, not timed, so that a lead that was suspended blames no one when it wakes.
const MISSED_BEATS: u32 = 2;
/// Starting a process on a loaded machine takes longer than answering a ping.
const START_LIMIT: Duration = Duration::from_secs(10);

/// How an actor was lost. The pair shares one, so both report whichever went first.
pub type WhyLost = Arc<OnceLock<String>>;

/// What a proxy is started with.
#[derive(Clone)]
pub struct ProxyArgs {
    pub address: Address,
    pub launcher: Launcher,
    pub recorder: Recorder,
    /// How long the actor may leave heartbeats unanswered.
    pub heartbeat_timeout: Duration,
    pub why_lost: WhyLost,
    /// Cancelled once the process, and all that it started, has ended.
    pub gone: CancellationToken,
}

pub struct Proxy {
    args: ProxyArgs,
    process: Option<(ActorProcess, ActorLink)>,
    beat: Interval,
    missed: u32,
    /// An actor answers in the order in which it is asked.
    askers: VecDeque<ReplySender<Option<FromActor>>>,
    lost: bool,
    gone: Option<DropGuard>,
}

impl Proxy {
    async fn send(&mut self, frame: ToActor) -> Result<(), String> {
        let (_, link) = self.process.as_mut().ok_or("has stopped")?;
        match timeout(self.args.heartbeat_timeout, link.queue(frame)).await {
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => Err("died".into()),
            Ok(sent) => sent.map_err(|error| format!("cannot be reached: {error}")),
            Err(_) => Err("stopped reading its mail".into()),
        }
    }

    /// Listens to the process until the mailbox has something.
    async fn listen(
        &mut self,
        mailbox: &mut MailboxReceiver<Self>,
    ) -> Result<Option<Signal<Self>>, String> {
        loop {
            let (_, link) = self.process.as_mut().ok_or("has stopped")?;
            tokio::select! {
                biased;
                signal = mailbox.recv() => return Ok(signal),
                frame = link.receive() => {
                    self.missed = 0;
                    match frame.map_err(|error| format!("sent a broken frame: {error}"))?.ok_or("died")? {
                        FromActor::Pong => {}
                        frame => self.askers.pop_front().ok_or("sent a frame out of turn")?.send(Some(frame)),
                    }
                }
                _ = self.beat.tick() => {
                    if self.missed == MISSED_BEATS {
                        return Err("is frozen: it answers no heartbeat".into());
                    }
                    self.missed += 1;
                    self.send(ToActor::Ping).await?;
                }
            }
        }
    }

    fn lose(&mut self, how: &str) {
        self.lost = true;
        self.args.lose(how);
    }
}

/// All actors beat together, because waking once for hundreds costs far less than waking for each.
fn first_beat(period: Duration) -> Instant {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    *EPOCH + period.mul_f64(EPOCH.elapsed().div_duration_f64(period).ceil())
}

impl ProxyArgs {
    fn lose(&self, how: &str) {
        self.why_lost.get_or_init(|| format!("the process of the {} {how}", self.address));
    }

    /// A journal that cannot be written stops the run at its next step, which has the error.
    async fn record(&self, notice: Notice, entry: Entry) {
        let _ = self.recorder.record(vec![Mail::about(&self.address, notice)], vec![entry]).await;
    }
}

impl Actor for Proxy {
    type Args = ProxyArgs;
    type Error = ();

    async fn on_start(args: ProxyArgs, _: ActorRef<Self>) -> Result<Self, ()> {
        let gone = Some(args.gone.clone().drop_guard());
        let started = ActorProcess::start(&args.launcher, args.address.clone(), START_LIMIT).await;
        let (process, link) =
            started.map_err(|error| args.lose(&format!("did not start: {error}")))?;
        let pid = process.pid();
        args.record(Notice::Start { pid }, Entry::actor(&args.recorder.run, &args.address, pid))
            .await;
        let period = args.heartbeat_timeout / MISSED_BEATS;
        let mut beat = interval_at(first_beat(period), period);
        beat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self {
            args,
            process: Some((process, link)),
            beat,
            missed: 0,
            askers: VecDeque::new(),
            lost: false,
            gone,
        })
    }

    async fn next(
        &mut self,
        _: WeakActorRef<Self>,
        mailbox: &mut MailboxReceiver<Self>,
    ) -> Result<Option<Signal<Self>>, ()> {
        Ok(self.listen(mailbox).await.unwrap_or_else(|how| {
            self.lose(&how);
            Some(Signal::Stop)
        }))
    }

    async fn on_stop(&mut self, _: WeakActorRef<Self>, _: ActorStopReason) -> Result<(), ()> {
        if let Some((process, link)) = self.process.take() {
            let pid = process.pid();
            let how = if self.lost {
                process.kill().await
            } else {
                process.stop(link, self.args.heartbeat_timeout).await
            };
            let notice = Notice::Exit { pid, how, expected: !self.lost };
            self.args.record(notice, Entry::actor_gone(&self.args.recorder.run, pid)).await;
        }
        self.askers = VecDeque::new();
        self.gone = None;
        Ok(())
    }
}

/// Sends a frame. Whoever asks, rather than tells, gets the next frame that comes back.
pub struct Exchange(pub ToActor);

impl Message<Exchange> for Proxy {
    type Reply = DelegatedReply<Option<FromActor>>;

    async fn handle(
        &mut self,
        Exchange(frame): Exchange,
        context: &mut Context<Self, Self::Reply>,
    ) -> Self::Reply {
        let (later, asker) = context.reply_sender();
        self.askers.extend(asker);
        if let Err(how) = self.send(frame).await {
            self.lose(&how);
            context.stop();
        }
        later
    }
}
