//! Dates and times, which are held as seconds since the start of 1970 in UTC.

use jiff::Timestamp;

/// A time in the spelling of ISO 8601.
pub(crate) fn spell(seconds: f64) -> String {
    Timestamp::from_millisecond((seconds * 1e3).round() as i64)
        .map_or_else(|_| seconds.to_string(), |time| time.to_string())
}
