//! The runs view's rows about files.
//!
//! | key | value |
//! |---|---|
//! | `f` id, 0, team, 0, seq | an entry of that run's about files |
//! | `l` seq | the store, the id and the actor of the list there, until it is erased |
//! | `w` store, 0, erasure, seq | the id of a list that this erasure names |
//! | `s` store | how far that store is with its erasures |

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Record, Seq};
use deedlog_engine::{Rows, ViewError, decode, prefix_end};
use deedlog_events::run::{RunKey, Team};
use deedlog_events::{Decoded, Event, FilesEvent, Id, LedgerEvent};
use serde::{Deserialize, Serialize};

/// A store that has had the files of an erased list.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoreStanding {
    pub store: Id,
    /// Who recorded that list.
    pub actor: String,
    /// The last erasure that names one of its lists.
    pub erased: Seq,
    /// The last that it has carried out.
    pub cleared: Seq,
}

pub fn stores(rows: &Rows<'_>) -> Result<Vec<StoreStanding>, ViewError> {
    rows.all(b"s")
}

pub fn standing(rows: &Rows<'_>, store: &Id) -> Result<Option<StoreStanding>, ViewError> {
    rows.get(&store_key(store))
}

/// The store's lists that erasures after `after` name, each with its erasure. Once it has `limit`, it takes no further erasure.
pub fn erased_lists(
    rows: &Rows<'_>,
    store: &Id,
    after: Seq,
    limit: usize,
) -> Result<Vec<(Seq, String)>, ViewError> {
    let prefix = erased_prefix(store);
    let mut found: Vec<(Seq, String)> = Vec::new();
    rows.scan(&numbered(&prefix, after.next()), &prefix_end(&prefix), |_, value| {
        let (erasure, list) = decode(value)?;
        let is_wanted =
            found.len() < limit || found.last().is_some_and(|(last, _)| *last == erasure);
        found.extend(is_wanted.then_some((erasure, list)));
        Ok(is_wanted)
    })?;
    Ok(found)
}

/// Oldest first.
pub(crate) fn entries(rows: &Rows<'_>, run: &RunKey) -> Result<Vec<Seq>, ViewError> {
    rows.all(&run_prefix(&run.id, &run.team))
}

pub(crate) fn apply(
    rows: &mut Rows<'_>,
    Decoded { record, event, .. }: &Decoded,
) -> Result<(), ViewError> {
    let seq = record.seq;
    if let Event::Ledger(LedgerEvent::Erased(erased)) = event {
        return note_erasure(rows, record, erased);
    }
    let Event::Files(event) = event else { return Ok(()) };
    match event {
        FilesEvent::Changed(list) => {
            rows.put(numbered(&run_prefix(&list.run_id, &list.team), seq), &seq);
            rows.put(numbered(b"l", seq), &(&list.store, &record.id, &record.actor));
        }
        FilesEvent::Restored(list) => {
            rows.put(numbered(&run_prefix(&list.run_id, &list.team), seq), &seq)
        }
        FilesEvent::Cleared(cleared) => {
            if let Some(known) = standing(rows, &cleared.store)? {
                rows.put(
                    store_key(&cleared.store),
                    &StoreStanding { cleared: known.cleared.max(cleared.through), ..known },
                );
            }
        }
        FilesEvent::Dropped(_) => {}
    }
    Ok(())
}

fn note_erasure(rows: &mut Rows<'_>, record: &Record, erased: &Erased) -> Result<(), ViewError> {
    // A scan would miss the rows of this very batch.
    for seq in erased.seqs.iter() {
        let Some((store, list, actor)) = rows.get::<(Id, String, String)>(&numbered(b"l", seq))?
        else {
            continue;
        };
        rows.delete(numbered(b"l", seq));
        rows.put(numbered(&numbered(&erased_prefix(&store), record.seq), seq), &(record.seq, list));
        let cleared = standing(rows, &store)?.map(|known| known.cleared).unwrap_or_default();
        rows.put(store_key(&store), &StoreStanding { store, actor, erased: record.seq, cleared });
    }
    Ok(())
}

fn numbered(prefix: &[u8], seq: Seq) -> Vec<u8> {
    [prefix, &seq.0.to_be_bytes()].concat()
}

fn run_prefix(id: &Id, team: &Team) -> Vec<u8> {
    format!("f{id}\0{}\0", team.as_str()).into_bytes()
}

fn erased_prefix(store: &Id) -> Vec<u8> {
    format!("w{store}\0").into_bytes()
}

fn store_key(store: &Id) -> Vec<u8> {
    format!("s{store}").into_bytes()
}
