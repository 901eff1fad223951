//! Selects, counts and pages rows.

mod histogram;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use deedlog_engine::{Rows, ViewError, prefix_end};
use deedlog_proto::Count;
use rayon::prelude::*;
use roaring::RoaringBitmap;

use super::layout::*;
use super::{Field, Filter, Row, Term};

/// So many rows are read for their times, in place of their zone's. The page will mostly need them anyway.
const FEW_ROWS: usize = 8;

pub fn get(rows: &Rows<'_>, id: &str) -> Result<Option<Row>, ViewError> {
    Ok(find(rows, id)?.map(|(_, row)| row))
}

pub(super) fn find(rows: &Rows<'_>, id: &str) -> Result<Option<(u32, Row)>, ViewError> {
    number_of(rows, id)?.map(|number| Ok((number, row(rows, number)?))).transpose()
}

pub(crate) fn number_of(rows: &Rows<'_>, id: &str) -> Result<Option<u32>, ViewError> {
    rows.get(&id_key(id))
}

fn row(rows: &Rows<'_>, number: u32) -> Result<Row, ViewError> {
    rows.get(&row_key(number))?.ok_or_else(|| ViewError::damaged("an indexed row is missing"))
}

/// A row's place in the order of time. As text it is a page's cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    occurred_us: i64,
    number: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{:x}", self.occurred_us, self.number)
    }
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(time, number)| {
            let occurred_us = u64::from_str_radix(time, 16).ok()?.cast_signed();
            Some(Self { occurred_us, number: u32::from_str_radix(number, 16).ok()? })
        };
        text.split_once('.').and_then(parse).ok_or("must be the next_cursor of an earlier page")
    }
}

/// The rows that match a filter.
pub struct Selection<'a> {
    rows: &'a Rows<'a>,
    numbers: RoaringBitmap,
    /// The earliest and the latest time in each zone.
    bounds: Vec<(i64, i64)>,
}

impl<'a> Selection<'a> {
    pub fn new(rows: &'a Rows<'a>, filter: &Filter) -> Result<Self, ViewError> {
        let mut selection = Self::with_hidden(rows, filter)?;
        let hidden = selection.having(Field::Hidden, "")?;
        selection.numbers -= hidden;
        Ok(selection)
    }

    /// With the hooks' rows for which gateways' rows stand.
    pub fn with_hidden(rows: &'a Rows<'a>, filter: &Filter) -> Result<Self, ViewError> {
        let bounds = rows.all::<Vec<(i64, i64)>>(b"z")?.concat();
        let mut selection = Self { rows, numbers: RoaringBitmap::new(), bounds };
        let count: u32 = rows.get(COUNT_KEY)?.unwrap_or(0);
        selection.select_times(&filter.occurred_us, count)?;
        let mut terms = filter.terms.iter();
        if selection.total() == u64::from(count)
            && let Some((field, value)) = terms.next()
        {
            selection.numbers = selection.having(*field, value)?;
        }
        // Bits are quicker to intersect than runs are.
        selection.numbers.remove_run_compression();
        for (field, value) in terms {
            let having = selection.having(*field, value)?;
            selection.numbers &= having;
        }
        for choice in &filter.choices {
            let having = selection.having_any(choice)?;
            selection.numbers &= having;
        }
        let excluded = selection.having_any(&filter.excluded)?;
        selection.numbers -= excluded;
        Ok(selection)
    }

    pub fn total(&self) -> u64 {
        self.numbers.len()
    }

    /// Every selected row, in the order of arrival.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row, ViewError>> {
        self.numbers.iter().map(|number| row(self.rows, number))
    }

    /// Narrows it by a test that no index can answer. This reads every selected row.
    pub fn retain(
        &mut self,
        mut keep: impl FnMut(&Row) -> Result<bool, ViewError>,
    ) -> Result<(), ViewError> {
        let mut kept = RoaringBitmap::new();
        for number in &self.numbers {
            if keep(&row(self.rows, number)?)? {
                kept.insert(number);
            }
        }
        self.numbers = kept;
        Ok(())
    }

    /// The numbers of the selected rows, which stay the same for as long as the ledger does.
    pub(crate) fn numbers(&self) -> &RoaringBitmap {
        &self.numbers
    }

    pub(crate) fn keep_numbers(&mut self, numbers: &RoaringBitmap) {
        self.numbers &= numbers;
    }

    /// Takes out the rows with this value that pass a test. It reads only the rows with the value.
    pub fn remove(
        &mut self,
        field: Field,
        value: &str,
        test: impl Fn(&Row) -> bool,
    ) -> Result<(), ViewError> {
        for number in self.having(field, value)? & &self.numbers {
            if test(&row(self.rows, number)?) {
                self.numbers.remove(number);
            }
        }
        Ok(())
    }

    /// The newest `limit` rows before `cursor`, after skipping `offset`; and a cursor, if more follow.
    pub fn page(
        &self,
        cursor: Option<Place>,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<Row>, Option<Place>), ViewError> {
        let wanted = offset + limit + 1;
        let mut zones: Vec<(u32, (i64, i64))> = (0..).zip(self.bounds.iter().copied()).collect();
        zones.retain(|(_, (earliest, _))| {
            cursor.is_none_or(|cursor| *earliest <= cursor.occurred_us)
        });
        zones.sort_unstable_by_key(|(zone, (_, latest))| Reverse((*latest, *zone)));

        let mut zones = zones.into_iter().filter(|(zone, _)| self.count_in(*zone) > 0).peekable();
        let mut newest = BinaryHeap::new();
        while let Some(&(zone, (_, latest))) = zones.peek() {
            let best_here = Place { occurred_us: latest, number: zone_rows(zone).end };
            if newest.len() == wanted
                && newest.peek().is_some_and(|Reverse(worst)| *worst > best_here)
            {
                break;
            }
            // The zones that it takes to fill the page are read side by side.
            let mut lacking = (wanted - newest.len()).max(1);
            let mut next = Vec::new();
            while let Some((zone, _)) = zones.next_if(|_| lacking > 0) {
                lacking = lacking.saturating_sub(self.count_in(zone));
                next.push(zone);
            }
            let places: Result<Vec<_>, _> =
                next.into_par_iter().map(|zone| self.selected_places(zone)).collect();
            for place in places?
                .into_iter()
                .flatten()
                .filter(|place| cursor.is_none_or(|cursor| *place < cursor))
            {
                newest.push(Reverse(place));
                if newest.len() > wanted {
                    newest.pop();
                }
            }
        }
        let more = newest.len() == wanted;
        let places: Vec<Place> = newest
            .into_sorted_vec()
            .into_iter()
            .skip(offset)
            .take(limit)
            .map(|place| place.0)
            .collect();
        let page = places
            .par_iter()
            .map(|place| row(self.rows, place.number))
            .collect::<Result<_, _>>()?;
        Ok((page, places.last().copied().filter(|_| more)))
    }

    /// How many selected rows have each value of `field`, the most frequent first.
    pub fn counts(&self, field: Field) -> Result<Vec<Count>, ViewError> {
        let mut counts: BTreeMap<String, u64> = BTreeMap::new();
        for chunk in self.chunks() {
            let prefix = bitmap_key(field, "", chunk);
            self.rows.scan(&prefix, &prefix_end(&prefix), |key, bitmap| {
                let value = str::from_utf8(&key[prefix.len()..]).map_err(ViewError::damaged)?;
                let count = decode_bitmap(bitmap)?.intersection_len(&self.numbers);
                if count > 0 {
                    *counts.entry(value.to_owned()).or_default() += count;
                }
                Ok(true)
            })?;
        }
        let mut counts =
            Vec::from_iter(counts.into_iter().map(|(name, count)| Count { name, count }));
        counts.sort_by_key(|value| Reverse(value.count));
        Ok(counts)
    }

    fn having_any(&self, terms: &[Term]) -> Result<RoaringBitmap, ViewError> {
        terms.iter().try_fold(RoaringBitmap::new(), |any, (field, value)| {
            Ok(any | self.having(*field, value)?)
        })
    }

    /// The rows with this value, in the chunks that hold the selected rows.
    fn having(&self, field: Field, value: &str) -> Result<RoaringBitmap, ViewError> {
        let mut having = RoaringBitmap::new();
        for chunk in self.chunks() {
            if let Some(bitmap) = self.rows.get_bytes(&bitmap_key(field, value, chunk))? {
                having |= decode_bitmap(&bitmap)?;
            }
        }
        Ok(having)
    }

    fn select_times(&mut self, times: &Range<i64>, count: u32) -> Result<(), ViewError> {
        let within =
            |(earliest, latest): &(i64, i64)| times.contains(earliest) && times.contains(latest);
        let mut next = 0;
        for alike in self.bounds.chunk_by(|a, b| within(a) && within(b)) {
            let zone = next;
            let (earliest, latest) = alike[0];
            next += alike.len() as u32;
            if within(&alike[0]) {
                self.numbers.insert_range(zone << ZONE_BITS..count.min(next << ZONE_BITS));
            } else if latest >= times.start && earliest < times.end {
                let places = self.places(zone)?.into_iter();
                let places = places.filter(|place| times.contains(&place.occurred_us));
                self.numbers.extend(places.map(|place| place.number));
            }
        }
        Ok(())
    }

    fn places(&self, zone: u32) -> Result<Vec<Place>, ViewError> {
        let times = self
            .rows
            .get_bytes(&times_key(zone))?
            .ok_or_else(|| ViewError::damaged("a zone is missing"))?;
        Ok(decode_times(&times)
            .zip(zone_rows(zone))
            .map(|(occurred_us, number)| Place { occurred_us, number })
            .collect())
    }

    fn count_in(&self, zone: u32) -> usize {
        self.numbers.range_cardinality(zone_rows(zone)) as usize
    }

    /// The last to arrive come first.
    fn selected_places(&self, zone: u32) -> Result<Vec<Place>, ViewError> {
        let selected = self.numbers.range(zone_rows(zone)).rev();
        if self.count_in(zone) <= FEW_ROWS {
            let place =
                |number| Ok(Place { occurred_us: row(self.rows, number)?.occurred_us, number });
            return selected.map(place).collect();
        }
        let places = self.places(zone)?;
        let first = zone_rows(zone).start;
        Ok(selected.filter_map(|number| places.get((number - first) as usize).copied()).collect())
    }

    /// The chunks that hold the selected rows.
    fn chunks(&self) -> impl Iterator<Item = u32> {
        let next_from = |chunk: u32| {
            let first = self.numbers.range(chunk.checked_mul(1 << CHUNK_BITS)?..).next()?;
            Some(first >> CHUNK_BITS)
        };
        std::iter::successors(next_from(0), move |chunk| next_from(chunk + 1))
    }
}

fn zone_rows(zone: u32) -> Range<u32> {
    zone << ZONE_BITS..(zone + 1) << ZONE_BITS
}
