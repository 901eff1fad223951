//! Times: microseconds since 1970 UTC in events, RFC 3339 at the edges.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::clock::{self, Reading};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("must be RFC 3339 (2026-01-31T09:00:00Z), a date (2026-01-31) or an age (2h, 7d)")]
pub struct InvalidTime;

/// The time of day, by the [guarded clock](clock).
pub fn now_us() -> i64 {
    clock::time_us(Reading::now())
}

pub(crate) fn now() -> Result<ZonedDateTime, jiff::Error> {
    Ok(Timestamp::from_microsecond(now_us())?.to_zoned_datetime(TimeZone::UTC))
}

pub fn format(time_us: i64) -> String {
    Timestamp::from_microsecond(time_us)
        .map_or_else(|_| time_us.to_string(), |time| format!("{time:.6}"))
}

/// Reads RFC 3339, a date (its start, in UTC) or an age (so long ago).
pub fn parse(text: &str) -> Result<i64, InvalidTime> {
    let text = text.trim();
    let time = if let Ok(time) = text.parse::<Timestamp>() {
        Ok(time)
    } else if let Ok(date) = Date::strptime("%Y-%m-%d", text) {
        date.to_zoned_datetime(TimeZone::UTC).map(|start| start.timestamp())
    } else if text.contains(':') {
        // A time of day would pass for an age of so many hours, minutes and seconds.
        return Err(InvalidTime);
    } else {
        text.parse::<Span>().and_then(|age| Ok(now()?.checked_sub(age.abs())?.timestamp()))
    };
    time.map(Timestamp::as_microsecond).map_err(|_| InvalidTime)
}

/// As [`parse_length`], but minutes are refused: `6m` may be meant as months, and what goes by an
/// age cannot be taken back.
pub fn parse_age(text: &str) -> Option<std::time::Duration> {
    parse_length(text).filter(|_| text.parse::<Span>().is_ok_and(|span| span.get_minutes() == 0))
}

/// Reads a length of time such as `90d`, of at least a second. A day is 24 hours.
pub fn parse_length(text: &str) -> Option<std::time::Duration> {
    let span = text.parse::<Span>().ok()?;
    let age = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
    age.try_into().ok().filter(|age: &std::time::Duration| age.as_secs() >= 1)
}
