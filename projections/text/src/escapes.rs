//! The readings of a text that holds other text, as a string holds JSON, or a URL an address.

use std::borrow::Cow;

use console::strip_ansi_codes;
use html_escape::decode_html_entities;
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
    let ways: [fn(&str) -> Cow<'_, str>; 5] =
        [unescape, without_colours, without_percents, decode_html_entities, with_spaces_of_forms];
    ways.iter().map(|way| way(text)).find(|other| other != text).map(Cow::into_owned)
}

fn without_colours(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { strip_ansi_codes(text) } else { text.into() }
}

fn without_percents(text: &str) -> Cow<'_, str> {
    if text.contains('%') { percent_decode_str(text).decode_utf8_lossy() } else { text.into() }
}

/// As in `?name=Test+Customer`.
fn with_spaces_of_forms(text: &str) -> Cow<'_, str> {
    let is_in_value = |(at, _): (usize, &str)| {
        let before = text[..at].trim_end_matches(char::is_alphanumeric);
        before.len() < at && before.ends_with('=')
    };
    if text.match_indices('+').any(is_in_value) {
        text.replace('+', " ").into()
    } else {
        text.into()
    }
}

/// Without one level of JSON's escapes, and of Python's and git's for bytes. A backslash that begins none stays.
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
        b'x' | b'0'..=b'3' => return byte_escapes_at(text),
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

/// The bytes of one character in UTF-8, or else one in Latin-1.
fn byte_escapes_at(text: &str) -> Option<(char, usize)> {
    const ESCAPE_BYTES: usize = 4;
    let byte = |index: usize| {
        let digits =
            text.get(index * ESCAPE_BYTES..(index + 1) * ESCAPE_BYTES)?.strip_prefix('\\')?;
        digits
            .strip_prefix('x')
            .map_or_else(|| u8::from_str_radix(digits, 8), |hex| u8::from_str_radix(hex, 16))
            .ok()
    };
    let bytes: Vec<u8> = (0..4).map_while(byte).collect();
    match bytes.utf8_chunks().next()?.valid().chars().next() {
        Some(char) => Some((char, char.len_utf8() * ESCAPE_BYTES)),
        None => Some((bytes[0].into(), ESCAPE_BYTES)),
    }
}
