//! git's patch for a file that is no text: both versions whole, deflated, in base 85.

use std::io::Read;

use deedlog_policy::secrets::Masker;
use flate2::Compression;
use flate2::read::ZlibEncoder;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line begins with a letter for its length: from A for 1, to z for this.
const LINE_BYTES: usize = 52;

/// Compressed data has `pw=` every few megabytes by chance, but hardly ever beside a word this long.
const WORD_LETTERS: usize = 6;

pub(super) fn has_secret(bytes: &[u8], masker: &Masker) -> bool {
    // Without its zeros, UTF-16 reads as text.
    let without_zeros = Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0));
    [bytes, &without_zeros].into_iter().map(text_in).any(|text| masker.lines(&text) != text)
}

/// The stretches that read as text, each on a line.
fn text_in(bytes: &[u8]) -> String {
    let is_noise = |char: char| char.is_control() && !char.is_ascii_whitespace();
    let has_word = |text: &&str| {
        let mut words = text.split(|char: char| !char.is_ascii_alphanumeric());
        words.any(|word| word.len() >= WORD_LETTERS)
    };
    let stretches = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().split(is_noise));
    Vec::from_iter(stretches.filter(has_word)).join("\n")
}

pub(super) fn patch(old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let [forwards, backwards] = [new, old].map(|bytes| literal(bytes.unwrap_or_default()));
    format!(
        "index {}..{}\nGIT binary patch\n{forwards}\n{backwards}\n",
        object_id(old),
        object_id(new)
    )
}

fn object_id(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else { return hex::encode([0; SHA1_OUTPUT_LEN]) };
    hex::encode(digest(
        &SHA1_FOR_LEGACY_USE_ONLY,
        &[format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat(),
    ))
}

fn literal(bytes: &[u8]) -> String {
    let mut deflated = Vec::new();
    ZlibEncoder::new(bytes, Compression::fast())
        .read_to_end(&mut deflated)
        .expect("it reads from memory");
    let mut text = format!("literal {}\n", bytes.len());
    for line in deflated.chunks(LINE_BYTES) {
        text.push(DIGITS[9 + line.len()].into());
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let word = u32::from_be_bytes(word);
            text.extend(
                (0..5)
                    .rev()
                    .map(|place| char::from(DIGITS[(word / 85u32.pow(place) % 85) as usize])),
            );
        }
        text.push('\n');
    }
    text
}
