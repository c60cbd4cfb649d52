//! One run's way into the journal.

use std::sync::{Arc, Mutex, PoisonError};

use spar_mailbox_schemas::Mode;

use super::{Entry, Writer};
use crate::{error::Result, model::mail::Mail};

/// Sees each piece of mail once it is in the journal.
pub type Observer = Arc<dyn Fn(&Mail) + Send + Sync>;

#[derive(Clone)]
pub struct Recorder {
    pub run: String,
    writer: Writer,
    observer: Observer,
    stamp: Arc<Mutex<Stamp>>,
}

/// Where the run stands, which all of its mail records.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub attempt: u32,
    pub gate: Option<Mode>,
}

impl Recorder {
    pub fn new(run: &str, writer: Writer, observer: Observer) -> Self {
        let stamp = Arc::new(Mutex::new(Stamp { attempt: 1, gate: None }));
        Self { run: run.into(), writer, observer, stamp }
    }

    pub fn stamp(&self) -> std::sync::MutexGuard<'_, Stamp> {
        self.stamp.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn post(&self, mail: impl Into<Mail>) -> Result<()> {
        self.record(vec![mail.into()], Vec::new()).await
    }

    /// Commits `mail` and `entries` together.
    pub async fn record(&self, mut mail: Vec<Mail>, mut entries: Vec<Entry>) -> Result<()> {
        let Stamp { attempt, gate } = *self.stamp();
        for mail in &mut mail {
            // Mail that ends a turn from before a crash brings that turn's stamp.
            if mail.attempt == 0 {
                (mail.attempt, mail.gate) = (attempt, gate);
            }
            tracing::debug!(run = self.run, from = %mail.from, to = %mail.to, "{}", mail.message.tag());
            entries.push(Entry::mail(&self.run, mail));
        }
        self.writer.write(entries).await?;
        mail.iter().for_each(|mail| (self.observer)(mail));
        Ok(())
    }
}
