//! The rule for ids and stream names. It makes them safe to keep for ever, in a key or a subject.

/// The most bytes in an id.
pub const MAX_ID_BYTES: usize = 128;

/// Whether `name` is 1 to `max_bytes` bytes of `A-Z a-z 0-9 . _ : / -`.
pub fn is_name(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:/-".contains(&byte))
}
