//! Supervision. A team has one supervisor, and under it one proxy for each actor process.
//!
//! The pair lives and dies together, and a worker fails alone. Nothing here restarts anyone: a
//! restart costs money, so the workflow decides on it and journals the decision.

use std::{collections::HashMap, ops::ControlFlow, time::Duration};

use kameo::{
    Actor,
    actor::{ActorId, ActorRef, Spawn, WeakActorRef},
    error::{ActorStopReason, Infallible},
    message::{Context, Message},
    supervision::RestartPolicy,
};
use spar_actors::{
    mesh::{FromActor, ToActor},
    process::Launcher,
    turn::{Report, Turn},
};
use spar_mailbox_schemas::{Address, Letter};
use tokio_util::sync::CancellationToken;

use super::proxy::{Exchange, Proxy, ProxyArgs, WhyLost};
use crate::journal::Recorder;

const PAIR: [Address; 2] = [Address::Implementer, Address::Critic];

pub struct Team(ActorRef<Supervisor>);

/// A handle on one actor. Its errors say how the actor, or its partner, was lost.
#[derive(Clone)]
pub struct Member {
    proxy: ActorRef<Proxy>,
    args: ProxyArgs,
}

impl Team {
    pub fn new(launcher: Launcher, recorder: Recorder, heartbeat_timeout: Duration) -> Self {
        Self(Supervisor::spawn(Supervisor {
            launcher,
            recorder,
            heartbeat_timeout,
            members: HashMap::new(),
        }))
    }

    /// The actor at `address`, which is started if need be, with its partner if it has one.
    pub async fn member(&self, address: &Address) -> Result<Member, String> {
        self.0
            .ask(Start(address.clone()))
            .await
            .ok()
            .flatten()
            .ok_or_else(|| format!("there is no {address}"))
    }

    /// Stops the actor at `address`, and its partner if it has one.
    pub async fn dismiss(&self, address: &Address) {
        self.dismiss_where(Some(address.clone())).await;
    }

    pub async fn dismiss_all(&self) {
        self.dismiss_where(None).await;
    }

    async fn dismiss_where(&self, address: Option<Address>) {
        for member in self.0.ask(Dismiss(address)).await.unwrap_or_default() {
            member.args.gone.cancelled().await;
        }
    }
}

impl Member {
    /// Fails if the actor was lost while it was idle, so that no turn is opened for it.
    pub fn require_alive(&self) -> Result<(), String> {
        self.args.why_lost.get().cloned().map_or(Ok(()), Err)
    }

    /// Has the actor send `letter`, and returns the letter as it arrived from there.
    pub async fn cue(&self, letter: Letter) -> Result<Letter, String> {
        match self.exchange(ToActor::Cue(letter)).await? {
            FromActor::Post(letter) if letter.from == self.args.address => Ok(letter),
            _ => Err(self.out_of_turn()),
        }
    }

    pub async fn request(&self, letter: Letter, turn: Turn) -> Result<Report, String> {
        match self.exchange(ToActor::Request(letter, turn.into())).await? {
            FromActor::Finished(report) => Ok(report),
            _ => Err(self.out_of_turn()),
        }
    }

    /// Delivers a peer's reply. If the actor has died, its next turn finds that out.
    pub async fn answer(&self, letter: Letter) {
        let _ = self.proxy.tell(Exchange(ToActor::Reply(letter))).await;
    }

    async fn exchange(&self, frame: ToActor) -> Result<FromActor, String> {
        if let Ok(Some(answer)) = self.proxy.ask(Exchange(frame)).await {
            return Ok(answer);
        }
        self.args.gone.cancelled().await;
        Err(self
            .args
            .why_lost
            .get()
            .cloned()
            .unwrap_or_else(|| format!("the {} was stopped", self.args.address)))
    }

    fn out_of_turn(&self) -> String {
        format!("the {} sent a frame out of turn", self.args.address)
    }

    async fn stop(&self) {
        // Stopping fails only if the proxy has stopped already.
        let _ = self.proxy.stop_gracefully().await;
    }
}

struct Supervisor {
    launcher: Launcher,
    recorder: Recorder,
    heartbeat_timeout: Duration,
    members: HashMap<Address, Member>,
}

impl Supervisor {
    async fn start(&mut self, me: &ActorRef<Self>, addresses: &[Address]) {
        let why_lost = WhyLost::default();
        for address in addresses {
            if self.members.contains_key(address) {
                continue;
            }
            let args = ProxyArgs {
                address: address.clone(),
                launcher: self.launcher.clone(),
                recorder: self.recorder.clone(),
                heartbeat_timeout: self.heartbeat_timeout,
                why_lost: why_lost.clone(),
                gone: CancellationToken::new(),
            };
            let proxy = Proxy::supervise(me, args.clone())
                .restart_policy(RestartPolicy::Never)
                .spawn()
                .await;
            self.members.insert(address.clone(), Member { proxy, args });
        }
    }
}

impl Actor for Supervisor {
    type Args = Self;
    type Error = Infallible;

    async fn on_start(supervisor: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(supervisor)
    }

    async fn on_link_died(
        &mut self,
        _: WeakActorRef<Self>,
        id: ActorId,
        _: ActorStopReason,
    ) -> Result<ControlFlow<ActorStopReason>, Infallible> {
        let pair: Vec<_> = PAIR.iter().filter_map(|address| self.members.get(address)).collect();
        if pair.iter().any(|member| member.proxy.id() == id) {
            for member in pair {
                member.stop().await;
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

struct Start(Address);

impl Message<Start> for Supervisor {
    type Reply = Option<Member>;

    async fn handle(
        &mut self,
        Start(address): Start,
        context: &mut Context<Self, Self::Reply>,
    ) -> Self::Reply {
        let addresses = match &address {
            Address::Lead => &[],
            one_of_pair if one_of_pair.in_pair() => &PAIR[..],
            other => std::slice::from_ref(other),
        };
        self.start(context.actor_ref(), addresses).await;
        self.members.get(&address).cloned()
    }
}

/// `None` means everyone.
struct Dismiss(Option<Address>);

impl Message<Dismiss> for Supervisor {
    type Reply = Vec<Member>;

    async fn handle(
        &mut self,
        Dismiss(only): Dismiss,
        _: &mut Context<Self, Self::Reply>,
    ) -> Self::Reply {
        let goes = |address: &Address| {
            only.as_ref()
                .is_none_or(|only| only == address || (only.in_pair() && address.in_pair()))
        };
        let leaving: Vec<_> =
            self.members.extract_if(|address, _| goes(address)).map(|(_, member)| member).collect();
        for member in &leaving {
            member.stop().await;
        }
        leaving
    }
}
