//! Decodes a batch of spans. An empty span takes two bytes on the wire and hundreds once decoded,
//! so its parts are counted first.

use deedlog_command::Error;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::ExportTraceServiceRequest;

/// Once it is decompressed.
pub const MAX_BYTES: usize = 16 * 1024 * 1024;
/// Spans, attributes, events, links, and the items of attributes' lists.
const MAX_PARTS: usize = 500_000;
const MAX_DEPTH: usize = 64;

/// The messages of OTLP, as far as they hold others.
#[derive(Clone, Copy)]
enum Part {
    Request,
    ResourceSpans,
    Resource,
    ScopeSpans,
    Scope,
    Span,
    Event,
    Link,
    KeyValue,
    Value,
    Values,
    KeyValues,
    EntityRef,
    Text,
}

impl Part {
    /// What its field of this number holds, where that may be repeated or may nest.
    fn field(self, number: u32) -> Option<Self> {
        use Part::*;
        Some(match (self, number) {
            (Request, 1) => ResourceSpans,
            (ResourceSpans, 1) => Resource,
            (ResourceSpans, 2) => ScopeSpans,
            (Resource, 3) => EntityRef,
            (EntityRef, 3 | 4) => Text,
            (ScopeSpans, 1) => Scope,
            (ScopeSpans, 2) => Span,
            (Span, 11) => Event,
            (Span, 13) => Link,
            (Resource | KeyValues, 1) | (Scope | Event, 3) | (Link, 4) | (Span, 9) => KeyValue,
            (KeyValue, 2) | (Values, 1) => Value,
            (Value, 5) => Values,
            (Value, 6) => KeyValues,
            _ => return None,
        })
    }
}

pub fn decode(body: &[u8]) -> Result<ExportTraceServiceRequest, Error> {
    if count(body, Part::Request, 0) > MAX_PARTS {
        return Err(Error::Invalid(format!(
            "a batch holds at most {MAX_PARTS} spans, attributes and values, {MAX_DEPTH} levels deep"
        )));
    }
    ExportTraceServiceRequest::decode(body)
        .map_err(|error| Error::Invalid(format!("it is no OTLP batch of spans: {error}")))
}

/// Up to any field that is malformed, at which decoding fails too.
fn count(mut message: &[u8], part: Part, depth: usize) -> usize {
    if depth > MAX_DEPTH {
        return MAX_PARTS;
    }
    let mut parts = 0;
    while let Ok((number, wire_type)) = decode_key(&mut message) {
        let mut field = message;
        if skip_field(wire_type, number, &mut message, DecodeContext::default()).is_err() {
            break;
        }
        if let Some(inner) = part.field(number).filter(|_| wire_type == WireType::LengthDelimited) {
            let length = decode_varint(&mut field).unwrap_or_default() as usize;
            parts += 1 + count(&field[..length], inner, depth + 1);
        }
    }
    parts
}
