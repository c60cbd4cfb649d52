//! One run's way into the journal.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use serde::Serialize;
use spar_mailbox_schemas::Mode;

use super::{Entry, Journal, Writer};
use crate::{
    error::Result,
    model::{
        mail::{Mail, Notice},
        step::StepId,
    },
};

/// Sees each piece of mail once it is in the journal.
pub type Observer = Arc<dyn Fn(&Mail) + Send + Sync>;

#[derive(Clone)]
pub struct Recorder {
    pub run: String,
    writer: Writer,
    observer: Observer,
    stamp: Arc<Mutex<Stamp>>,
    warnings: Arc<Mutex<HashSet<String>>>,
}

/// Where the run stands, which all of its mail records.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub attempt: u32,
    pub gate: Option<Mode>,
}

/// A step's result, with what else must enter the journal in the same commit.
pub struct Done<T> {
    pub value: T,
    pub mail: Vec<Mail>,
    pub entries: Vec<Entry>,
}

impl<T> Done<T> {
    pub fn new(value: T, mail: impl Into<Mail>) -> Self {
        Self { mail: vec![mail.into()], ..Self::quiet(value) }
    }

    pub fn quiet(value: T) -> Self {
        Self { value, mail: Vec::new(), entries: Vec::new() }
    }
}

impl Recorder {
    pub fn new(journal: &Journal, run: &str, observer: Observer) -> Result<Self> {
        Ok(Self {
            run: run.into(),
            writer: journal.writer()?,
            observer,
            stamp: Arc::new(Mutex::new(Stamp { attempt: 1, gate: None })),
            warnings: Arc::new(Mutex::new(journal.warnings(run)?.into_iter().collect())),
        })
    }

    /// For a process that is not the run's lead. Its mail says where the run last stood.
    pub fn from_outside(journal: &Journal, run: &str, observer: Observer) -> Result<Self> {
        let recorder = Self::new(journal, run, observer)?;
        if let Some(Mail { attempt, gate, .. }) = journal.last_mail(run)?.map(|last| last.mail) {
            *recorder.stamp() = Stamp { attempt, gate };
        }
        Ok(recorder)
    }

    /// Adds a warning to the outcome, unless it is there already.
    pub async fn warn(&self, text: impl Into<String>) -> Result<()> {
        let text = text.into();
        let is_new =
            self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone());
        if is_new { self.post(Notice::Warning { text }).await } else { Ok(()) }
    }

    /// Commits the result of a step.
    pub async fn commit<T: Serialize>(&self, id: &StepId, done: Done<T>) -> Result<T> {
        let Done { value, mail, mut entries } = done;
        entries.push(Entry::step(&self.run, id, &value));
        self.record(mail, entries).await.map(|()| value)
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
                mail.attempt = attempt;
                mail.gate = gate;
            }
            tracing::debug!(run = self.run, from = %mail.from, to = %mail.to, "{}", mail.message.tag());
            entries.push(Entry::mail(&self.run, mail));
        }
        self.writer.write(entries).await?;
        for mail in &mail {
            (self.observer)(mail);
        }
        Ok(())
    }
}
