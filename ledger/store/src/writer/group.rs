//! The appends that share one sync: finds repeats, checks `expected_seq`, and chains what is new.

use deedlog_chain::{Entry, Hash, Record, Seq};
use foldhash::{HashMap, HashMapExt};
use rocksdb::WriteBatch;

use super::Tip;
use crate::append::Prepared;
use crate::block::{self, Link};
use crate::db::{Db, Family, LOWEST_STORED_LEVEL, id_key, seq_key, stream_key, tree_key};
use crate::{AppendError, Detail, Position, ReadError, Stored};

/// From this many ids on, one seek is cheaper than asking the filters about each.
const MANY_IDS: usize = 16;

pub(super) struct Group<'a> {
    db: &'a Db,
    /// The last entry on disk.
    base: (Seq, Hash),
    tip: Tip,
    batch: WriteBatch,
    links: Vec<Link>,
    ids: HashMap<Vec<u8>, Seq>,
    stream_heads: HashMap<String, Seq>,
}

/// What the checks found of one event.
enum Finding {
    New,
    Repeats(Seq, Hash),
    /// It repeats the event at this index of its own batch.
    RepeatsSibling(usize),
}

impl<'a> Group<'a> {
    /// `bytes` is about how much will be written.
    pub(super) fn new(db: &'a Db, mut tip: Tip, now_us: i64, bytes: usize) -> Self {
        tip.time_us = tip.time_us.max(now_us);
        Self {
            db,
            base: (tip.seq, tip.hash),
            tip,
            batch: WriteBatch::with_capacity_bytes(bytes),
            links: Vec::new(),
            ids: HashMap::new(),
            stream_heads: HashMap::new(),
        }
    }

    /// Adds all of a batch, or none of it.
    pub(super) fn add(&mut self, events: Vec<Prepared>) -> Result<Vec<Position>, AppendError> {
        let findings = self.find_repeats(&events)?;
        self.check_expected_seqs(&events, &findings)?;
        let mut positions: Vec<Position> = Vec::with_capacity(events.len());
        self.links.reserve(events.len());
        self.ids.reserve(events.len());
        for (event, finding) in events.into_iter().zip(findings) {
            positions.push(match finding {
                Finding::New => self.chain(event),
                Finding::Repeats(seq, hash) => Position { seq, hash, id: event.id, repeated: true },
                Finding::RepeatsSibling(index) => {
                    Position { repeated: true, ..positions[index].clone() }
                }
            });
        }
        if let Some(last) = self.links.last_mut() {
            last.ends_batch = true;
        }
        Ok(positions)
    }

    /// The write, the tip after it and its entries, unless nothing is new.
    pub(super) fn finish(mut self) -> Option<(WriteBatch, Tip, Vec<Link>)> {
        block::write(self.db, &mut self.batch, self.base.0, self.base.1, &self.links);
        (!self.links.is_empty()).then_some((self.batch, self.tip, self.links))
    }

    fn find_repeats(&self, events: &[Prepared]) -> Result<Vec<Finding>, AppendError> {
        let mut siblings: HashMap<&str, usize> = HashMap::with_capacity(events.len());
        let stored_from = self.stored_from(events)?;
        let mut findings = Vec::with_capacity(events.len());
        for (index, event) in events.iter().enumerate() {
            let conflict = |seq| AppendError::Conflict { index, id: event.id.clone(), seq };
            findings.push(if !event.may_repeat {
                Finding::New
            } else if let Some(first) = self.entry_with_id(&event.id_key, stored_from.as_deref())? {
                if !event.repeats(&first) {
                    return Err(conflict(Some(first.record.seq)));
                }
                Finding::Repeats(first.record.seq, first.hash)
            } else if let Some(&sibling) = siblings.get(event.id.as_str()) {
                let first = &events[sibling];
                let link = Link {
                    record: first.body.place(Seq(0), 0),
                    hash: Hash::default(),
                    content: first.content.clone(),
                    ends_batch: false,
                };
                if !event.repeats(&decode(&link)) {
                    return Err(conflict(None));
                }
                Finding::RepeatsSibling(sibling)
            } else {
                siblings.insert(&event.id, index);
                Finding::New
            });
        }
        Ok(findings)
    }

    /// A key below which none of these events' ids is stored. None where none of them is.
    /// Ids that ascend, as ULIDs do, all lie below it.
    fn stored_from(&self, events: &[Prepared]) -> Result<Option<Vec<u8>>, ReadError> {
        let ids = events.iter().filter(|event| event.may_repeat).map(|event| &event.id_key);
        match ids.min().filter(|_| events.len() >= MANY_IDS) {
            Some(least) => self.db.first_id_from(least),
            None => Ok(Some(Vec::new())),
        }
    }

    fn entry_with_id(
        &self,
        id_key: &[u8],
        stored_from: Option<&[u8]>,
    ) -> Result<Option<Entry>, ReadError> {
        match self.ids.get(id_key) {
            Some(seq) => Ok(Some(decode(&self.links[(seq.0 - self.base.0.0 - 1) as usize]))),
            None if stored_from.is_none_or(|from| id_key < from) => Ok(None),
            None => self.db.find(id_key)?.map(|seq| self.db.get(seq, Detail::Content)).transpose(),
        }
    }

    fn check_expected_seqs(
        &self,
        events: &[Prepared],
        findings: &[Finding],
    ) -> Result<(), AppendError> {
        let expecting = events.iter().filter(|prepared| prepared.event.expected_seq.is_some());
        let streams: Vec<&str> = expecting.map(|prepared| &*prepared.event.stream).collect();
        if streams.is_empty() {
            return Ok(());
        }
        let stored = self.db.stream_heads(streams)?;
        let new =
            events.iter().enumerate().filter(|(index, _)| matches!(findings[*index], Finding::New));
        let mut heads = HashMap::with_capacity(events.len());
        let mut seq = self.tip.seq;
        for (index, Prepared { event, .. }) in new {
            seq = seq.next();
            let in_batch = heads.insert(&event.stream, seq);
            let Some(expected) = event.expected_seq else { continue };
            let earlier = || self.stream_heads.get(&event.stream).or(stored.get(&*event.stream));
            let actual = in_batch.or_else(|| earlier().copied()).unwrap_or_default();
            if actual != expected {
                return Err(AppendError::UnexpectedSeq {
                    index,
                    stream: event.stream.clone(),
                    expected,
                    actual,
                });
            }
        }
        Ok(())
    }

    fn chain(&mut self, prepared: Prepared) -> Position {
        let Prepared { id, id_key, may_repeat, event, body, content } = prepared;
        let seq = self.tip.seq.next();
        let record = body.place(seq, self.tip.time_us);
        let hash = self.tip.hash.link(&record);
        self.tip.heed_term(&event.kind, &event.facts);
        self.push(Link { record, hash, content, ends_batch: false }, &id_key, &event.stream);
        if may_repeat {
            self.ids.insert(id_key, seq);
        }
        if !event.stream.is_empty() {
            self.stream_heads.insert(event.stream, seq);
        }
        Position { seq, hash, id, repeated: false }
    }

    /// Adds an entry that a leader chained.
    pub(super) fn copy(&mut self, Stored { entry, ends_batch }: Stored) {
        let Entry { record, hash, content } = entry;
        self.tip.time_us = record.time_us;
        self.tip.heed_term(&record.kind, &record.facts);
        let link = Link { record: record.bytes, hash, content, ends_batch };
        self.push(link, &id_key(&record.actor, &record.id), &record.stream);
    }

    fn push(&mut self, link: Link, id_key: &[u8], stream: &str) {
        let db = self.db;
        let batch = &mut self.batch;
        let tip = &mut self.tip;
        tip.seq = tip.seq.next();
        tip.hash = link.hash;
        tip.tree.push(&tip.hash, |subtree, hash| {
            if subtree.level >= LOWEST_STORED_LEVEL {
                batch.put_cf(db.family(Family::Tree), tree_key(subtree), hash.0);
            }
        });
        batch.put_cf(db.family(Family::Ids), id_key, seq_key(tip.seq));
        if !stream.is_empty() {
            batch.put_cf(db.family(Family::Streams), stream_key(stream, tip.seq), []);
        }
        self.links.push(link);
    }
}

fn decode(link: &Link) -> Entry {
    let record = Record::decode(link.record.clone()).expect("the record was encoded here");
    Entry { record, hash: link.hash, content: link.content.clone() }
}
