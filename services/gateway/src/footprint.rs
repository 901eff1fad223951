//! About how much memory a parsed message takes.

use std::io;

use serde::Serialize;

/// A parsed value takes this much beyond its text.
const PER_VALUE: usize = 256;

/// Its bytes as JSON, and more for each value.
pub(crate) fn footprint(message: &impl Serialize) -> usize {
    let mut counter = Counter(0);
    // What fails to be written has been counted as far as it went.
    let _ = serde_json::to_writer(&mut counter, message);
    counter.0
}

struct Counter(usize);

impl io::Write for Counter {
    /// serde_json writes each comma and bracket by itself, and a string's text in runs.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let begins_value = matches!(bytes, b"," | b"[" | b"{");
        self.0 += if begins_value { PER_VALUE } else { bytes.len() };
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
