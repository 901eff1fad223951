//! Tells a torn end of one of RocksDB's logs from damage that looks like one.
//!
//! RocksDB takes a record whose length reaches past the end of the file for a write that a crash
//! cut short, and drops it with all that follows. One changed byte in a header does the same to
//! acknowledged entries. The write-ahead log and the manifest share this framing.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::OpenError;

/// No record crosses the edge of a block.
const BLOCK_BYTES: usize = 32 * 1024;
/// A checksum of the type and the payload, the payload's length, and the type.
const HEADER_BYTES: usize = 7;

/// Zeros at the end of a log: after a power cut, a file system may have a file's new length and not its data.
pub(crate) struct BlankEnd {
    path: PathBuf,
    from: usize,
}

impl BlankEnd {
    /// RocksDB refuses a write that goes on in zeros, and drops one that merely breaks off.
    pub(crate) fn cut_off(&self) -> Result<(), OpenError> {
        let file = File::options().write(true).open(&self.path);
        file.and_then(|file| file.set_len(self.from as u64)).map_err(OpenError::io(&self.path))
    }
}

enum Finding {
    Sound,
    BlankFrom(usize),
    DamagedAt(usize),
}

/// Refuses a database in whose logs anything but the last write is incomplete.
pub(crate) fn check_logs(dir: &Path) -> Result<Vec<BlankEnd>, OpenError> {
    let mut blank_ends = Vec::new();
    for file in fs::read_dir(dir).map_err(OpenError::io(dir))? {
        let file = file.map_err(OpenError::io(dir))?;
        let path = file.path();
        let name = file.file_name().to_string_lossy().into_owned();
        if !name.ends_with(".log") && !name.starts_with("MANIFEST-") {
            continue;
        }
        match File::open(&path).and_then(examine) {
            Ok(Finding::Sound) => {}
            Ok(Finding::BlankFrom(from)) => blank_ends.push(BlankEnd { path, from }),
            Ok(Finding::DamagedAt(at)) => {
                return Err(OpenError::Damaged(format!(
                    "the record at byte {at} of its file {name} was altered"
                )));
            }
            // A running node is done with it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(source) => return Err(OpenError::Io { path, source }),
        }
    }
    Ok(blank_ends)
}

fn examine(file: File) -> io::Result<Finding> {
    let mut block = Vec::with_capacity(BLOCK_BYTES);
    let mut start = 0;
    // Space that was never written reads as zeros, and nothing may follow it.
    let mut blank_from = None;
    loop {
        block.clear();
        (&file).take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
        let mut at = 0;
        while let Some((header, rest)) = block[at..].split_first_chunk::<HEADER_BYTES>() {
            if blank_from.is_some() || *header == [0; HEADER_BYTES] {
                let from = *blank_from.get_or_insert(start + at);
                if block[at..].iter().any(|byte| *byte != 0) {
                    return Ok(Finding::DamagedAt(from));
                }
                break;
            }
            let [a, b, c, d, low, high, kind] = *header;
            let wanted = unmask(u32::from_le_bytes([a, b, c, d]));
            let length = u16::from_le_bytes([low, high]).into();
            let sum = crc32c::crc32c(&[kind]);
            let Some(payload) = rest.get(..length) else {
                let overruns = at + HEADER_BYTES + length > BLOCK_BYTES;
                let is_damaged = overruns || ends_within(rest, sum, wanted);
                return Ok(if is_damaged {
                    Finding::DamagedAt(start + at)
                } else {
                    Finding::Sound
                });
            };
            if crc32c::crc32c_append(sum, payload) != wanted {
                return Ok(Finding::DamagedAt(start + at));
            }
            at += HEADER_BYTES + length;
        }
        if block.len() < BLOCK_BYTES {
            return Ok(blank_from.map_or(Finding::Sound, Finding::BlankFrom));
        }
        start += BLOCK_BYTES;
    }
}

/// Whether the whole payload is in `rest` after all, so that its length is what is wrong.
fn ends_within(rest: &[u8], mut sum: u32, wanted: u32) -> bool {
    rest.iter().any(|byte| {
        sum = crc32c::crc32c_append(sum, &[*byte]);
        sum == wanted
    })
}

/// RocksDB stores a checksum rotated and offset.
fn unmask(stored: u32) -> u32 {
    stored.wrapping_sub(0xa282_ead8).rotate_left(15)
}
