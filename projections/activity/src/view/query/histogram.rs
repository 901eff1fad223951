//! Counts the selected rows over time.

use deedlog_engine::ViewError;
use deedlog_events::time;
use deedlog_events::zone::Zone;
use deedlog_proto::{Bucket, Count, HistogramResponse};
use roaring::RoaringBitmap;

use super::{Selection, zone_rows};
use crate::view::{Field, Status};

const MAX_BUCKETS: i64 = 60;
const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// In seconds. Beyond the last, a width is doubled until it fits.
const WIDTHS: [i64; 12] =
    [1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 7 * DAY];

/// Weeks begin on a Monday, and 1970 began on a Thursday.
const MONDAY_US: i64 = 4 * DAY * 1_000_000;

/// The width of the buckets in seconds, and the times at which they begin and end.
fn edges(first: i64, last: i64, zone: &Zone) -> (i64, Vec<i64>) {
    let doubled = (1..).map(|times| WIDTHS[WIDTHS.len() - 1] << times);
    let with_edges = |seconds: i64| {
        let width_us = seconds * 1_000_000;
        let offset_us = zone.offset_us(first);
        let local_start =
            (first + offset_us - MONDAY_US).div_euclid(width_us) * width_us + MONDAY_US;
        // Short buckets keep their width while the clocks change.
        let time_of = |local| if seconds > HOUR { zone.time_of(local) } else { local - offset_us };
        let edge = |index| time_of(local_start.saturating_add(index * width_us));
        let count = (1..=MAX_BUCKETS).find(|index| edge(*index) > last)?;
        Some((seconds, (0..=count).map(edge).collect()))
    };
    WIDTHS.into_iter().chain(doubled).find_map(with_edges).expect("the widths never end")
}

impl Selection<'_> {
    /// Buckets that are round in `time_zone`, from the first selected row to the last.
    pub fn histogram(&self, time_zone: &Zone) -> Result<HistogramResponse, ViewError> {
        let Some((first, last)) = self.span()? else { return Ok(HistogramResponse::default()) };
        let (seconds, edges) = edges(first, last, time_zone);
        let between = &edges[1..edges.len() - 1];
        let bucket_of = |time: i64| between.partition_point(|edge| *edge <= time);

        let mut members = vec![RoaringBitmap::new(); edges.len() - 1];
        for (zone, (earliest, latest)) in self.zones() {
            if bucket_of(earliest) == bucket_of(latest) {
                members[bucket_of(earliest)].insert_range(zone_rows(zone));
                continue;
            }
            for place in self.places(zone)? {
                if self.numbers.contains(place.number) {
                    members[bucket_of(place.occurred_us)].insert(place.number);
                }
            }
        }

        let statuses = self.partition(Field::Status, Status::NAMES)?;
        let intents = self.partition(Field::Intent, &["destructive", "write", "read"])?;
        let buckets = edges.windows(2).zip(members).map(|(span, members)| {
            let count = |parts: &[(&str, RoaringBitmap)]| {
                let counts =
                    parts.iter().map(|(name, rows)| (name, rows.intersection_len(&members)));
                counts
                    .filter(|(_, n)| *n > 0)
                    .map(|(name, count)| Count { name: name.to_string(), count })
                    .collect()
            };
            Bucket {
                start: time::format(span[0]),
                end: time::format(span[1]),
                total: self.numbers.intersection_len(&members),
                by_status: count(&statuses),
                by_intent: count(&intents),
            }
        });
        Ok(HistogramResponse { bucket_seconds: seconds.unsigned_abs(), buckets: buckets.collect() })
    }

    /// The zones that hold a selected row, with their bounds.
    fn zones(&self) -> impl Iterator<Item = (u32, (i64, i64))> {
        let zones = (0..).zip(self.bounds.iter().copied());
        zones.filter(|(zone, _)| self.numbers.range(zone_rows(*zone)).next().is_some())
    }

    /// When the first and the last selected row occurred.
    fn span(&self) -> Result<Option<(i64, i64)>, ViewError> {
        let mut first = i64::MAX;
        let mut last = i64::MIN;
        // The last zone first: where rows came in order, it and the first one settle this.
        let zones: Vec<_> = self.zones().collect();
        for &(zone, (earliest, latest)) in zones.last().into_iter().chain(&zones) {
            if earliest >= first && latest <= last {
                continue;
            }
            for place in self.places(zone)? {
                if self.numbers.contains(place.number) {
                    first = first.min(place.occurred_us);
                    last = last.max(place.occurred_us);
                }
            }
        }
        Ok((first <= last).then_some((first, last)))
    }

    /// The selected rows under the first of `values` that each has.
    fn partition<'v>(
        &self,
        field: Field,
        values: &[&'v str],
    ) -> Result<Vec<(&'v str, RoaringBitmap)>, ViewError> {
        let mut left = self.numbers.clone();
        let part = |value: &&'v str| {
            let rows = self.having(field, value)? & &left;
            left -= &rows;
            Ok((*value, rows))
        };
        values.iter().map(part).collect()
    }
}
