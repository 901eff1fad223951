//! Folds a page of entries into the index, touching each key once.

use std::collections::BTreeMap;

use deedlog_engine::{Fold, Rows, ViewError, prefix_end};
use deedlog_events::Decoded;
use foldhash::{HashMap, HashMapExt};
use roaring::RoaringBitmap;

use super::layout::*;
use super::{Field, Row, query, waits};

pub const FOLD: Fold = Fold { name: "activity", version: 10, is_costly: true, apply };
/// From this many entries on, a seek for [`UnusedIds`] pays.
const MANY_ENTRIES: usize = 16;

struct Change {
    number: u32,
    stored: Option<Row>,
    row: Row,
}

/// The gap between stored ids that holds one new id. Where ids ascend, as ULIDs do, it holds the
/// rest of the page's too, and spares each a lookup.
struct UnusedIds<'a> {
    from: &'a str,
    until: Option<Vec<u8>>,
}

impl<'a> UnusedIds<'a> {
    fn from(rows: &Rows<'_>, id: &'a str) -> Result<Self, ViewError> {
        let prefix = id_key("");
        let mut until = None;
        rows.scan(&id_key(id), &prefix_end(&prefix), |key, _| {
            until = Some(key[prefix.len()..].to_vec());
            Ok(false)
        })?;
        Ok(Self { from: id, until })
    }

    fn include(&self, id: &str) -> bool {
        id >= self.from && self.until.as_deref().is_none_or(|until| id.as_bytes() < until)
    }
}

fn apply(rows: &mut Rows<'_>, entries: &[Decoded]) -> Result<(), ViewError> {
    let mut count: u32 = rows.get(COUNT_KEY)?.unwrap_or(0);
    let mut changes: Vec<Change> = Vec::with_capacity(entries.len());
    let mut by_id: HashMap<&str, usize> = HashMap::with_capacity(entries.len());
    let mut unused: Option<UnusedIds<'_>> = None;
    let mut answers = Vec::new();
    for entry in entries {
        let record = &entry.record;
        let Some(id) = Row::id_of(record) else { continue };
        let ended = waits::fold(rows, entry)?;
        answers.extend(ended.into_iter().map(|(id, status)| (id, record, status)));
        if let Some(change) = by_id.get(id).map(|index| &mut changes[*index]) {
            if let Some(row) = Row::after(Some(&change.row), entry) {
                change.row = row;
            }
            continue;
        }
        let is_new = unused.as_ref().is_some_and(|unused| unused.include(id));
        let (number, stored) = if is_new { None } else { query::find(rows, id)? }.unzip();
        if unused.is_none() && stored.is_none() && entries.len() >= MANY_ENTRIES {
            unused = Some(UnusedIds::from(rows, id)?);
        }
        if let Some(row) = Row::after(stored.as_ref(), entry) {
            by_id.insert(id, changes.len());
            changes.push(Change { number: number.unwrap_or(count), stored, row });
            count += u32::from(number.is_none());
        }
    }
    for (id, record, status) in answers {
        if let Some(index) = by_id.get(id.as_str()) {
            changes[*index].row.answer(record, status);
        } else if let Some((number, mut row)) = query::find(rows, &id)? {
            let stored = Some(row.clone());
            row.answer(record, status);
            changes.push(Change { number, stored, row });
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    rows.reserve(2 * changes.len());
    for change in &changes {
        rows.put(row_key(change.number), &change.row);
        if change.stored.is_none() {
            rows.put(id_key(&change.row.id), &change.number);
        }
    }
    rows.put(COUNT_KEY.to_vec(), &count);
    index_terms(rows, &changes)?;
    index_times(rows, &changes)
}

fn index_terms(rows: &mut Rows<'_>, changes: &[Change]) -> Result<(), ViewError> {
    #[derive(Default)]
    struct Delta {
        removed: Vec<u32>,
        added: Vec<u32>,
    }
    let mut deltas: HashMap<(Field, &str, u32), Delta> = HashMap::new();
    for Change { number, stored, row } in changes {
        let chunk = number >> CHUNK_BITS;
        let has = |row: &Row, term| row.terms().any(|own| own == term);
        for (field, value) in stored.iter().flat_map(Row::terms).filter(|term| !has(row, *term)) {
            deltas.entry((field, value, chunk)).or_default().removed.push(*number);
        }
        for (field, value) in
            row.terms().filter(|term| !stored.as_ref().is_some_and(|stored| has(stored, *term)))
        {
            deltas.entry((field, value, chunk)).or_default().added.push(*number);
        }
    }
    for ((field, value, chunk), delta) in deltas {
        let key = bitmap_key(field, value, chunk);
        let stored = rows.get_bytes(&key)?.map(|bytes| decode_bitmap(&bytes)).transpose()?;
        let [removed, added] = [delta.removed, delta.added].map(RoaringBitmap::from_iter);
        let bitmap = (stored.unwrap_or_default() - removed) | added;
        if bitmap.is_empty() {
            rows.delete(key)
        } else {
            rows.put_bytes(key, encode_bitmap(&bitmap))
        }
    }
    Ok(())
}

fn index_times(rows: &mut Rows<'_>, changes: &[Change]) -> Result<(), ViewError> {
    let mut zones: BTreeMap<u32, Vec<i64>> = BTreeMap::new();
    for new in changes.iter().filter(|change| change.stored.is_none()) {
        zones.entry(new.number >> ZONE_BITS).or_default().push(new.row.occurred_us);
    }
    for (zone, new_times) in zones {
        let mut times = rows.get_bytes(&times_key(zone))?.unwrap_or_default();
        times.extend(new_times.iter().flat_map(|time| time.to_le_bytes()));
        let span = decode_times(&times)
            .fold((i64::MAX, i64::MIN), |(min, max), time| (min.min(time), max.max(time)));
        rows.put_bytes(times_key(zone), times);

        let zones_in_chunk = 1 << (CHUNK_BITS - ZONE_BITS);
        let key = bounds_key(zone / zones_in_chunk);
        let mut bounds: Vec<(i64, i64)> = rows.get(&key)?.unwrap_or_default();
        bounds.truncate((zone % zones_in_chunk) as usize);
        bounds.push(span);
        rows.put(key, &bounds);
    }
    Ok(())
}
