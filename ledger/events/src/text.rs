//! Text at the edges: files of events, bundles, notes and settings.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads text as people save it: UTF-8, with or without a byte-order mark, or UTF-16 with one.
pub fn open_text<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
