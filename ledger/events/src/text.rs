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
