//! Checks a whole history, one entry at a time, in constant memory.

use std::collections::BTreeMap;
use std::fmt;

use crate::kinds::{self, Erased, SignerChanged};
use crate::tree::Frontier;
use crate::{
    Checkpoint, Content, Entry, EntryError, Gap, Hash, Part, Seq, SeqSet, Slice, Span, VerifierKey,
    facts,
};

/// What a data directory or a bundle says of itself. None of it is trusted.
#[derive(Debug, Clone)]
pub struct Claim {
    /// The ledger's first key, whose name is the first origin.
    pub first_key: VerifierKey,
    /// The latest checkpoint.
    pub checkpoint: Checkpoint,
    /// Whether erasable content was left out on purpose.
    pub content_withheld: bool,
    /// None for a whole history.
    pub slice: Option<Slice>,
}

/// What the auditor brings from elsewhere.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    /// A key that the ledger has, or once had.
    pub key: Option<VerifierKey>,
    /// A checkpoint saved earlier, which this history must extend.
    pub earlier: Option<Checkpoint>,
}

/// Why a history was not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Failure {
    /// The first entry that is wrong or missing, where one can be named.
    pub first_bad_seq: Option<Seq>,
    /// What is wrong.
    pub problem: String,
    /// Whether the history could not be read, which says nothing of whether it is whole.
    pub is_unread: bool,
    /// Whether its one fault is that it ends before the saved checkpoint, as an older copy does.
    pub ends_before_saved: bool,
}

impl Failure {
    /// A failure at one entry.
    pub fn at(seq: Seq, problem: impl fmt::Display) -> Self {
        Self { first_bad_seq: Some(seq), ..Self::whole(problem) }
    }

    /// A failure of the history as a whole.
    pub fn whole(problem: impl fmt::Display) -> Self {
        Self {
            first_bad_seq: None,
            problem: problem.to_string(),
            is_unread: false,
            ends_before_saved: false,
        }
    }

    /// A failure to read the history, as for lack of files, memory or permission.
    pub fn unread(problem: impl fmt::Display) -> Self {
        Self { is_unread: true, ..Self::whole(problem) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first_bad_seq {
            Some(seq) => write!(f, "entry {seq}: {}", self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

/// A history that passed.
#[derive(Debug, Clone)]
pub struct Verified {
    /// How many entries were checked. Those above the checkpoint are chained, but not yet signed.
    pub entries: u64,
    /// How many of them had their content erased.
    pub erased: u64,
    /// The checkpoint that covers them.
    pub checkpoint: Checkpoint,
    /// The key that signed it.
    pub signer: VerifierKey,
    /// The time of the last entry that is here.
    pub last_time_us: Option<i64>,
}

/// The start of a history, which was verified earlier.
#[derive(Debug)]
pub struct Resumed {
    /// Its last entry.
    pub last: Entry,
    /// Its tree.
    pub tree: Frontier,
    /// The key in force at its end.
    pub key: VerifierKey,
}

/// Takes the entries in order. Nothing is proven until [`Verifier::finish`] succeeds.
#[derive(Debug)]
pub struct Verifier {
    claim: Claim,
    trust: Trust,
    head: Seq,
    head_hash: Hash,
    head_time_us: i64,
    tree: Frontier,
    /// The key in force at `head`.
    key: VerifierKey,
    /// The key in force at the claimed checkpoint, once that is reached.
    signer: Option<VerifierKey>,
    trusted_key_seen: bool,
    has_met_earlier: bool,
    /// The first of the entries that were just left out, if the one before them does not lie after the period.
    open_gap: Option<Seq>,
    entries: u64,
    erased: u64,
    /// For each erasure still to come, the entries that cite it.
    cited: BTreeMap<Seq, SeqSet>,
}

impl Verifier {
    /// Starts before the first entry.
    pub fn new(claim: Claim, trust: Trust) -> Result<Self, Failure> {
        let mut verifier = Self {
            head: Seq(0),
            head_hash: Hash::genesis(claim.first_key.origin()),
            head_time_us: i64::MIN,
            tree: Frontier::default(),
            key: claim.first_key.clone(),
            signer: None,
            trusted_key_seen: trust.key.as_ref().is_none_or(|key| *key == claim.first_key),
            has_met_earlier: false,
            open_gap: None,
            entries: 0,
            erased: 0,
            cited: BTreeMap::new(),
            claim,
            trust,
        };
        verifier.check_checkpoints()?;
        Ok(verifier)
    }

    /// Goes on after the last entry of `start`, and takes that on trust.
    pub fn resume(claim: Claim, start: Resumed) -> Result<Self, Failure> {
        let Resumed { last, tree, key } = start;
        let head = last.record.seq;
        let fresh = Self::new(claim, Trust::default())?;
        let mut verifier = Self {
            head,
            head_hash: last.hash,
            head_time_us: last.record.time_us,
            tree,
            key,
            entries: head.0,
            ..fresh
        };
        verifier.check_checkpoints()?;
        Ok(verifier)
    }

    /// Checks the next entry, or passes over a gap.
    pub fn take(&mut self, part: &Part) -> Result<(), Failure> {
        match part {
            Part::Entry(entry) => self.push(entry),
            Part::Gap(gap) => self.skip(gap),
        }
    }

    /// Checks the next entry.
    pub fn push(&mut self, entry: &Entry) -> Result<(), Failure> {
        let seq = self.head.next();
        let record = &entry.record;
        entry.check_link(seq, &self.head_hash).map_err(|error| Failure::at(seq, error))?;
        if record.time_us < self.head_time_us {
            return Err(backdated(seq));
        }
        // Times never decrease, so all in a gap are at most as late as the entry after it.
        if let Some(first) = self.open_gap.take()
            && self
                .claim
                .slice
                .as_ref()
                .is_some_and(|slice| record.time_us >= slice.period_us().start)
        {
            return Err(left_out(first));
        }
        self.check_content(entry)?;
        self.settle_erasure(entry)?;
        if record.kind == SignerChanged::KIND {
            self.change_signer(entry)?;
        }
        self.head = seq;
        self.entries += 1;
        self.head_hash = entry.hash;
        self.head_time_us = record.time_us;
        self.tree.push(&entry.hash, |_, _| {});
        self.check_checkpoints()
    }

    /// The sizes at which a [`Span`] must end, since a checkpoint is checked there.
    pub fn stops(&self) -> Vec<Seq> {
        self.trust
            .earlier
            .iter()
            .chain([&self.claim.checkpoint])
            .map(|checkpoint| checkpoint.size)
            .collect()
    }

    /// Checks that the next entries, which have passed apart, follow from the earlier ones. Not for a slice.
    pub fn join(&mut self, span: &Span) -> Result<(), Failure> {
        let (Some((_, first_time_us)), Some(last)) = (span.entries.first(), span.entries.last())
        else {
            return Ok(());
        };
        let first = self.head.next();
        if span.after != (self.head, self.head_hash) {
            return Err(Failure::at(first, EntryError::BrokenLink));
        } else if *first_time_us < self.head_time_us {
            return Err(backdated(first));
        }
        span.erased.iter().try_for_each(|(seq, by)| self.note_erased(*seq, *by))?;
        // A span holds no erasure.
        if let Some((by, citing)) =
            self.cited.first_key_value().filter(|(by, _)| **by <= span.last())
        {
            return Err(unaccounted(citing.iter().next().unwrap_or_default(), *by));
        }
        for (level, hash) in &span.subtrees {
            self.tree.push_subtree(*level, *hash).expect("a span's subtrees fit its place");
        }
        self.head = span.last();
        self.entries += span.entries.len() as u64;
        (self.head_hash, self.head_time_us) = *last;
        self.check_checkpoints()
    }

    /// Checks that nothing is missing from the end.
    pub fn finish(self) -> Result<Verified, Failure> {
        let cut = |whose: &str, size: Seq| {
            let problem = format!(
                "it is missing: {whose} covers {size} entries, but only {} are here",
                self.head
            );
            Failure::at(self.head.next(), problem)
        };
        let Some(signer) = self.signer else {
            return Err(cut("the checkpoint", self.claim.checkpoint.size));
        };
        if let Some(first) = self.open_gap {
            return Err(left_out(first));
        }
        if let Some((by, citing)) = self.cited.first_key_value() {
            return Err(unaccounted(citing.iter().next().unwrap_or_default(), *by));
        }
        if let Some(earlier) =
            self.trust.earlier.as_ref().filter(|earlier| earlier.size > self.head)
        {
            let missing =
                cut("this history was rolled back, since the saved checkpoint", earlier.size);
            return Err(Failure { ends_before_saved: true, ..missing });
        }
        if let Some(earlier) = self.trust.earlier.filter(|_| !self.has_met_earlier) {
            return Err(Failure::unread(format!(
                "this slice has no proof for the saved checkpoint, of {} entries. Have it exported again with --checkpoint and that file",
                earlier.size
            )));
        }
        Ok(Verified {
            last_time_us: (self.entries > 0).then_some(self.head_time_us),
            entries: self.entries,
            erased: self.erased,
            checkpoint: self.claim.checkpoint,
            signer,
        })
    }

    fn skip(&mut self, gap: &Gap) -> Result<(), Failure> {
        let first = self.head.next();
        let Some(slice) = &self.claim.slice else { return Err(left_out(first)) };
        if self.head_time_us < slice.period_us().end {
            self.open_gap.get_or_insert(first);
        }
        for (level, hash) in &gap.subtrees {
            let size = self
                .tree
                .push_subtree(*level, *hash)
                .map(Seq)
                .filter(|size| *size <= self.claim.checkpoint.size);
            self.head = size
                .ok_or_else(|| Failure::at(first, "the hashes in its place do not fit the tree"))?;
            self.check_checkpoints()?;
        }
        self.head_hash = gap.hash;
        Ok(())
    }

    fn may_withhold(&self, entry: &Entry) -> bool {
        let is_outside = |slice: &Slice| {
            !slice.filter.is_empty() || !slice.period_us().contains(&entry.record.time_us)
        };
        self.claim.content_withheld || self.claim.slice.as_ref().is_some_and(is_outside)
    }

    fn check_content(&mut self, entry: &Entry) -> Result<(), Failure> {
        let seq = entry.record.seq;
        let erasable = kinds::is_erasable(&entry.record.kind);
        match entry.check_content() {
            Err(EntryError::MissingContent) if erasable && self.may_withhold(entry) => {}
            other => other.map_err(|error| Failure::at(seq, error))?,
        }
        match entry.content {
            Content::Erased { by } if erasable => self.note_erased(seq, by),
            Content::Erased { by } => Err(unaccounted(seq, by)),
            _ => Ok(()),
        }
    }

    fn note_erased(&mut self, seq: Seq, by: Seq) -> Result<(), Failure> {
        if by <= seq || by > self.claim.checkpoint.size {
            return Err(unaccounted(seq, by));
        }
        self.erased += 1;
        self.cited.entry(by).or_default().push(seq);
        Ok(())
    }

    fn settle_erasure(&mut self, entry: &Entry) -> Result<(), Failure> {
        let record = &entry.record;
        let Some(citing) = self.cited.remove(&record.seq) else { return Ok(()) };
        let erased =
            facts::decode::<Erased>(&record.facts).ok().filter(|_| record.kind == Erased::KIND);
        let named = erased.map(|erased| erased.seqs).unwrap_or_default();
        let stray = citing.iter().find(|seq| !named.contains(*seq));
        stray.map_or(Ok(()), |seq| Err(unaccounted(seq, record.seq)))
    }

    fn change_signer(&mut self, entry: &Entry) -> Result<(), Failure> {
        let change = facts::decode::<SignerChanged>(&entry.record.facts).ok();
        let Some(change) = change.filter(|change| change.is_from(&self.key)) else {
            let problem = format!("it changes the signer, but {} did not sign that", self.key);
            return Err(Failure::at(entry.record.seq, problem));
        };
        self.key = change.verifier_key;
        self.trusted_key_seen |= self.trust.key.as_ref() == Some(&self.key);
        Ok(())
    }

    fn check_checkpoints(&mut self) -> Result<(), Failure> {
        if self.claim.checkpoint.size == self.head {
            self.check_here("the checkpoint", &self.claim.checkpoint, "they were rewritten")?;
            if let Some(trusted) = self.trust.key.as_ref().filter(|_| !self.trusted_key_seen) {
                let problem = format!(
                    "this history is signed by {}, not by {trusted} or a successor",
                    self.key
                );
                return Err(Failure::whole(problem));
            }
            self.signer = Some(self.key.clone());
        }
        match &self.trust.earlier {
            Some(earlier) if earlier.size == self.head => {
                self.has_met_earlier = true;
                self.check_here("the saved checkpoint", earlier, "this history is a fork")
            }
            _ => Ok(()),
        }
    }

    fn check_here(
        &self,
        name: &str,
        checkpoint: &Checkpoint,
        meaning: &str,
    ) -> Result<(), Failure> {
        checkpoint.check(&self.key).map_err(|error| Failure::whole(format!("{name}: {error}")))?;
        if checkpoint.root == self.tree.root() {
            return Ok(());
        }
        Err(Failure::whole(format!(
            "the first {} entries do not match {name}: {meaning}",
            self.head
        )))
    }
}

fn unaccounted(seq: Seq, by: Seq) -> Failure {
    Failure::at(seq, format!("its content is gone, but entry {by} is no signed erasure of it"))
}

fn backdated(seq: Seq) -> Failure {
    Failure::at(seq, "its time is earlier than that of the entry before")
}

fn left_out(seq: Seq) -> Failure {
    Failure::at(seq, "it is left out, though it may lie within the period")
}
