//! One typed end of a socket pair.

mod codec;

use std::{
    future::poll_fn,
    io::{
        self,
        ErrorKind::{BrokenPipe, ConnectionReset},
    },
    marker::PhantomData,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    task::{Poll, ready},
};

use futures_util::{SinkExt, StreamExt};
use interprocess::os::unix::uds_local_socket::tokio::Stream;
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::codec::Framed;

use self::codec::Codec;
pub use self::codec::MAX_FRAME;

/// Sends frames of type `Out` and receives frames of type `In`. Dropping it is the peer's EOF.
pub struct Link<Out, In> {
    frames: Framed<Stream, Codec<In>>,
    sends: PhantomData<fn(Out)>,
}

impl<Out: Serialize, In: DeserializeOwned> Link<Out, In> {
    /// A new link, and its far end, to become a child's stdin.
    pub(crate) fn pair() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = UnixStream::pair()?;
        Ok((Self::over(near)?, far.into()))
    }

    /// The link that this process was given as its stdin.
    pub(crate) fn inherited() -> io::Result<Self> {
        Self::over(io::stdin().as_fd().try_clone_to_owned()?.into())
    }

    fn over(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let stream = Stream::try_from(OwnedFd::from(socket))?;
        Ok(Self { frames: Framed::new(stream, Codec::default()), sends: PhantomData })
    }

    /// Sends one frame.
    pub async fn send(&mut self, frame: Out) -> io::Result<()> {
        self.frames.send(frame).await
    }

    /// Has one frame sent, together with any others, when [`receive`](Self::receive) next has to wait.
    pub async fn queue(&mut self, frame: Out) -> io::Result<()> {
        self.frames.feed(frame).await
    }

    /// The next frame, or `None` once the peer is gone. Safe to cancel.
    pub async fn receive(&mut self) -> io::Result<Option<In>> {
        let next = poll_fn(|context| match self.frames.poll_next_unpin(context) {
            Poll::Pending => {
                ready!(SinkExt::<Out>::poll_flush_unpin(&mut self.frames, context))?;
                Poll::Pending
            }
            ready => ready.map(Option::transpose),
        });
        match next.await {
            // This is how a peer's exit looks when it left frames unread.
            Err(error) if matches!(error.kind(), ConnectionReset | BrokenPipe) => Ok(None),
            other => other,
        }
    }
}
