//! The bytes of the index's files. Each part ends in a checksum, since a wrong bit would hide a hit.
//!
//! A *segment* has a head with the ends of 2,048 stretches, and then a row for each bit of a filter,
//! which says in which of them it is set. So a query reads a few rows, and no filter whole.
//! The *tail* has the later stretches one after another, until they make a segment.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use deedlog_chain::{Hash, Seq};

use super::stretch::{Position, Stretch};
use crate::filter::{BITS, Filter, WORDS};

/// Raise it when the files, the filters or the folding change. The checksums then fail, and the index is rebuilt.
const VERSION: u32 = 1;
const CHECKSUM_SEED: u32 = VERSION << 8 | char::UNICODE_VERSION.0 as u32;

pub(super) const STRETCHES: usize = 2048;
const CHECKSUM_BYTES: usize = 4;
const HASH_BYTES: usize = 32;
const POSITION_BYTES: usize = 16;
const HEAD_BYTES: usize = HASH_BYTES + STRETCHES * POSITION_BYTES + CHECKSUM_BYTES;
const ROW_WORDS: usize = STRETCHES / 64;
const ROW_BYTES: usize = ROW_WORDS * 8 + CHECKSUM_BYTES;
pub(super) const TAIL_ITEM_BYTES: usize = HASH_BYTES + POSITION_BYTES + WORDS * 8 + CHECKSUM_BYTES;

/// `hash` is that of the stretch's last entry, which ties the index to one history.
pub(super) fn encode_tail_item(stretch: &Stretch, hash: Hash) -> Vec<u8> {
    let mut bytes = hash.0.to_vec();
    add_part(&mut bytes, 0, position_words(stretch.end).into_iter().chain(*stretch.filter.0));
    bytes
}

pub(super) fn decode_tail_item(bytes: &[u8]) -> io::Result<(Stretch, Hash)> {
    let (hash, rest) = checked(bytes)?.split_first_chunk().ok_or_else(damaged)?;
    let (end, bits) = rest.split_first_chunk().ok_or_else(damaged)?;
    let mut filter = Filter::default();
    filter.0.iter_mut().zip(words(bits)).for_each(|(word, stored)| *word = stored);
    Ok((Stretch { end: position(end), filter }, Hash(*hash)))
}

pub(super) fn encode(stretches: &[Stretch], hash: Hash) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(HEAD_BYTES + BITS * ROW_BYTES);
    bytes.extend(hash.0);
    add_part(&mut bytes, 0, stretches.iter().flat_map(|stretch| position_words(stretch.end)));
    for word in 0..WORDS {
        let squares =
            stretches.chunks(64).map(|group| transposed(|index| group[index].filter.0[word]));
        let squares: Vec<[u64; 64]> = squares.collect();
        for bit in 0..64 {
            let start = bytes.len();
            add_part(&mut bytes, start, squares.iter().map(|square| square[bit]));
        }
    }
    bytes
}

pub(super) fn decode(bytes: &[u8]) -> io::Result<Vec<Stretch>> {
    let (head, rows) = bytes.split_at_checked(HEAD_BYTES).ok_or_else(damaged)?;
    let rows: Vec<&[u8]> = rows.chunks(ROW_BYTES).map(checked).collect::<io::Result<_>>()?;
    if rows.len() != BITS {
        return Err(damaged());
    }
    let (ends, _) = decode_head(head)?;
    let mut stretches: Vec<Stretch> =
        ends.into_iter().map(|end| Stretch { end, filter: Filter::default() }).collect();
    for (word, rows) in rows.chunks(64).enumerate() {
        for (group, stretches) in stretches.chunks_mut(64).enumerate() {
            let square = transposed(|bit| u64::from_le_bytes(rows[bit].as_chunks().0[group]));
            stretches
                .iter_mut()
                .zip(square)
                .for_each(|(stretch, bits)| stretch.filter.0[word] = bits);
        }
    }
    Ok(stretches)
}

/// The ends of a segment's stretches, and the hash of its last entry.
pub(super) fn read_head(segment: &File) -> io::Result<(Vec<Position>, Hash)> {
    let mut head = vec![0; HEAD_BYTES];
    segment.read_exact_at(&mut head, 0)?;
    decode_head(&head)
}

/// The places in a segment of the stretches that have all of these bits.
pub(super) fn having(
    segment: &File,
    bits: &[u16],
) -> io::Result<impl Iterator<Item = usize> + use<>> {
    let mut left = [u64::MAX; ROW_WORDS];
    let mut row = [0; ROW_BYTES];
    for bit in bits {
        segment.read_exact_at(&mut row, (HEAD_BYTES + usize::from(*bit) * ROW_BYTES) as u64)?;
        left.iter_mut().zip(words(checked(&row)?)).for_each(|(left, set)| *left &= set);
        if left == [0; ROW_WORDS] {
            break;
        }
    }
    Ok((0..STRETCHES).filter(move |index| left[index / 64] >> (index % 64) & 1 == 1))
}

fn decode_head(head: &[u8]) -> io::Result<(Vec<Position>, Hash)> {
    let (hash, ends) = checked(head)?.split_first_chunk().ok_or_else(damaged)?;
    Ok((ends.as_chunks().0.iter().map(position).collect(), Hash(*hash)))
}

fn position_words(position: Position) -> [u64; 2] {
    [position.seq.0, position.offset as u64]
}

fn position(bytes: &[u8; POSITION_BYTES]) -> Position {
    let both = u128::from_le_bytes(*bytes);
    Position { seq: Seq(both as u64), offset: (both >> 64) as usize }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

/// Adds `words`, and then the checksum of all from `start` on.
fn add_part(bytes: &mut Vec<u8>, start: usize, words: impl Iterator<Item = u64>) {
    words.for_each(|word| bytes.extend(word.to_le_bytes()));
    bytes.extend(crc32c::crc32c_append(CHECKSUM_SEED, &bytes[start..]).to_le_bytes());
}

fn checked(part: &[u8]) -> io::Result<&[u8]> {
    let (bytes, checksum) = part.split_last_chunk().ok_or_else(damaged)?;
    let is_whole = crc32c::crc32c_append(CHECKSUM_SEED, bytes).to_le_bytes() == *checksum;
    if is_whole { Ok(bytes) } else { Err(damaged()) }
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is damaged or outdated")
}

/// Mirrors a square of bits on its diagonal, by swapping ever smaller squares within it.
fn transposed(row: impl Fn(usize) -> u64) -> [u64; 64] {
    let mut square: [u64; 64] = std::array::from_fn(row);
    let mut mask = u64::from(u32::MAX);
    for width in [32, 16, 8, 4, 2, 1] {
        for upper in (0..64).filter(|upper| upper & width == 0) {
            let differing = (square[upper] >> width ^ square[upper + width]) & mask;
            square[upper] ^= differing << width;
            square[upper + width] ^= differing;
        }
        mask ^= mask << (width / 2);
    }
    square
}
