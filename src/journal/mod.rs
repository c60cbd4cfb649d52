//! The journal: one SQLite file for a repository's runs, their mail and their finished steps.
//!
//! Each subject has a module that holds its reads, as methods of [`Journal`], and its writes, as
//! constructors of [`Entry`]. Only the [`Writer`] writes.

mod inputs;
mod issues;
mod jobs;
mod lease;
mod mail;
mod recorder;
pub mod runs;
mod steps;
pub mod turns;
mod writer;

use std::{
    cell::OnceCell,
    fmt::Display,
    path::{Path, PathBuf},
    time::Duration,
};

pub use lease::Lease;
pub use recorder::{Done, Observer, Recorder};
use rusqlite::{Connection, OpenFlags, Params, Row, types::Type};
use serde::{Serialize, de::DeserializeOwned};
pub use writer::{Entry, Writer};

use crate::{
    error::{Error, Result},
    files,
};

/// Migration `n` takes a journal from version `n` to `n + 1`. A released one never changes.
const MIGRATIONS: [&str; 5] = [
    include_str!("v1.sql"),
    include_str!("v2.sql"),
    include_str!("v3.sql"),
    include_str!("v4.sql"),
    include_str!("v5.sql"),
];
/// Writers hold the lock for milliseconds, so only a suspended one lasts this long.
const BUSY_LIMIT: Duration = Duration::from_secs(120);

/// A connection for reading.
pub struct Journal {
    folder: PathBuf,
    db: Connection,
    writer: OnceCell<Writer>,
    /// Of all who wait for a change, only the first polls.
    poller: tokio::sync::Mutex<()>,
}

impl Journal {
    /// Opens the journal in `folder`, creating it or bringing it up to date if need be.
    pub async fn open(folder: &Path) -> Result<Self> {
        let path = file_in(folder);
        // SQLite does not wait for others while it switches a new file to WAL.
        let _lock = files::lock(&folder.join("journal.lock")).await?;
        if !path.exists() {
            // SQLite gives its side files the mode of this one.
            files::private_file(&path)?;
        }
        let mut db = connect(&path)?;
        let fault = |error| fault(&path, error);
        let version: u32 =
            db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(fault)?;
        let Some(pending) = MIGRATIONS.get(version as usize..) else {
            let path = path.display();
            let known = MIGRATIONS.len();
            return Err(Error::usage(format!(
                "{path} has format {version}, and this spar knows only up to {known}"
            ))
            .hint("a newer spar wrote it; upgrade spar. Nothing was changed"));
        };
        if !pending.is_empty() {
            migrate(&mut db, pending).map_err(fault)?;
        }
        Ok(Self { folder: folder.into(), db, writer: OnceCell::new(), poller: Default::default() })
    }

    pub fn exists(folder: &Path) -> bool {
        file_in(folder).exists()
    }

    /// All the teams of a lead share it, so that their commits are grouped.
    pub fn writer(&self) -> Result<Writer> {
        if let Some(writer) = self.writer.get() {
            return Ok(writer.clone());
        }
        let path = file_in(&self.folder);
        let writer = Writer::start(connect(&path)?, path)?;
        Ok(self.writer.get_or_init(|| writer).clone())
    }

    /// A number that changes with every commit, by any process.
    pub fn version(&self) -> Option<i64> {
        self.one("PRAGMA data_version", [], |row| row.get(0)).ok().flatten()
    }

    /// Returns once the journal is no longer at `version`, and never sooner than after `period`.
    pub async fn changed(&self, version: Option<i64>, period: Duration) {
        tokio::time::sleep(period).await;
        // Look before queueing, since the first in the queue may be waiting for a later version.
        if self.version() == version {
            let _first = self.poller.lock().await;
            while self.version() == version {
                tokio::time::sleep(period).await;
            }
        }
    }

    /// Where a run keeps its prompts, transcripts and the output of its checks.
    pub fn run_folder(&self, run: &str) -> PathBuf {
        self.folder.join("runs").join(run)
    }

    /// Where a stored path in `run`'s folder is now, since the repository may have been moved or copied.
    pub fn own_path(&self, run: &str, stored: &Path) -> PathBuf {
        let folder = stored.ancestors().find(|folder| folder.ends_with(run));
        let rest = folder.and_then(|folder| stored.strip_prefix(folder).ok());
        rest.map_or_else(|| stored.into(), |rest| self.run_folder(run).join(rest))
    }

    /// The plain log of gate results.
    pub fn log_file(&self) -> PathBuf {
        self.folder.join("pipeline.log")
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows =
            || self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>();
        rows().map_err(|error| fault(&file_in(&self.folder), error))
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }
}

fn file_in(folder: &Path) -> PathBuf {
    folder.join("journal.db")
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let open = || {
        let db = Connection::open_with_flags(path, flags)?;
        db.busy_timeout(BUSY_LIMIT)?;
        db.pragma_update(None, "foreign_keys", true)?;
        db.pragma_update(None, "synchronous", "NORMAL")?;
        // On macOS a plain sync stops at the disk's cache.
        db.pragma_update(None, "fullfsync", true)?;
        db.set_prepared_statement_cache_capacity(64);
        // Each checkpoint syncs twice, so they are made at 16 MiB and not at 4.
        db.pragma_update(None, "wal_autocheckpoint", 4000)?;
        Ok(db)
    };
    open().map_err(|error: rusqlite::Error| fault(path, error))
}

fn migrate(db: &mut Connection, pending: &[&str]) -> rusqlite::Result<()> {
    db.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    transaction.commit()
}

fn fault(path: &Path, error: rusqlite::Error) -> Error {
    use rusqlite::ErrorCode::{
        DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase, SystemIoFailure,
    };
    let failure = |problem: &dyn Display| {
        Error::failure(format!("the journal {} {problem}: {error}", path.display()))
    };
    let unreadable = matches!(error, rusqlite::Error::FromSqlConversionFailure(..));
    let fault = match error.sqlite_error_code() {
        code if unreadable || matches!(code, Some(DatabaseCorrupt | NotADatabase)) => failure(
            &"is damaged",
        )
        .hint(
            "spar left it as it is. Move it aside, with its -wal and -shm files, to start a new \
                 one; branches and refs/spar/ keep the work",
        ),
        Some(DiskFull | SystemIoFailure) => failure(&"cannot be written")
            .hint("the disk may be full. Free some space, then run `spar resume`"),
        Some(DatabaseBusy) => {
            failure(&"stayed locked").hint("another spar process may be suspended")
        }
        _ => failure(&"cannot be used"),
    };
    fault.caused_by(error)
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys and UTF-8 paths")
}

/// Reads a column of JSON, where NULL counts as `null`.
fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null")).map_err(
        |error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()),
    )
}

#[cfg(test)]
mod tests;
