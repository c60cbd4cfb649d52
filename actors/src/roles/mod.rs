//! The roles. Each is a kameo actor with a handler for each request that it may receive, and each
//! handler has its own type of reply.

mod take;

use std::io;

use futures_util::{FutureExt, future::LocalBoxFuture};
use kameo::{
    Actor,
    actor::{ActorRef, Spawn},
    error::Infallible,
    mailbox,
    message::{Context, Message as Handles},
};
use spar_mailbox_schemas::{
    ConsolidateRequest, ContextRequest, DraftRequest, Letter, Message, Rebut, Request,
    ReviewRequest, ReviseRequest, SetupRequest, TaskAssignment, TestsRequest, roles,
};

pub use self::take::Taker;
use self::take::{Answer, Asked};
use crate::turn::{Report, Turn};

/// The lead waits for each reply before it asks again, so even this is generous.
const MAILBOX: usize = 8;

/// The report of a turn, unless it is cancelled before it has a result.
pub type Pending = LocalBoxFuture<'static, Option<Report>>;

pub trait Role: Actor<Args = Taker> {
    /// Puts the request in the actor's mailbox, or refuses one that is not for this role.
    fn deliver(actor: &ActorRef<Self>, letter: Letter, turn: Turn) -> io::Result<Pending>;

    fn start(taker: Taker) -> ActorRef<Self> {
        Self::spawn_with_mailbox(taker, mailbox::bounded(MAILBOX))
    }
}

/// A handler compiles only if [`roles`] lets that role receive that request.
macro_rules! role {
    ($name:ident, $template:literal, handles $($request:ident),+) => {
        pub struct $name(Taker);

        impl Actor for $name {
            type Args = Taker;
            type Error = Infallible;

            async fn on_start(taker: Taker, _: ActorRef<Self>) -> Result<Self, Infallible> {
                Ok(Self(taker))
            }
        }

        $(impl Handles<Asked<$request>> for $name {
            type Reply = Option<Answer<<$request as Request>::Reply>>;

            async fn handle(
                &mut self,
                asked: Asked<$request>,
                _: &mut Context<Self, Self::Reply>,
            ) -> Self::Reply {
                self.0.take::<roles::$name, _>($template, asked).await
            }
        })+

        impl Role for $name {
            fn deliver(actor: &ActorRef<Self>, letter: Letter, turn: Turn) -> io::Result<Pending> {
                match letter.message.clone() {
                    $(Message::$request(request) => Ok(ask(actor, letter, request, turn)),)+
                    other => Err(io::Error::other(format!("{} does not take {}", letter.to, other.kind()))),
                }
            }
        }
    };
}

role!(Implementer, "implementer.md", handles DraftRequest, ReviseRequest, ContextRequest, SetupRequest);
role!(Critic, "critic.md", handles ReviewRequest, Rebut, TestsRequest);
role!(Worker, "worker.md", handles TaskAssignment, ReviseRequest);
role!(Reviewer, "reviewer.md", handles ReviewRequest);
role!(Coordinator, "coordinator.md", handles ConsolidateRequest);

/// Asks `actor`, and addresses its reply to the sender of `letter`.
fn ask<A, R>(actor: &ActorRef<A>, letter: Letter, request: R, turn: Turn) -> Pending
where
    A: Handles<Asked<R>, Reply = Option<Answer<R::Reply>>>,
    R: Request<Reply: Into<Message> + Send>,
{
    let actor = actor.clone();
    let folder = turn.folder.clone();
    let asked = Asked { from: letter.from.clone(), to: letter.to.clone(), request, turn };
    let report = async move {
        let Answer { reply, usage, details } = actor.ask(asked).await.ok()??;
        let report = Report { reply: reply.map(|reply| letter.reply(reply)), usage, details };
        // If the lead is gone, the next one finds it there.
        if let Err(error) = report.save(&folder) {
            tracing::warn!(%error, "cannot keep a copy of the report");
        }
        Some(report)
    };
    report.boxed_local()
}
