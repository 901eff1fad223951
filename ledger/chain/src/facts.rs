//! Facts: the part of an event that is never erased, a MessagePack map of a few plain types.

use std::collections::BTreeMap;
use std::fmt;

use rmp::Marker;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The most bytes that encoded facts may take.
pub const MAX_BYTES: usize = 16 * 1024;
/// The most maps and arrays that may nest, the outer map included.
pub const MAX_DEPTH: usize = 32;
/// An empty map.
pub const EMPTY: &[u8] = &[0x80];

/// Why bytes or JSON are not valid facts.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum FactsError {
    #[error("facts take {0} bytes, over the limit of {MAX_BYTES}; put large values in content")]
    TooLarge(usize),
    #[error("facts nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("facts must be a map with string keys")]
    NotAMap,
    #[error("facts hold the key {0:?} twice")]
    RepeatedKey(String),
    #[error("facts may hold nil, bool, 64-bit integer, float64, str, array or map, not {0}")]
    ForbiddenType(&'static str),
    #[error("the number {0} in facts does not fit 64 bits; put it in content, or quote it")]
    NumberTooLarge(String),
    #[error("facts are not valid MessagePack")]
    Malformed,
    #[error("{0}")]
    Shape(String),
}

/// Checks that `bytes` are exactly one map of facts, within the limits.
pub fn check(bytes: &[u8]) -> Result<(), FactsError> {
    if bytes.len() > MAX_BYTES {
        return Err(FactsError::TooLarge(bytes.len()));
    }
    let mut rest = bytes;
    take(&mut rest)?;
    if rest.is_empty() { Ok(()) } else { Err(FactsError::Malformed) }
}

/// Checks the map at the front of `input`, and steps over it.
pub(crate) fn take<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], FactsError> {
    let start = *input;
    if !matches!(peek(input)?, Marker::FixMap(_) | Marker::Map16 | Marker::Map32) {
        return Err(FactsError::NotAMap);
    }
    skip_value(input, 0)?;
    let taken = &start[..start.len() - input.len()];
    if taken.len() > MAX_BYTES { Err(FactsError::TooLarge(taken.len())) } else { Ok(taken) }
}

fn peek(input: &[u8]) -> Result<Marker, FactsError> {
    input.first().map(|byte| Marker::from_u8(*byte)).ok_or(FactsError::Malformed)
}

pub(crate) fn take_str<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    let (text, rest) = rmp::decode::read_str_from_slice(*input).ok()?;
    *input = rest;
    Some(text)
}

/// As [`take_str`], and quicker for a short one in ASCII.
fn take_utf8<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rmp::decode::read_str_len(input).ok()?;
    input
        .split_off(..length as usize)
        .filter(|text| text.is_ascii() || str::from_utf8(text).is_ok())
}

fn skip_value(input: &mut &[u8], depth: usize) -> Result<(), FactsError> {
    use Marker as M;
    let width = match peek(input)? {
        M::Null | M::True | M::False | M::FixPos(_) | M::FixNeg(_) => 1,
        M::U8 | M::I8 => 2,
        M::U16 | M::I16 => 3,
        M::U32 | M::I32 => 5,
        M::U64 | M::I64 | M::F64 => 9,
        M::FixStr(_) | M::Str8 | M::Str16 | M::Str32 => {
            return take_utf8(input).map(drop).ok_or(FactsError::Malformed);
        }
        M::FixArray(_) | M::Array16 | M::Array32 | M::FixMap(_) | M::Map16 | M::Map32
            if depth == MAX_DEPTH =>
        {
            return Err(FactsError::TooDeep);
        }
        M::FixArray(_) | M::Array16 | M::Array32 => {
            let len = rmp::decode::read_array_len(input).map_err(|_| FactsError::Malformed)?;
            return (0..len).try_for_each(|_| skip_value(input, depth + 1));
        }
        M::FixMap(_) | M::Map16 | M::Map32 => return skip_map(input, depth),
        M::F32 => return Err(FactsError::ForbiddenType("float32")),
        M::Bin8 | M::Bin16 | M::Bin32 => return Err(FactsError::ForbiddenType("bin")),
        _ => return Err(FactsError::ForbiddenType("ext")),
    };
    *input = input.get(width..).ok_or(FactsError::Malformed)?;
    Ok(())
}

fn skip_map(input: &mut &[u8], depth: usize) -> Result<(), FactsError> {
    let len = rmp::decode::read_map_len(input).map_err(|_| FactsError::Malformed)?;
    let mut keys = Vec::with_capacity(len.min(32) as usize);
    for _ in 0..len {
        peek(input)?;
        keys.push(take_utf8(input).ok_or(FactsError::NotAMap)?);
        skip_value(input, depth + 1)?;
    }
    // Most keys differ in length, which is quicker to compare.
    keys.sort_unstable_by_key(|key| (key.len(), *key));
    match keys.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(FactsError::RepeatedKey(String::from_utf8_lossy(pair[0]).into_owned())),
        None => Ok(()),
    }
}

/// Encodes a struct as facts, with its field names as keys.
pub fn encode<T: Serialize>(facts: &T) -> Vec<u8> {
    rmp_serde::to_vec_named(facts).expect("typed facts hold only what MessagePack can encode")
}

/// Decodes facts into a struct.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FactsError> {
    rmp_serde::from_slice(bytes).map_err(|error| FactsError::Shape(error.to_string()))
}

/// Facts as JSON. A float that JSON cannot write becomes null.
pub fn to_json(bytes: &[u8]) -> Result<Value, FactsError> {
    check(bytes)?;
    read_json(&mut &bytes[..]).ok_or(FactsError::Malformed)
}

/// Maps are built here because `Value` would take some keys for serde_json's private markers.
fn read_json(input: &mut &[u8]) -> Option<Value> {
    match peek(input).ok()? {
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            let members = 0..rmp::decode::read_map_len(input).ok()?;
            members.map(|_| Some((take_str(input)?.to_owned(), read_json(input)?))).collect()
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            (0..rmp::decode::read_array_len(input).ok()?).map(|_| read_json(input)).collect()
        }
        _ => rmp_serde::from_read(input).ok(),
    }
}

/// Encodes a JSON object as facts, keeping its key order and each number's exact value.
pub fn from_json(text: &str) -> Result<Vec<u8>, FactsError> {
    // JSON may spend six bytes on a character, and more on white space.
    if text.len() > 16 * MAX_BYTES {
        return Err(FactsError::TooLarge(text.len()));
    }
    let mut bytes = Vec::with_capacity(text.len());
    write_json(parse(text)?, 0, &mut bytes)?;
    check(&bytes).map(|()| bytes)
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, FactsError> {
    serde_json::from_str(text).map_err(|error| FactsError::Shape(format!("facts: {error}")))
}

fn write_json(json: &RawValue, depth: usize, out: &mut Vec<u8>) -> Result<(), FactsError> {
    let text = json.get();
    match text.as_bytes().first() {
        Some(b'{' | b'[') if depth == MAX_DEPTH => return Err(FactsError::TooDeep),
        Some(b'{') => {
            let Members(members) = parse(text)?;
            let _ = rmp::encode::write_map_len(out, members.len() as u32);
            for (key, value) in members {
                put(out, &key);
                write_json(value, depth + 1, out)?;
            }
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = parse(text)?;
            let _ = rmp::encode::write_array_len(out, items.len() as u32);
            items.into_iter().try_for_each(|item| write_json(item, depth + 1, out))?;
        }
        Some(b'"') => put(out, &parse::<String>(text)?),
        Some(b't' | b'f' | b'n') => put(out, &parse::<Option<bool>>(text)?),
        _ => match (text.parse::<u64>(), text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(unsigned), ..) => put(out, &unsigned),
            (_, Ok(signed), _) => put(out, &signed),
            (.., Ok(float)) if float.is_finite() && text.contains(['.', 'e', 'E']) => {
                put(out, &float)
            }
            _ => return Err(FactsError::NumberTooLarge(text.chars().take(40).collect())),
        },
    }
    Ok(())
}

pub(crate) fn put<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    rmp_serde::encode::write(out, value).expect("a plain value encodes into memory");
}

/// An object's members in order, repeated keys included, which a map type would hide.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Whether two encodings hold the same facts, whatever their key order and integer widths.
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[derive(Deserialize, PartialEq)]
    #[serde(untagged)]
    enum Fact {
        Nil(()),
        Bool(bool),
        Unsigned(u64),
        Signed(i64),
        Float(f64),
        Str(String),
        Array(Vec<Fact>),
        Map(BTreeMap<String, Fact>),
    }
    a == b || matches!((decode::<Fact>(a), decode::<Fact>(b)), (Ok(a), Ok(b)) if a == b)
}
