//! A Bloom filter of the runs of three and four bytes in a stretch of folded text.

pub(crate) const BITS: usize = 1 << 16;
pub(crate) const WORDS: usize = BITS / 64;
/// It says that the stretch has sealed text, and no run of bytes sets it.
pub(crate) const SEALED_BIT: u16 = 0;
/// A query goes by this much of its text, and a stretch reaches as far into the next.
pub(crate) const PROBED_BYTES: usize = 256;

#[derive(Clone)]
pub(crate) struct Filter(pub(crate) Box<[u64; WORDS]>);

impl Default for Filter {
    fn default() -> Self {
        Self(Box::new([0; WORDS]))
    }
}

impl Filter {
    pub(crate) fn add(&mut self, text: &[u8]) {
        for_each_bit(text, |bit| self.set(bit));
    }

    pub(crate) fn set(&mut self, bit: u16) {
        self.0[usize::from(bit / 64)] |= 1 << (bit % 64);
    }

    pub(crate) fn has_all(&self, bits: &[u16]) -> bool {
        bits.iter().all(|bit| self.0[usize::from(bit / 64)] >> (bit % 64) & 1 == 1)
    }

    pub(crate) fn count_set(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// The bits that are set wherever this text is. There are none for one under three bytes.
pub(crate) fn bits_of(text: &str) -> Vec<u16> {
    let mut bits = Vec::new();
    for_each_bit(&text.as_bytes()[..text.len().min(PROBED_BYTES)], |bit| bits.push(bit));
    bits.sort_unstable();
    bits.dedup();
    bits
}

/// Most runs of three occur in any long text, so those of four tell more, and get two bits.
fn for_each_bit(text: &[u8], mut set: impl FnMut(u16)) {
    let mut set_bit = |hash: u64| set((hash as u16).max(SEALED_BIT + 1));
    let mut run = 0u32;
    for (index, byte) in text.iter().enumerate() {
        run = run << 8 | u32::from(*byte);
        if index >= 2 {
            set_bit(u64::from(run << 8).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 48);
        }
        if index >= 3 {
            let hash = u64::from(run).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            set_bit(hash >> 48);
            set_bit(hash >> 32);
        }
    }
}
