//! Length-delimited bincode frames. No other module knows about bincode.

use std::{io, marker::PhantomData};

use bincode::config::{self, Config};
use bytes::BytesMut;
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::codec::{Decoder, Encoder, LengthDelimitedCodec};

/// The most bytes in one frame.
pub const MAX_FRAME: usize = 64 << 20;

/// Without a limit, a few bytes can claim a string large enough to abort the process.
fn bounded() -> impl Config {
    config::standard().with_limit::<MAX_FRAME>()
}

pub struct Codec<In> {
    lengths: LengthDelimitedCodec,
    decodes: PhantomData<fn() -> In>,
}

impl<In> Default for Codec<In> {
    fn default() -> Self {
        let lengths = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec();
        Self { lengths, decodes: PhantomData }
    }
}

impl<In, Out: Serialize> Encoder<Out> for Codec<In> {
    type Error = io::Error;

    fn encode(&mut self, frame: Out, buffer: &mut BytesMut) -> io::Result<()> {
        let bytes = bincode::serde::encode_to_vec(frame, bounded()).map_err(io::Error::other)?;
        if bytes.len() > MAX_FRAME {
            let size = bytes.len() >> 20;
            let limit = MAX_FRAME >> 20;
            return Err(io::Error::other(format!("a frame of {size} MiB is over {limit} MiB")));
        }
        self.lengths.encode(bytes::Bytes::from(bytes), buffer)
    }
}

impl<In: DeserializeOwned> Decoder for Codec<In> {
    type Item = In;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<In>> {
        let Some(bytes) = self.lengths.decode(buffer)? else { return Ok(None) };
        match bincode::serde::decode_from_slice(&bytes, bounded()).map_err(io::Error::other)? {
            (frame, used) if used == bytes.len() => Ok(Some(frame)),
            _ => Err(io::Error::other("a frame has bytes left over")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use spar_mailbox_schemas::{Address, ContextRequest, Letter};

    use super::*;
    use crate::mesh::{FromActor, ToActor};

    fn framed(body: &[u8]) -> BytesMut {
        [&(body.len() as u32).to_be_bytes(), body].concat().as_slice().into()
    }

    #[test]
    fn a_claim_to_a_huge_size_is_refused_at_once() {
        let mut huge_string = framed(&[253, 255, 255, 255, 255, 255, 255, 255, 127]);
        assert!(Codec::<String>::default().decode(&mut huge_string).is_err());
        let mut huge_frame = BytesMut::from(&[255; 4][..]);
        assert!(Codec::<String>::default().decode(&mut huge_frame).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn frames_arrive_whole_however_the_bytes_are_cut(
            questions in prop::collection::vec(".{0,300}", 1..6),
            chunk in 1usize..64,
        ) {
            let ask = |question| ContextRequest { task: "1".into(), question };
            let sent: Vec<_> = questions
                .into_iter()
                .map(|question| Letter::request(Address::Lead, Address::Implementer, ask(question)))
                .collect();
            let (mut codec, mut wire) = (Codec::<Letter>::default(), BytesMut::new());
            sent.iter().try_for_each(|letter| codec.encode(letter, &mut wire))?;
            let (mut buffer, mut received) = (BytesMut::new(), Vec::new());
            for piece in wire.chunks(chunk) {
                buffer.extend_from_slice(piece);
                while let Some(letter) = codec.decode(&mut buffer)? {
                    received.push(letter);
                }
            }
            prop_assert_eq!(received, sent);
        }

        #[test]
        fn any_whole_frame_is_consumed_without_a_panic(
            variant in 0u8..5,
            noise in prop::collection::vec(prop_oneof![0u8..20, any::<u8>()], 0..200),
        ) {
            let mut to = framed(&[&[variant], &noise[..]].concat());
            let mut from = to.clone();
            prop_assert!(!matches!(Codec::<ToActor>::default().decode(&mut to), Ok(None)));
            prop_assert!(!matches!(Codec::<FromActor>::default().decode(&mut from), Ok(None)));
            prop_assert!(to.is_empty() && from.is_empty());
        }
    }
}
