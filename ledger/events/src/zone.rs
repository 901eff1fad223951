//! A time zone, in which a chart's hours and days are cut.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("must be the IANA name of a time zone, such as Europe/Paris")]
pub struct UnknownZone;

/// A *local* time counts microseconds as if the zone's wall clock showed UTC.
#[derive(Clone)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = UnknownZone;

    /// The zones are built in, since a node's container may have none.
    fn from_str(name: &str) -> Result<Self, UnknownZone> {
        TimeZoneDatabase::bundled().get(name).map(Self).map_err(|_| UnknownZone)
    }
}

impl Zone {
    /// How far the wall clock is ahead of UTC at this time.
    pub fn offset_us(&self, time_us: i64) -> i64 {
        let offset = Timestamp::from_microsecond(time_us).map(|time| self.0.to_offset(time));
        i64::from(offset.unwrap_or(Offset::UTC).seconds()) * 1_000_000
    }

    /// The first moment at which the wall clock shows `local_us`, or has passed it.
    pub fn time_of(&self, local_us: i64) -> i64 {
        let wall = Timestamp::from_microsecond(local_us).map(|it| Offset::UTC.to_datetime(it));
        wall.and_then(|wall| self.0.to_timestamp(wall)).map_or(local_us, Timestamp::as_microsecond)
    }
}
