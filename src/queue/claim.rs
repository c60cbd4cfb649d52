//! Taking an item from the queue. A claim that is not renewed lapses, and another machine gets it.

use std::time::Duration;

use async_nats::jetstream::{
    AckKind, Message,
    consumer::{PullConsumer, pull},
};
use futures_util::StreamExt;
use jiff::Timestamp;

use super::{Queue, Shelf, key_of};
use crate::error::Result;

pub const TIMEOUT: Duration = Duration::from_secs(60);
/// The one consumer, which all machines share.
const CONSUMER: &str = "machines";
/// How long one request for an item stays open.
const PULL: Duration = Duration::from_secs(2);
/// A claim is renewed this often within its timeout, so that one late renewal does not lose it.
const RENEWALS: u32 = 4;

pub struct Claim {
    message: Message,
    /// How often it must be renewed.
    pub period: Duration,
}

impl Queue {
    async fn consumer(&self) -> Result<PullConsumer> {
        let config = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_wait: self.claim_timeout,
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let items = self.stream(Shelf::Items);
        self.persist(async || items.get_or_create_consumer(CONSUMER, config.clone()).await).await
    }

    /// The next item, if one comes within a few seconds.
    pub async fn claim(&self) -> Result<Option<Claim>> {
        let consumer = self.consumer().await?;
        let period = consumer.cached_info().config.ack_wait / RENEWALS;
        let pull = async || consumer.batch().max_messages(1).expires(PULL).messages().await;
        let message = self.persist(pull).await?.next().await;
        Ok(message.and_then(Result::ok).map(|message| Claim { message, period }))
    }

    /// Whether no machine is running an item, or waiting for one.
    pub async fn is_unserved(&self) -> Result<bool> {
        let consumer = self.consumer().await?;
        Ok(consumer.cached_info().num_ack_pending + consumer.cached_info().num_waiting == 0)
    }

    /// Takes back those of `keys` that no machine has claimed, and returns them.
    pub async fn withdraw<'a>(&self, keys: &'a [String]) -> Result<Vec<&'a str>> {
        let mut withdrawn = Vec::new();
        // From the end, which machines reach last.
        for key in keys.iter().rev() {
            let claimed = self.consumer().await?.cached_info().delivered.stream_sequence;
            if self.place_of(Shelf::Items, key).await?.is_some_and(|place| place > claimed) {
                self.remove(Shelf::Items, key).await?;
                withdrawn.push(key.as_str());
            }
        }
        Ok(withdrawn)
    }
}

impl Claim {
    pub fn key(&self) -> &str {
        key_of(&self.message.subject)
    }

    pub fn item(&self) -> &[u8] {
        &self.message.payload
    }

    /// When the item was published, by the broker's clock.
    pub fn published(&self) -> Timestamp {
        let nanos = self.message.info().map_or(0, |info| info.published.unix_timestamp_nanos());
        Timestamp::from_nanosecond(nanos).unwrap_or_default()
    }

    /// How many times the item has been claimed, this time included.
    pub fn count(&self) -> i64 {
        self.message.info().map_or(1, |info| info.delivered)
    }

    pub async fn renew(&self) {
        self.answer(AckKind::Progress).await;
    }

    /// Hands the item to another machine at once.
    pub async fn release(&self) {
        self.answer(AckKind::Nak(None)).await;
    }

    /// Takes the item off the queue.
    pub async fn close(&self) {
        self.answer(AckKind::Ack).await;
    }

    /// If this is lost the claim lapses, and whoever gets it next sees whether it has an outcome.
    async fn answer(&self, kind: AckKind) {
        let _ = tokio::time::timeout(self.period, self.message.double_ack_with(kind)).await;
    }
}
