//! Neighbouring entries that are checked apart from the rest, on any thread, and joined to it afterwards.

use crate::record::decode_in_place;
use crate::{Entry, Hash, Salt, Seq, kinds, tree};

/// Entries of these kinds bear on others, so only the [`Verifier`](crate::Verifier) can judge them.
const OWN_KINDS: &str = "ledger.";

/// [`Content`](crate::Content) where it lies.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "as in `Content`")]
pub enum ContentRef<'a> {
    Absent,
    Present { salt: &'a Salt, bytes: &'a [u8] },
    Erased { by: Seq },
}

/// Entries that follow from one another, and match their commitments.
#[derive(Debug)]
pub struct Span {
    /// The entry before the first, and what is said to be its hash.
    pub(crate) after: (Seq, Hash),
    /// The hash and the time of each.
    pub(crate) entries: Vec<(Hash, i64)>,
    /// The complete subtrees that they make, from left to right, each with its level.
    pub(crate) subtrees: Vec<(u8, Hash)>,
    /// Those whose content is gone, each with the erasure that it cites.
    pub(crate) erased: Vec<(Seq, Seq)>,
}

impl Span {
    /// An empty one, which goes on from entry `seq`.
    pub fn after(seq: Seq, hash: Hash) -> Self {
        Self { after: (seq, hash), entries: Vec::new(), subtrees: Vec::new(), erased: Vec::new() }
    }

    /// Takes the next entry, unless that is wrong or of the ledger's own. Such a one is for the verifier.
    pub fn try_push(&mut self, record: &[u8], hash: Hash, content: ContentRef<'_>) -> bool {
        let Ok((seq, time_us, fields)) = decode_in_place(record) else { return false };
        let (previous, previous_time_us) =
            self.entries.last().copied().unwrap_or((self.after.1, i64::MIN));
        let has_its_content = match (fields.commitment, content) {
            (None, ContentRef::Absent) => true,
            (Some(commitment), ContentRef::Present { salt, bytes }) => {
                Hash::commitment(salt, bytes) == commitment
            }
            (Some(_), ContentRef::Erased { .. }) => kinds::is_erasable(fields.kind),
            _ => false,
        };
        let follows = seq == self.last().next()
            && time_us >= previous_time_us
            && previous.link(record) == hash;
        if !follows || !has_its_content || fields.kind.starts_with(OWN_KINDS) {
            return false;
        }
        if let ContentRef::Erased { by } = content {
            self.erased.push((seq, by));
        }
        self.entries.push((hash, time_us));
        self.add_leaf(seq, tree::leaf(&hash));
        true
    }

    /// The last entry, or the one before the span while that is empty.
    pub fn last(&self) -> Seq {
        Seq(self.after.0.0 + self.entries.len() as u64)
    }

    /// The seq, the hash and the time of each entry.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Seq, Hash, i64)> {
        let numbered = self.entries.iter().enumerate();
        numbered.map(|(index, (hash, time_us))| {
            (Seq(self.after.0.0 + 1 + index as u64), *hash, *time_us)
        })
    }

    fn add_leaf(&mut self, seq: Seq, mut hash: Hash) {
        let mut level = 0;
        while u32::from(level) < seq.0.trailing_zeros()
            && let Some((_, left)) = self.subtrees.pop_if(|(other, _)| *other == level)
        {
            hash = tree::parent(left, hash);
            level += 1;
        }
        self.subtrees.push((level, hash));
    }
}

/// What a verifier has just passed.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the types describe the variants")]
pub enum Passed<'a> {
    Entry(&'a Entry),
    Span(&'a Span),
}

impl Passed<'_> {
    /// The last entry of it.
    pub fn last(self) -> Seq {
        match self {
            Self::Entry(entry) => entry.record.seq,
            Self::Span(span) => span.last(),
        }
    }

    /// How many entries it has.
    pub fn count(self) -> u64 {
        match self {
            Self::Entry(_) => 1,
            Self::Span(span) => span.entries.len() as u64,
        }
    }
}
