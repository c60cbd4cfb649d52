//! Listening for Ctrl-C, SIGTERM and SIGHUP.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;
use tokio::signal::unix::{self, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::output::Exit;
use crate::{
    error::{Context, Result},
    views::terminal::say,
};

/// A token that the first signal cancels. `clear` takes any moving line off the terminal first.
pub fn listen(clear: impl Fn() + Clone + Send + 'static) -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    let hangup = (!ignores_hangups()).then_some(SignalKind::hangup());
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let mut signals = signal(kind).cannot("listen for signals")?;
        let cancel = cancel.clone();
        let clear = clear.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                clear();
                if cancel.is_cancelled() && kind == SignalKind::interrupt() {
                    // The actors see their sockets close, and clean up by themselves.
                    std::process::exit(Exit::Interrupted.code().into());
                }
                say("Stopping. Agents get 5 seconds; press Ctrl-C again to leave at once.");
                cancel.cancel();
            }
        });
    }
    Ok(cancel)
}

/// Under `nohup`, listening for SIGHUP would undo what the user asked for. A child inherits an
/// ignored signal, so one that survives its own hang-up tells us, without `unsafe`.
fn ignores_hangups() -> bool {
    let probe = std::process::Command::new("sh").args(["-c", "kill -HUP $$"]).status();
    probe.is_ok_and(|status| status.signal().is_none())
}

/// The same signals, for a command that must outlive them to clean up.
pub struct Signals([unix::Signal; 3]);

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).cannot("listen for signals");
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let [interrupt, terminate, hangup] = kinds.map(listen);
        Ok(Self([interrupt?, terminate?, hangup?]))
    }

    pub async fn next(&mut self) -> Signal {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Signal::SIGINT,
            _ = terminate.recv() => Signal::SIGTERM,
            _ = hangup.recv() => Signal::SIGHUP,
        }
    }
}
