//! Cuts what a coding agent sent or got, where that is too large to record whole.

use serde_json::Value;

use crate::secrets::Masker;

/// Of one prompt, one call's arguments, or one result, as JSON.
pub const MAX_BYTES: usize = 1024 * 1024;
/// The mark, and the name of the member that holds it, take less.
const MARK_BYTES: usize = 1024;
/// A member no larger than this stays whole, such as the path beside a file's text.
const SMALL_BYTES: usize = 4096;
const MAX_MEMBERS: usize = 64;
/// How far beyond the cut secrets are sought, since half of one would not be recognised.
const MASKED_BEYOND: usize = 64 * 1024;

/// Says whether it cut anything. Each text that is cut ends in a mark with the length and the hash of the whole.
pub fn to_limit(value: &mut Value) -> bool {
    if size(value) <= MAX_BYTES {
        return false;
    }
    if let Some(members) = value.as_object_mut().filter(|members| members.len() <= MAX_MEMBERS) {
        let (large, small): (Vec<_>, Vec<_>) = members
            .values_mut()
            .map(|it| (size(it), it))
            .partition(|(size, _)| *size > SMALL_BYTES);
        let room = (MAX_BYTES - small.len() * SMALL_BYTES) / large.len().max(1);
        large
            .into_iter()
            .filter(|(size, _)| *size > room - MARK_BYTES)
            .for_each(|(_, it)| cut(it, room));
    }
    if size(value) > MAX_BYTES {
        cut(value, MAX_BYTES);
    }
    true
}

fn cut(value: &mut Value, room: usize) {
    let masker = Masker::default();
    let whole = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut head =
        masker.text(&whole[..whole.floor_char_boundary(room + MASKED_BEYOND)]).into_owned();
    let mut left = room - MARK_BYTES;
    let is_too_far = |(_, char): &(usize, char)| {
        let escaped = match char {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => char.len_utf8(),
        };
        left = left.saturating_sub(escaped);
        left == 0
    };
    let end = head.char_indices().find(is_too_far).map_or(head.len(), |(at, _)| at);
    head.truncate(end);
    let hash = blake3::hash(whole.as_bytes());
    *value =
        format!("{head}… [cut: the whole has {} bytes, and the BLAKE3 hash {hash}]", whole.len())
            .into();
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}
