//! A shared queue on NATS JetStream: three streams of JSON, for items, outcomes and mail.
//!
//! Every call is one request that carries its own position, so a broker that restarts loses no
//! subscription. A subject takes one item and one outcome, which is what makes a run count once.

mod address;
mod claim;

use std::{cell::Cell, time::Duration};

pub use address::Address;
use async_nats::jetstream::{
    self,
    context::PublishErrorKind,
    message::PublishMessage,
    stream::{
        Config, DiscardPolicy, RawMessageError, RawMessageErrorKind, RetentionPolicy, Stream,
    },
};
pub use claim::Claim;
use futures_util::future::try_join_all;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep};

use crate::{
    error::{Context, Error, Result},
    inputs::{config::Config as Settings, text::headline},
    macros::regex,
    model::mail::{Body, Envelope, Notice},
    publish,
};

/// How long a broker may be away before a call gives up.
const OUTAGE_LIMIT: Duration = Duration::from_mins(10);
/// How often a reader that has caught up looks for more.
pub const POLL: Duration = Duration::from_millis(200);
const PAGE: u64 = 256;
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// Of each stream. Some accounts refuse one that has no limit.
const MAX_BYTES: i64 = 256 << 20;
/// Left free in a message for its headers.
const HEADERS: usize = 256;

#[derive(Clone, Copy)]
pub enum Shelf {
    Items,
    Outcomes,
    Mail,
}

pub struct Queue {
    address: Address,
    context: jetstream::Context,
    /// In the item of [`Shelf`].
    streams: [Stream; 3],
    claim_timeout: Duration,
    /// Tells the user why nothing is happening.
    say: fn(&str),
    is_away: Cell<bool>,
}

impl Shelf {
    fn name(self) -> &'static str {
        ["orders", "outcomes", "mail"][self as usize]
    }

    fn config(self, queue: &str) -> Config {
        let config = Config {
            name: format!("spar_{queue}_{}", self.name()),
            subjects: vec![format!("spar.{queue}.{}.*", self.name())],
            max_age: KEPT_FOR,
            max_bytes: MAX_BYTES,
            // Only mail may be lost to make room.
            discard: DiscardPolicy::New,
            ..Config::default()
        };
        match self {
            Self::Items => Config { retention: RetentionPolicy::WorkQueue, ..config },
            Self::Outcomes => config,
            Self::Mail => Config { discard: DiscardPolicy::Old, ..config },
        }
    }
}

impl Queue {
    /// Connects, and creates the queue if it is new.
    pub async fn open(address: &Address, settings: &Settings, say: fn(&str)) -> Result<Self> {
        let context = jetstream::new(address.connect(settings).await?);
        let open = async |shelf: Shelf| {
            context.get_or_create_stream(shelf.config(&address.name)).await.map_err(|error| {
                let hint = if regex!(r"(?i)insufficient|maximum|exceed|limit").is_match(&error.to_string()) { "the account needs room for three streams of 256 MiB each, or create them with less" } else { "the server needs JetStream, which `nats-server --jetstream` turns on" };
                Error::failure(format!("cannot open the queue at {address}: {error}")).caused_by(error).hint(hint)
            })
        };
        let streams =
            [open(Shelf::Items).await?, open(Shelf::Outcomes).await?, open(Shelf::Mail).await?];
        let claim_timeout = settings.queue.claim_timeout.map_or(claim::TIMEOUT, |set| set.get());
        Ok(Self {
            address: address.clone(),
            context,
            streams,
            claim_timeout,
            say,
            is_away: false.into(),
        })
    }

    fn stream(&self, shelf: Shelf) -> &Stream {
        &self.streams[shelf as usize]
    }

    fn subject(&self, shelf: Shelf, key: &str) -> String {
        format!("spar.{}.{}.{key}", self.address.name, shelf.name())
    }

    /// Tries `call` until the broker answers it.
    async fn persist<T, E: std::fmt::Display + Into<Box<dyn std::error::Error + Send + Sync>>>(
        &self,
        call: impl AsyncFn() -> Result<T, E>,
    ) -> Result<T> {
        let deadline = Instant::now() + OUTAGE_LIMIT;
        loop {
            match call().await {
                Err(error) if Instant::now() < deadline => {
                    if !self.is_away.replace(true) {
                        let why = headline(&error.to_string(), 200);
                        (self.say)(&format!(
                            "The queue does not answer ({why}). Trying for 10 minutes."
                        ));
                    }
                }
                result => {
                    if result.is_ok() && self.is_away.take() {
                        (self.say)("The queue answers again.");
                    }
                    return result.cannot(format_args!("use the queue at {}", self.address));
                }
            }
            sleep(POLL).await;
        }
    }

    /// `value` as a message, unless it is larger than the server takes.
    pub fn encode(&self, value: &impl Serialize) -> Result<PublishMessage> {
        let json = publish::Body::of(value)?.as_str().to_owned();
        let limit = self.context.client().server_info().max_payload.saturating_sub(HEADERS);
        if json.len() > limit {
            return Err(Error::usage(format!(
                "it takes {} bytes, and the queue's limit is {limit}",
                json.len()
            ))
            .hint("raise `max_payload` on the NATS server"));
        }
        Ok(PublishMessage::build().payload(json.into()))
    }

    /// Stores `message` under `key`, unless something is there.
    pub async fn put(&self, shelf: Shelf, key: &str, message: PublishMessage) -> Result<()> {
        self.publish(self.subject(shelf, key), message.expected_last_subject_sequence(0)).await
    }

    /// Adds to a run's mail. Sending the same twice, as after an outage, adds it once.
    pub async fn post(&self, mut envelope: Envelope) -> Result<()> {
        // A path means nothing on another machine.
        envelope.mail.files = None;
        let message = self.encode(&envelope).or_else(|_| {
            let text = format!("A {} was too large for the queue.", envelope.mail.message.tag());
            envelope.mail.message = Body::Notice(Notice::Warning { text });
            self.encode(&envelope)
        })?;
        let message = message.message_id(format!("{}/{}", envelope.run, envelope.seq));
        self.publish(self.subject(Shelf::Mail, &envelope.run), message).await
    }

    async fn publish(&self, subject: String, message: PublishMessage) -> Result<()> {
        self.persist(async || {
            match self.context.send_publish(subject.clone(), message.clone()).await?.await {
                Err(error) if error.kind() != PublishErrorKind::WrongLastSequence => Err(error),
                _ => Ok(()),
            }
        })
        .await
    }

    /// The place in its stream of what is under `key`.
    pub async fn place_of(&self, shelf: Shelf, key: &str) -> Result<Option<u64>> {
        let subject = self.subject(shelf, key);
        let found = self.persist(async || {
            found(self.stream(shelf).get_last_raw_message_by_subject(&subject).await)
        });
        Ok(found.await?.map(|message| message.sequence))
    }

    /// By its place, because in NATS 2.9 purging a subject can also move the stream's consumers.
    pub async fn remove(&self, shelf: Shelf, key: &str) -> Result<()> {
        let stream = self.stream(shelf);
        let subject = self.subject(shelf, key);
        let remove = async || -> Result<(), async_nats::Error> {
            if let Some(message) = found(stream.get_last_raw_message_by_subject(&subject).await)? {
                stream.delete_message(message.sequence).await?;
            }
            Ok(())
        };
        self.persist(remove).await
    }

    /// The page that follows `place`, which is moved past it, with each value's key. `None` at the end.
    pub async fn read<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        place: &mut u64,
    ) -> Result<Option<Vec<(String, T)>>> {
        let stream = self.stream(shelf);
        let state = self.persist(async || stream.get_info().await).await?.state;
        let first = state.first_sequence.max(*place + 1);
        let last = state.last_sequence.min(first + PAGE - 1);
        if first > last {
            return Ok(None);
        }
        let get = |at| self.persist(async move || found(stream.get_raw_message(at).await));
        let page = try_join_all((first..=last).map(get)).await?;
        *place = last;
        let decode = |message: jetstream::message::StreamMessage| {
            let value = serde_json::from_slice(&message.payload);
            let value =
                value.inspect_err(|error| tracing::warn!(%error, "skipped a message")).ok()?;
            Some((key_of(&message.subject).into(), value))
        };
        Ok(Some(page.into_iter().flatten().filter_map(decode).collect()))
    }
}

fn key_of(subject: &str) -> &str {
    subject.rsplit('.').next().unwrap_or_default()
}

fn found<T>(result: Result<T, RawMessageError>) -> Result<Option<T>, RawMessageError> {
    match result {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        result => result.map(Some),
    }
}
