//! Protobuf, with a limit on a message's fields. An empty item of a list takes two bytes on the wire
//! and hundreds once decoded, so the limit on bytes alone would let one request take gigabytes.

use std::marker::PhantomData;

use bytes::Buf;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder};
use tonic_prost::{ProstDecoder, ProstEncoder};

const MAX_FIELDS: usize = 200_000;

pub(crate) struct Bounded<T, U>(PhantomData<(T, U)>);

pub(crate) struct BoundedDecoder<U>(ProstDecoder<U>);

impl<T, U> Default for Bounded<T, U> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Message + 'static, U: Message + Default + 'static> Codec for Bounded<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = BoundedDecoder<U>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self::Decoder {
        BoundedDecoder(ProstDecoder::default())
    }
}

impl<U: Message + Default> Decoder for BoundedDecoder<U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        if message.remaining() > 2 * MAX_FIELDS && fields(message.chunk()).nth(MAX_FIELDS).is_some()
        {
            return Err(Status::invalid_argument(format!(
                "a message holds at most {MAX_FIELDS} fields and items of lists"
            )));
        }
        self.0.decode(message)
    }
}

/// The outermost fields, up to any that is malformed.
fn fields(mut message: &[u8]) -> impl Iterator<Item = ()> {
    std::iter::from_fn(move || {
        let (tag, wire_type) = decode_key(&mut message).ok()?;
        skip_field(wire_type, tag, &mut message, DecodeContext::default()).ok()
    })
}
