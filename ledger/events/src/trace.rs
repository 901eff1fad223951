//! The `traceparent` of W3C Trace Context. It is hex of a fixed length, so it is safe to keep for ever.

/// The value in its version 00 form, if it is well formed. A later version may add fields, which are dropped.
pub fn parent(text: &str) -> Option<String> {
    let mut fields = text.trim_matches([' ', '\t']).splitn(5, '-');
    let mut hex = |digits: usize| {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        fields.next().filter(|field| field.len() == digits && field.bytes().all(is_digit))
    };
    let version = hex(2)?;
    let trace = hex(32)?;
    let span = hex(16)?;
    let flags = hex(2)?;
    let is_set = |id: &str| id.bytes().any(|digit| digit != b'0');
    let is_whole = version != "00" || fields.next().is_none();
    (version != "ff" && is_whole && is_set(trace) && is_set(span))
        .then(|| format!("00-{trace}-{span}-{flags}"))
}
