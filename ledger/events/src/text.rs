//! Text at the edges: files of events, bundles, notes and settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads text as people save it: UTF-8, with or without a byte-order mark, or UTF-16 with one.
pub fn open_text<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The text of a file, which is refused as soon as it has passed `max_bytes`.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    io::read_to_string(&read_bytes(path, max_bytes)?[..])
}

/// As [`read_text`], for a file that may prove to be no text.
pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_text(File::open(path)?).take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is over the limit of {max_bytes} bytes")));
    }
    Ok(bytes)
}

/// JSON text with U+FFFD for each lone surrogate. JavaScript writes one where it has cut a text within a character.
pub fn without_half_characters(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut whole = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('\\') {
        whole += &rest[..at];
        rest = &rest[at..];
        let (length, is_half) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, false),
            (Some(0xD800..0xE000), _) => (6, true),
            _ => (rest.ceil_char_boundary(2), false),
        };
        whole += if is_half { "\u{FFFD}" } else { &rest[..length] };
        rest = &rest[length..];
    }
    whole + rest
}

/// At most `max_chars` of a text, and a mark where it was cut. Both its ends stay, since a path's name is at the last.
pub fn without_middle(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    let head: String = text.chars().take(max_chars / 2).collect();
    let tail =
        text.char_indices().rev().take(max_chars / 2).last().map_or("", |(at, _)| &text[at..]);
    format!("{head}…{tail}")
}
