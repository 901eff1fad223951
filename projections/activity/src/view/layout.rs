//! The index's keys and values.

use deedlog_engine::ViewError;
use roaring::RoaringBitmap;

use super::Field;

pub(super) const COUNT_KEY: &[u8] = b"n";
/// A zone is 1,024 rows, whose times are stored together.
pub(super) const ZONE_BITS: u32 = 10;
/// A chunk is 65,536 rows, whose bitmaps and zone bounds are stored together.
pub(super) const CHUNK_BITS: u32 = 16;

fn numbered(tag: &[u8], number: u32) -> Vec<u8> {
    [tag, &number.to_be_bytes()].concat()
}

pub(super) fn row_key(number: u32) -> Vec<u8> {
    numbered(b"r", number)
}

pub(super) fn id_key(id: &str) -> Vec<u8> {
    [b"i", id.as_bytes()].concat()
}

pub(super) fn times_key(zone: u32) -> Vec<u8> {
    numbered(b"t", zone)
}

pub(super) fn bounds_key(chunk: u32) -> Vec<u8> {
    numbered(b"z", chunk)
}

/// With no value, the start of a field's keys in that chunk.
pub(super) fn bitmap_key(field: Field, value: &str, chunk: u32) -> Vec<u8> {
    [b"b", &chunk.to_be_bytes()[..], &[field as u8], value.as_bytes()].concat()
}

/// RocksDB's checksums have vouched for the bytes.
pub(super) fn decode_bitmap(bytes: &[u8]) -> Result<RoaringBitmap, ViewError> {
    RoaringBitmap::deserialize_unchecked_from(bytes).map_err(ViewError::damaged)
}

pub(super) fn encode_bitmap(bitmap: &RoaringBitmap) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(bitmap.serialized_size());
    bitmap.serialize_into(&mut bytes).expect("a bitmap encodes into memory");
    bytes
}

pub(super) fn decode_times(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|time| i64::from_le_bytes(*time))
}
