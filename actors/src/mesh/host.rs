//! The main loop of an actor process.

use std::io;

use futures_util::{StreamExt, stream::FuturesOrdered};
use spar_mailbox_schemas::{Address, Role};
use tokio_util::sync::CancellationToken;

use super::{FromActor, PROTOCOL, ToActor};
use crate::{
    link::Link,
    process::Launcher,
    roles::{self, Coordinator, Critic, Implementer, Reviewer, Taker, Worker},
};

/// Plays one role for the lead at the other end of stdin, until that end closes.
pub async fn host() -> io::Result<()> {
    let mut link = Link::inherited()?;
    let address = match link.receive().await? {
        Some(ToActor::Hello { protocol: PROTOCOL, address }) => address,
        Some(_) => return link.send(FromActor::Ready { protocol: PROTOCOL }).await,
        None => return Ok(()),
    };
    match address.role() {
        Role::Implementer => serve::<Implementer>(link, address).await,
        Role::Critic => serve::<Critic>(link, address).await,
        Role::Worker => serve::<Worker>(link, address).await,
        Role::Reviewer => serve::<Reviewer>(link, address).await,
        Role::Coordinator => serve::<Coordinator>(link, address).await,
        Role::Lead => Err(io::Error::other("the lead is not an actor")),
    }
}

async fn serve<A: roles::Role>(
    mut link: Link<FromActor, ToActor>,
    address: Address,
) -> io::Result<()> {
    let cancel = CancellationToken::new();
    let actor = A::start(Taker { launcher: Launcher::inherited()?, cancel: cancel.clone() });
    let mut pending = FuturesOrdered::new();
    // The actor takes turns in its own task, so this loop is always free to hear a ping or EOF.
    let relay = async {
        link.send(FromActor::Ready { protocol: PROTOCOL }).await?;
        loop {
            tokio::select! {
                frame = link.receive() => match frame? {
                    Some(ToActor::Ping) => link.send(FromActor::Pong).await?,
                    Some(ToActor::Cue(letter)) => link.queue(FromActor::Post(letter)).await?,
                    Some(ToActor::Request(letter, turn)) => pending.push_back(A::deliver(&actor, letter, *turn)?),
                    Some(ToActor::Reply(letter)) => {
                        tracing::trace!(%address, from = %letter.from, "answered");
                    }
                    Some(ToActor::Hello { .. }) => return Err(io::Error::other("a second hello")),
                    None => return Ok(()),
                },
                Some(report) = pending.next() => match report {
                    Some(report) => link.send(FromActor::Finished(report)).await?,
                    None => return Err(io::Error::other("the role stopped")),
                },
            }
        }
    };
    let result = relay.await;
    cancel.cancel();
    // A turn that has its result by now still leaves its report.
    while pending.next().await.is_some() {}
    result.or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}
