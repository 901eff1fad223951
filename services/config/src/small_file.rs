//! Files that are read whole, however they were saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The text of a file, which is refused as soon as it has passed `max_bytes`.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    io::read_to_string(&read_bytes(path, max_bytes)?[..])
}

pub(crate) fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    crate::open_text(File::open(path)?).take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is over the limit of {max_bytes} bytes")));
    }
    Ok(bytes)
}
