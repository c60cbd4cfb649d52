//! The roles. Each is a kameo actor whose mailbox takes only that role's requests.

mod take;

use std::{io, marker::PhantomData};

use kameo::{
    Actor,
    actor::{ActorRef, Spawn},
    error::Infallible,
    mailbox,
    message::Context,
};
use spar_mailbox_schemas::{
    ConsolidateRequest, ContextRequest, DraftRequest, Letter, Rebut, Request, ReviewRequest,
    ReviseRequest, TaskAssignment,
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    process::Launcher,
    turn::{Report, Turn},
};

/// The lead waits for each reply before it asks again, so even this is generous.
const MAILBOX: usize = 8;

/// What sets one role apart from another.
pub trait Part: Sized + Send + 'static {
    const TEMPLATE: &str;

    /// Puts a request in the player's mailbox, or refuses one that is not for this role.
    fn deliver(player: &ActorRef<Player<Self>>, letter: Letter, turn: Turn) -> io::Result<()>;
}

/// Says that a role answers requests of type `R`.
trait Answers<R: Request>: Part {}

macro_rules! part {
    ($name:ident, $template:literal,  answers $($request:ident),+) => {
        pub struct $name;

        $(impl Answers<$request> for $name {})+

        impl Part for $name {
            const TEMPLATE: &str = $template;


            fn deliver(player: &ActorRef<Player<Self>>, letter: Letter, turn: Turn) -> io::Result<()> {
                match letter.message.kind() {
                    $(spar_mailbox_schemas::Kind::$request => player
                        .tell(Take::<$request> { letter, turn, request: PhantomData })
                        .try_send()
                        .map_err(|error| io::Error::other(error.to_string())),)+
                    other => Err(io::Error::other(format!("{} does not take {other}", letter.to))),
                }
            }
        }
    };
}

part!(Implementer, "implementer.md", answers DraftRequest, ReviseRequest, ContextRequest);
part!(Critic, "critic.md", answers ReviewRequest, Rebut);
part!(Worker, "worker.md", answers TaskAssignment, ReviseRequest);
part!(Reviewer, "reviewer.md", answers ReviewRequest);
part!(Coordinator, "coordinator.md", answers ConsolidateRequest);

/// The actor that plays part `P`, one turn at a time.
pub struct Player<P> {
    launcher: Launcher,
    outbox: mpsc::Sender<Report>,
    cancel: CancellationToken,
    part: PhantomData<P>,
}

impl<P: Part> Player<P> {
    pub fn start(
        launcher: Launcher,
        outbox: mpsc::Sender<Report>,
        cancel: CancellationToken,
    ) -> ActorRef<Self> {
        let player = Self { launcher, outbox, cancel, part: PhantomData };
        Self::spawn_with_mailbox(player, mailbox::bounded(MAILBOX))
    }
}

impl<P: Part> Actor for Player<P> {
    type Args = Self;
    type Error = Infallible;

    async fn on_start(player: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(player)
    }
}

/// A letter that holds a request of type `R`, with its turn.
struct Take<R> {
    letter: Letter,
    turn: Turn,
    request: PhantomData<R>,
}

impl<P: Answers<R>, R: Request> kameo::message::Message<Take<R>> for Player<P> {
    type Reply = ();

    async fn handle(&mut self, Take { letter, turn, .. }: Take<R>, _: &mut Context<Self, ()>) {
        let run = tracing::info_span!("run", id = turn.run);
        let span = tracing::info_span!(parent: &run, "actor", name = %letter.to);
        if let Some(report) =
            take::take::<P>(&letter, &turn, &self.launcher, &self.cancel).instrument(span).await
        {
            // If the lead is gone, the next one finds the report in the turn's folder.
            let _ = self.outbox.send(report).await;
        }
    }
}
