//! Seeded text whose word frequencies follow Zipf's law, so that it indexes and compresses as prose does.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const VOCABULARY: f64 = 30_000.0;
const CONSONANTS: &[u8] = b"bdfgklmnprtvz";
const VOWELS: &[u8] = b"aiou";

pub(crate) struct Prose(StdRng);

impl Prose {
    pub(crate) fn new(seed: usize) -> Self {
        Self(StdRng::seed_from_u64(seed as u64))
    }

    /// None of them is a stop word, so even the commonest, a fifteenth of all text, is searched for.
    pub(crate) fn words(&mut self, count: usize) -> String {
        let mut text = String::new();
        (0..count).for_each(|_| self.push_word(&mut text));
        text.pop();
        text
    }

    pub(crate) fn bytes(&mut self, length: usize) -> String {
        let mut text = String::with_capacity(length + 16);
        while text.len() < length {
            self.push_word(&mut text);
        }
        text.truncate(length);
        text
    }

    fn push_word(&mut self, text: &mut String) {
        let syllables = CONSONANTS.len() * VOWELS.len();
        // The offset gives every word at least two syllables.
        let mut digits = VOCABULARY.powf(self.0.random()) as usize + syllables;
        while digits > 0 {
            let syllable = digits % syllables;
            text.push(CONSONANTS[syllable / VOWELS.len()].into());
            text.push(VOWELS[syllable % VOWELS.len()].into());
            digits /= syllables;
        }
        text.push(' ');
    }
}
