//! The one thread that writes to the journal. It commits all that is waiting as one group.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    thread::JoinHandle,
};

use crossbeam_channel::{Receiver, Sender};
use nix::sys::signal::{Signal, raise};
use rusqlite::{Connection, params_from_iter, types::Value};
use tokio::sync::oneshot;

use super::fault;
use crate::error::{Context, Error, Result};

/// Senders wait for their commit, so the queue is never longer than the number of live tasks.
const QUEUE: usize = 4096;
/// For the chaos test: suspends the lead just before (odd) or after (even) its nth commit.
const FREEZE_AT: &str = "SPAR_FREEZE_AT";

/// One change to the journal.
pub struct Entry {
    sql: &'static str,
    params: Vec<Value>,
    /// Whether it must outlive a power cut, and not only a killed process.
    synced: bool,
}

impl Entry {
    pub(super) fn new(sql: &'static str, params: Vec<Value>) -> Self {
        Self { sql, params, synced: false }
    }

    pub(super) fn synced(self) -> Self {
        Self { synced: true, ..self }
    }
}

/// Builds an [`Entry`] from SQL and its parameters.
macro_rules! entry {
    ($sql:expr $(, $param:expr)* $(,)?) => {
        $crate::journal::Entry::new($sql, vec![$($param.to_owned().into()),*])
    };
}
pub(super) use entry;

struct Write {
    entries: Vec<Entry>,
    done: oneshot::Sender<Result<()>>,
}

#[derive(Clone)]
pub struct Writer {
    queue: Sender<Write>,
    /// After the queue, whose closing is what ends the thread.
    _thread: Arc<Thread>,
}

/// Is waited for, because only a connection that closes moves SQLite's log into the journal itself.
struct Thread(Option<JoinHandle<()>>);

impl Drop for Thread {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl Writer {
    pub(super) fn start(db: Connection, path: PathBuf) -> Result<Self> {
        let (sender, queue) = crossbeam_channel::bounded(QUEUE);
        let thread = std::thread::Builder::new().name("journal".into());
        let thread =
            thread.spawn(move || serve(&db, &path, &queue)).cannot("start the journal's writer")?;
        Ok(Self { queue: sender, _thread: Thread(Some(thread)).into() })
    }

    /// Commits all of `entries` or none.
    pub async fn write(&self, entries: impl Into<Vec<Entry>>) -> Result<()> {
        let (done, result) = oneshot::channel();
        let gone = || Error::failure("the journal's writer has stopped");
        self.queue.send(Write { entries: entries.into(), done }).map_err(|_| gone())?;
        result.await.map_err(|_| gone())?
    }
}

fn serve(db: &Connection, path: &Path, queue: &Receiver<Write>) {
    let freeze_at = std::env::var(FREEZE_AT).ok().and_then(|edge| edge.parse::<u64>().ok());
    let mut edges = 1..;
    let mut pass_edge = || {
        if edges.next() == freeze_at {
            let _ = raise(Signal::SIGSTOP);
        }
    };
    let mut is_synced = false;
    for first in queue {
        let group: Vec<_> = [first].into_iter().chain(queue.try_iter().take(QUEUE)).collect();
        pass_edge();
        tracing::trace!(writes = group.len(), "journal commit");
        let result = commit(db, &mut is_synced, &group).map_err(|error| fault(path, error));
        pass_edge();
        for write in group {
            // The sender may have stopped waiting.
            let _ = write.done.send(result.clone());
        }
    }
}

/// `is_synced` is how the connection is set now.
fn commit(db: &Connection, is_synced: &mut bool, group: &[Write]) -> rusqlite::Result<()> {
    let entries = || group.iter().flat_map(|write| &write.entries);
    // Cached, because preparing these takes longer than running them.
    let run = |sql| db.prepare_cached(sql)?.execute([]).map(drop);
    let synced = entries().any(|entry| entry.synced);
    if *is_synced != synced {
        db.pragma_update(None, "synchronous", if synced { "FULL" } else { "NORMAL" })?;
        *is_synced = synced;
    }
    run("BEGIN IMMEDIATE")?;
    let written = entries().try_for_each(|entry| {
        db.prepare_cached(entry.sql)?.execute(params_from_iter(&entry.params)).map(drop)
    });
    // SQLite rolls some failures back by itself, and then refuses to do so again.
    written.and_then(|()| run("COMMIT")).inspect_err(|_| _ = run("ROLLBACK"))
}
