//! Stopping a run from another process.
//!
//! SIGTERM stops a lead with all of its teams. To stop one team of several, its marker is taken
//! away, and SIGUSR1 has each team look for its own.

use std::{fs, path::Path, time::Duration};

use nix::sys::signal::{Signal, kill};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Workspace;
use crate::error::{Context, Error, Result};

/// In the run's folder. It holds the id of the lead that listens for it.
const MARKER: &str = "pooled";
/// Several times what a lead needs to stop its agents and tidy up.
const PATIENCE: Duration = Duration::from_secs(60);

/// Cancels `cancel` when the run in `folder` is to stop by itself, until the guard is dropped.
pub fn listen(folder: &Path, cancel: CancellationToken) -> Result<DropGuard> {
    let mut nudges = signal(SignalKind::user_defined1()).cannot("listen for signals")?;
    let marker = folder.join(MARKER);
    fs::write(&marker, std::process::id().to_string()).cannot_at("write", &marker)?;
    let done = CancellationToken::new();
    tokio::spawn(done.clone().run_until_cancelled_owned(async move {
        while nudges.recv().await.is_some() && marker.exists() {}
        cancel.cancel();
    }));
    Ok(done.drop_guard())
}

impl Workspace {
    /// Stops `run`, and its lead's other runs too unless it is to go `alone`. Says whether it was running.
    pub(crate) async fn stop(&self, run: &str, alone: bool) -> Result<bool> {
        self.require_closed(run)?;
        let Some(lead) = self.lead_of(run)? else { return Ok(false) };
        // A lead in another container has no id here, and 0 would mean our own process group.
        if lead.as_raw() <= 0 {
            return Err(Error::usage(format!(
                "the lead of run {run} is out of this machine's reach"
            )));
        }
        let marker = self.journal.run_folder(run).join(MARKER);
        let is_in_batch = fs::read_to_string(&marker).is_ok_and(|pid| pid == lead.to_string());
        let request = if alone && is_in_batch {
            fs::remove_file(&marker).cannot_at("remove", &marker)?;
            Signal::SIGUSR1
        } else {
            Signal::SIGTERM
        };
        kill(lead, request).cannot(format_args!("signal the lead, pid {lead}"))?;
        // The lead may be suspended, or gone already.
        let _ = kill(lead, Signal::SIGCONT);
        let deadline = Instant::now() + PATIENCE;
        while self.lead_of(run)? == Some(lead) {
            if Instant::now() > deadline {
                return Err(Error::failure(format!("the lead of run {run} has not stopped"))
                    .hint(format!("`kill -9 {lead}` is safe: the run can still be resumed")));
            }
            sleep(Duration::from_millis(20)).await;
        }
        self.sweep().await.map(|()| true)
    }
}
