//! The readings of a text that holds other text, as a string holds JSON, or a URL an address.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Each level doubles the backslashes, so no program writes more.
const MAX_READINGS: usize = 8;

/// The text as it stands, and then with one level of escapes after another taken off.
/// All of them count, since `C:\new` may hold a line break or not.
pub(crate) fn readings(text: Cow<'_, str>) -> impl Iterator<Item = Cow<'_, str>> {
    let mut next = Some(text);
    let all = std::iter::from_fn(move || {
        let text = next.take()?;
        next = deeper(&text).map(Cow::Owned);
        Some(text)
    });
    all.take(MAX_READINGS)
}

fn deeper(text: &str) -> Option<String> {
    // Taking off an escape shortens the text.
    let if_changed = |other: Cow<'_, str>| (other.len() < text.len()).then(|| other.into_owned());
    let without_percents =
        || text.contains('%').then(|| percent_decode_str(text).decode_utf8_lossy());
    if_changed(unescape(text)).or_else(|| if_changed(without_percents()?))
}

/// Without one level of JSON's escapes. A backslash that begins none stays.
pub(crate) fn unescape(text: &str) -> Cow<'_, str> {
    let mut plain = String::new();
    let mut rest = text;
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        let (char, length) = escape_at(&rest[at..]).unwrap_or(('\\', 1));
        plain += &rest[..at];
        plain.push(char);
        rest = &rest[at + length..];
    }
    if plain.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(plain + rest) }
}

/// The character that `text` begins with, and the length of its escape.
fn escape_at(text: &str) -> Option<(char, usize)> {
    let char = match *text.as_bytes().get(1)? {
        b'u' => return unicode_escape_at(text),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        same @ (b'"' | b'\'' | b'/' | b'\\') => same.into(),
        _ => return None,
    };
    Some((char, 2))
}

fn unicode_escape_at(text: &str) -> Option<(char, usize)> {
    let unit = |at| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let units = [unit(0)?].into_iter().chain(unit(6));
    let char = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((char, 6 * char.len_utf16()))
}
