//! The values of an Arrow column as text that loses nothing, for `predict --keep`.

use std::fmt::{Display, Write};

use arrow_array::types::*;
use arrow_array::{Array, BinaryArray, BinaryViewArray, FixedSizeBinaryArray, LargeBinaryArray};
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::cells::{Selection, spell_bytes, texts, ticks_per_second};
use crate::model::records::block::Cells;

const UUID_BYTES: usize = 16;
const SECOND_NANOSECONDS: i64 = 1_000_000_000;

impl Selection<'_> {
    /// Like [`Self::cells`], but no value passes through a float or a hash.
    pub fn verbatim(&self) -> Cells {
        use DataType::*;
        use TimeUnit::*;
        match self.data_type() {
            Int64 => self.displayed::<Int64Type>(),
            UInt64 => self.displayed::<UInt64Type>(),
            Float32 => self.displayed::<Float32Type>(),
            Float64 => self.displayed::<Float64Type>(),
            &Decimal32(precision, scale) => self.digits::<Decimal32Type>(precision, scale),
            &Decimal64(precision, scale) => self.digits::<Decimal64Type>(precision, scale),
            &Decimal128(precision, scale) => self.digits::<Decimal128Type>(precision, scale),
            Timestamp(unit, zone) => {
                let offset = zone.as_deref().map(|zone| fixed_offset(zone).unwrap_or(0));
                let spell = |time, out: &mut String| spell_time(time, offset, out);
                match unit {
                    Second => self.times::<TimestampSecondType>(*unit, spell),
                    Millisecond => self.times::<TimestampMillisecondType>(*unit, spell),
                    Microsecond => self.times::<TimestampMicrosecondType>(*unit, spell),
                    Nanosecond => self.times::<TimestampNanosecondType>(*unit, spell),
                }
            }
            Time32(Millisecond) => self.times::<Time32MillisecondType>(Millisecond, spell_clock),
            Time64(Microsecond) => self.times::<Time64MicrosecondType>(Microsecond, spell_clock),
            Time64(Nanosecond) => self.times::<Time64NanosecondType>(Nanosecond, spell_clock),
            Binary => self.all_bytes(BinaryArray::value),
            LargeBinary => self.all_bytes(LargeBinaryArray::value),
            BinaryView => self.all_bytes(BinaryViewArray::value),
            FixedSizeBinary(_) => self.all_bytes(FixedSizeBinaryArray::value),
            Dictionary(keys, _) => self.dictionary_values(keys).verbatim(),
            _ => self.cells(false),
        }
    }

    fn displayed<T: ArrowPrimitiveType<Native: Display>>(&self) -> Cells {
        texts(self.values::<T>(), |value, out| _ = write!(out, "{value}"))
    }

    /// A time beyond the year 9999 is written as the number that the file holds.
    fn times<T>(&self, unit: TimeUnit, spell: impl Fn(Timestamp, &mut String)) -> Cells
    where
        T: ArrowPrimitiveType<Native: Into<i64>>,
    {
        let per_second = ticks_per_second(unit);
        texts(self.values::<T>(), |ticks, out| {
            let ticks: i64 = ticks.into();
            let nanoseconds = ticks % per_second * (SECOND_NANOSECONDS / per_second);
            match Timestamp::new(ticks / per_second, nanoseconds as i32) {
                Ok(time) => spell(time, out),
                Err(_) => _ = write!(out, "{ticks}"),
            }
        })
    }

    /// Bytes that are neither text nor a UUID are written in hexadecimal.
    fn all_bytes<A: Array + 'static>(&self, value: impl Fn(&A, usize) -> &[u8]) -> Cells {
        texts(self.entries(), |(array, row), out| match value(array, row) {
            bytes if bytes.len() == UUID_BYTES || str::from_utf8(bytes).is_ok() => {
                spell_bytes(bytes, out);
            }
            bytes => bytes.iter().for_each(|byte| _ = write!(out, "{byte:02x}")),
        })
    }
}

/// The minutes east of UTC of a zone such as `+05:30`. A named zone has none.
fn fixed_offset(zone: &str) -> Option<i32> {
    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let size = 60 * i32::from(hours) + i32::from(minutes);
    (hours < 24 && minutes < 60).then_some(if zone.starts_with('-') { -size } else { size })
}

/// As in `2024-03-05 14:30:00.25+05:30`. A time without a zone has no offset.
fn spell_time(time: Timestamp, minutes_east: Option<i32>, out: &mut String) {
    let offset = Offset::from_seconds(60 * minutes_east.unwrap_or(0)).unwrap_or(Offset::UTC);
    let local = offset.to_datetime(time);
    _ = write!(out, "{} {}", local.date(), local.time());
    if let Some(minutes) = minutes_east {
        let sign = if minutes < 0 { '-' } else { '+' };
        _ = write!(out, "{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60);
    }
}

fn spell_clock(time: Timestamp, out: &mut String) {
    _ = write!(out, "{}", Offset::UTC.to_datetime(time).time());
}
