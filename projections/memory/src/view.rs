//! Memory state and revisions. Texts stay in the ledger, at the seqs that the states name.
//!
//! | key | value |
//! |---|---|
//! | `m` id | the latest revision |
//! | `r` id, 0, number | each revision |
//! | `o` !seq, id | every memory, the newest first |
//! | `q` seq, id | those that wait for an answer, the oldest first |
//! | `c` actor, 0, !seq, id | the revisions that an actor could undo, the newest first |
//! | `t` seq | the memory whose text an entry holds |
//! | `a` seq | who wrote that text |

use deedlog_chain::{Record, Seq};
use deedlog_engine::{Fold, Rows, ViewError, decode, prefix_end};
use deedlog_events::memory::{Operation, State};
use deedlog_events::{Decoded, Event, Id};
use serde::{Deserialize, Serialize};

pub const FOLD: Fold = Fold { name: "memory", version: 2, is_costly: false, apply };

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub state: State,
    pub seq: Seq,
    pub time_us: i64,
    pub actor: String,
    /// Who wrote its text.
    pub author: String,
    /// The entry of the memory's first revision, and its time.
    pub created: (Seq, i64),
}

/// A point in the ledger's past.
#[derive(Debug, Clone, Copy)]
pub enum AsOf {
    Seq(Seq),
    TimeUs(i64),
}

fn key(parts: &[&[u8]]) -> Vec<u8> {
    parts.concat()
}

fn bytes(id: &Id) -> &[u8] {
    id.as_str().as_bytes()
}

fn revision_key(id: &Id, number: u32) -> Vec<u8> {
    key(&[b"r", bytes(id), b"\0", &number.to_be_bytes()])
}

fn text_key(seq: Seq) -> Vec<u8> {
    key(&[b"t", &seq.0.to_be_bytes()])
}

fn apply(rows: &mut Rows<'_>, entries: &[Decoded]) -> Result<(), ViewError> {
    for Decoded { record, event, .. } in entries {
        match event {
            Event::Memory(event) => event
                .changes
                .iter()
                .try_for_each(|state| add_revision(rows, record, state.clone()))?,
            Event::Call(_)
            | Event::Catalog(_)
            | Event::Key(_)
            | Event::Undo(_)
            | Event::Files(_)
            | Event::Run(_)
            | Event::Rules(_)
            | Event::Control(_)
            | Event::Ledger(_)
            | Event::Other
            | Event::Unreadable => {}
        }
    }
    Ok(())
}

fn add_revision(rows: &mut Rows<'_>, record: &Record, state: State) -> Result<(), ViewError> {
    let newest_first = (!record.seq.0).to_be_bytes();
    let id = state.id.clone();
    let before = latest(rows, &state.id)?;
    let created = before.as_ref().map_or((record.seq, record.time_us), |before| before.created);
    let queue_key = key(&[b"q", &created.0.0.to_be_bytes(), bytes(&id)]);
    if state.status.is_pending() {
        rows.put(queue_key, &id);
    } else if before.as_ref().is_some_and(|before| before.state.status.is_pending()) {
        rows.delete(queue_key);
    }
    if before.is_none() {
        rows.put(key(&[b"o", &newest_first, bytes(&id)]), &id);
    }
    let author_key = key(&[b"a", &state.text.0.to_be_bytes()]);
    let author = rows.get(&author_key)?.unwrap_or_else(|| record.actor.clone());
    if state.text == record.seq {
        rows.put(author_key, &author);
        // A correction that waits holds a text that may become its memory's.
        rows.put(
            text_key(record.seq),
            &(record.seq, state.corrects.as_ref().map_or(&id, |(memory, _)| memory)),
        );
    }
    let is_own_change = state.effective == state.revision && state.operation != Operation::Reject;
    if is_own_change {
        rows.put(
            key(&[b"c", record.actor.as_bytes(), b"\0", &newest_first, bytes(&id)]),
            &(&id, state.revision),
        );
    }
    let revision = Revision {
        state,
        seq: record.seq,
        time_us: record.time_us,
        actor: record.actor.clone(),
        created,
        author,
    };
    rows.put_named(revision_key(&id, revision.state.revision), &revision);
    rows.put_named(key(&[b"m", bytes(&id)]), &revision);
    Ok(())
}

pub fn latest(rows: &Rows<'_>, id: &Id) -> Result<Option<Revision>, ViewError> {
    rows.get(&key(&[b"m", bytes(id)]))
}

pub fn revision(rows: &Rows<'_>, id: &Id, number: u32) -> Result<Option<Revision>, ViewError> {
    rows.get(&revision_key(id, number))
}

/// Oldest first.
pub fn revisions(rows: &Rows<'_>, id: &Id) -> Result<Vec<Revision>, ViewError> {
    rows.all(&key(&[b"r", bytes(id), b"\0"]))
}

/// The revision that stood at a point, given the latest.
pub fn as_of(
    rows: &Rows<'_>,
    latest: &Revision,
    point: Option<AsOf>,
) -> Result<Option<Revision>, ViewError> {
    let stood = |revision: &Revision| match point {
        None => true,
        Some(AsOf::Seq(seq)) => revision.seq <= seq,
        Some(AsOf::TimeUs(time_us)) => revision.time_us <= time_us,
    };
    if stood(latest) {
        Ok(Some(latest.clone()))
    } else {
        Ok(revisions(rows, &latest.state.id)?.into_iter().rfind(stood))
    }
}

/// The memory whose text entry `seq` holds.
pub fn with_text(rows: &Rows<'_>, seq: Seq) -> Result<Option<Revision>, ViewError> {
    rows.get::<(Seq, Id)>(&text_key(seq))?.map_or(Ok(None), |(_, id)| latest(rows, &id))
}

/// Up to `limit` entries after `seq` that hold a text, each with its memory.
pub fn texts_after(
    rows: &Rows<'_>,
    seq: Seq,
    limit: usize,
) -> Result<Vec<(Seq, Revision)>, ViewError> {
    let mut texts = Vec::new();
    rows.scan(&text_key(seq.next()), b"u", |_, value| {
        let (seq, id): (Seq, Id) = decode(value)?;
        texts.extend(latest(rows, &id)?.map(|memory| (seq, memory)));
        Ok(texts.len() < limit)
    })?;
    Ok(texts)
}

/// Visits the memories created before entry `before`, the newest first, while `visit` says true.
pub fn newest(
    rows: &Rows<'_>,
    before: Seq,
    visit: impl FnMut(Revision) -> Result<bool, ViewError>,
) -> Result<(), ViewError> {
    visit_ids(rows, &key(&[b"o", &(!before.previous().0).to_be_bytes()]), b"p", visit)
}

/// Visits those that wait for an answer and were created after entry `after`, the oldest first.
pub fn waiting(
    rows: &Rows<'_>,
    after: Seq,
    visit: impl FnMut(Revision) -> Result<bool, ViewError>,
) -> Result<(), ViewError> {
    visit_ids(rows, &key(&[b"q", &after.next().0.to_be_bytes()]), b"r", visit)
}

fn visit_ids(
    rows: &Rows<'_>,
    from: &[u8],
    until: &[u8],
    mut visit: impl FnMut(Revision) -> Result<bool, ViewError>,
) -> Result<(), ViewError> {
    rows.scan(from, until, |_, id| latest(rows, &decode(id)?)?.map_or(Ok(true), &mut visit))
}

/// The newest of an actor's changes that `stands` accepts, given its number and the memory as it is now.
pub fn last_change(
    rows: &Rows<'_>,
    actor: &str,
    stands: impl Fn(u32, &State) -> bool,
) -> Result<Option<(u32, Revision)>, ViewError> {
    let prefix = key(&[b"c", actor.as_bytes(), b"\0"]);
    let mut found = None;
    rows.scan(&prefix, &prefix_end(&prefix), |_, value| {
        let (id, number): (Id, u32) = decode(value)?;
        found =
            latest(rows, &id)?.filter(|now| stands(number, &now.state)).map(|now| (number, now));
        Ok(found.is_none())
    })?;
    Ok(found)
}
