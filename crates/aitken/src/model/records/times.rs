//! Dates and times in their usual spellings. A time is held as seconds since the start of 1970 in
//! UTC, and one with no offset is taken as it stands.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

pub(crate) const DAY: f64 = 86_400.0;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The words that may stand in a date and say nothing, as in `5th of May` or `2024年5月5日`.
const FILLERS: [&str; 13] =
    ["st", "nd", "rd", "th", "of", "at", "t", "年", "月", "日", "년", "월", "일"];

/// No usual spelling is longer than this.
const MAX_BYTES: usize = 64;

/// A year of two digits is in the last century from this one on, as in POSIX, or in a column
/// of old dates from that one on, as in Excel.
pub(crate) const PIVOT_YEAR: u32 = 69;
const OLD_PIVOT_YEAR: u32 = 30;

/// Databases write the years 1 and 9999 for "never" and "not yet". These are the seconds between.
pub(crate) const REAL_TIMES: std::ops::Range<f64> = -6.2e10..2.5e11;

/// Whole numbers in this range are years.
const YEARS: std::ops::RangeInclusive<u32> = 1800..=2200;

/// Spreadsheets count days from the end of 1899. These are the years 1954 to 2091, and this is 1970.
pub(crate) const SPREADSHEET_DAYS: std::ops::Range<f64> = 20_000.0..70_000.0;
const SPREADSHEET_1970: f64 = 25_569.0;

/// A Unix time beyond this size is in a smaller unit than seconds. It is the year 5138, or 1973 in
/// milliseconds.
const MAX_SECONDS: f64 = 1e11;

/// What no single cell shows about the way in which a column writes its times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Style {
    /// Whether `21-03-15` has its year first.
    pub year_first: bool,
    /// Whether years of two digits reach far into the last century, as those of birth do.
    pub old_years: bool,
    /// Whether numbers are milliseconds, however small.
    pub milliseconds: bool,
}

/// What a cell may mean. The two readings differ for a date such as `01/02/2024`, and a reading
/// that the calendar rules out is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Readings {
    pub day_first: Option<f64>,
    pub month_first: Option<f64>,
}

impl Readings {
    pub fn certain(seconds: f64) -> Self {
        Self { day_first: Some(seconds), month_first: Some(seconds) }
    }

    /// The time in the given order of day and month. With none given, only one must be possible.
    pub fn in_order(self, day_first: Option<bool>) -> Option<f64> {
        match (day_first, self.day_first, self.month_first) {
            (Some(true), seconds, _) | (Some(false), _, seconds) => seconds,
            (None, Some(one), Some(other)) => (one == other).then_some(one),
            (None, one, other) => one.or(other),
        }
    }
}

/// Whether the day comes first, if more of these dates can be read only in one order than in the other.
pub(crate) fn shown_order(dates: impl Iterator<Item = Readings>) -> Option<bool> {
    let vote =
        |own: Readings| i64::from(own.day_first.is_some()) - i64::from(own.month_first.is_some());
    let votes: i64 = dates.map(vote).sum();
    (votes != 0).then_some(votes > 0)
}

/// The seconds at the start of a day, if the calendar has it.
fn midnight(year: u32, month: u32, day: u32) -> Option<f64> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    Some(date.ok()?.duration_since(Date::constant(1970, 1, 1)).as_secs() as f64)
}

/// The digits at the start of a text, and the rest.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The place of a name, or of its first three letters or more, in a list.
fn find_name(names: &[&str], word: &str) -> Option<usize> {
    let starts = |name: &&str| name.get(..word.len()).is_some_and(|a| a.eq_ignore_ascii_case(word));
    names.iter().position(starts).filter(|_| word.len() >= 3)
}

/// The offset of the hour in a time of day such as `9:30`.
fn find_clock(cell: &str) -> Option<usize> {
    cell.match_indices(':').find_map(|(colon, _)| {
        let digits = cell[..colon].bytes().rev().take_while(u8::is_ascii_digit).count();
        (1..=2).contains(&digits).then_some(colon - digits)
    })
}

/// The seconds of an offset such as `+01:00`, `-0700` or `+02`.
fn read_offset(word: &str) -> Option<f64> {
    let sign = if word.starts_with('-') { -1.0 } else { 1.0 };
    let digits = word.strip_prefix(['+', '-']).filter(|digits| digits.is_ascii())?;
    let (hours, minutes) = match digits.len() {
        1 | 2 => (digits, "0"),
        4 if !digits.contains(':') => digits.split_at(2),
        _ => digits.split_once(':')?,
    };
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    (hours < 24 && minutes < 60)
        .then(|| sign * 60.0 * (60.0 * f64::from(hours) + f64::from(minutes)))
}

/// The seconds of a time of day, less any offset, and any year that follows it, as in C's `ctime`.
fn read_clock(text: &str) -> Option<(f64, Option<&str>)> {
    let (hour, rest) = split_digits(text);
    let (minute, mut rest) = split_digits(rest.strip_prefix(':')?);
    let mut second = 0.0;
    if let Some(after) = rest.strip_prefix(':') {
        let whole;
        (whole, rest) = split_digits(after);
        second = whole.parse::<u8>().ok().filter(|&second| second <= 60)?.into();
        if let Some((digits, after)) = rest.strip_prefix(['.', ',']).map(split_digits) {
            let fraction = digits.bytes().rev().map(|digit| f64::from(digit - b'0'));
            (second, rest) = (second + fraction.fold(0.0, |sum, own| (sum + own) / 10.0), after);
        }
    }
    let minute = minute.parse::<u32>().ok().filter(|&value| value < 60 && minute.len() == 2)?;
    let mut hour = hour.parse::<u32>().ok().filter(|&hour| hour < 24 || hour + minute == 24)?;
    let mut year = None;
    for word in rest.split_whitespace() {
        let is = |names: [&str; 2]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
        // The name of a zone is passed over, since many zones share each.
        let offset = word.trim_start_matches(|c: char| c.is_ascii_uppercase());
        if is(["am", "a.m."]) || is(["pm", "p.m."]) {
            (hour <= 12).then_some(())?;
            hour = hour % 12 + if is(["pm", "p.m."]) { 12 } else { 0 };
        } else if word.len() == 4 && split_digits(word).1.is_empty() {
            year = Some(word);
        } else if !offset.is_empty() {
            second -= read_offset(offset)?;
        }
    }
    Some((f64::from(3600 * hour + 60 * minute) + second, year))
}

/// The parts of a date as they are written.
#[derive(Default)]
struct DateParts<'a> {
    numbers: [&'a str; 3],
    count: usize,
    named_month: Option<u32>,
    /// The character after the first number.
    separator: char,
}

impl<'a> DateParts<'a> {
    fn add_number(&mut self, digits: &'a str) -> Option<()> {
        *self.numbers.get_mut(self.count)? = digits;
        self.count += 1;
        Some(())
    }

    fn of(mut text: &'a str) -> Option<Self> {
        let mut parts = Self::default();
        while let Some(first) = text.chars().next() {
            if first.is_ascii_digit() {
                let digits;
                (digits, text) = split_digits(text);
                parts.add_number(digits)?;
                if parts.count == 1 {
                    parts.separator = text.chars().next().unwrap_or_default();
                }
            } else if first.is_alphabetic() {
                let word;
                (word, text) =
                    text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
                if let Some(month) = find_name(&MONTHS, word) {
                    parts.named_month.replace(month as u32 + 1).is_none().then_some(())?;
                } else if !FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word)) {
                    find_name(&WEEKDAYS, word)?;
                }
            } else if "-/.,:".contains(first) || first.is_whitespace() {
                text = &text[first.len_utf8()..];
            } else {
                return None;
            }
        }
        Some(parts)
    }

    fn readings(&self, style: Style) -> Option<Readings> {
        let lengths = self.numbers.map(str::len);
        let [a, b, c] = self.numbers.map(|digits| digits.parse::<u32>().unwrap_or(0));
        let pivot = if style.old_years { OLD_PIVOT_YEAR } else { PIVOT_YEAR };
        let year = |value: u32, length: usize| match length {
            2 => value + if value < pivot { 2000 } else { 1900 },
            _ => value,
        };
        let has_dashes = "-/".contains(self.separator);
        let seconds = match (self.named_month, lengths) {
            (Some(month), [4, 0, 0]) => midnight(a, month, 1),
            (Some(month), [4, 1 | 2, 0]) => midnight(a, month, b),
            (Some(month), [1 | 2, 2 | 4, 0]) => midnight(year(b, lengths[1]), month, a),
            (None, [4, 1 | 2, 1 | 2]) if !", ".contains(self.separator) => midnight(a, b, c),
            (None, [4, 2, 0]) if has_dashes && YEARS.contains(&a) => midnight(a, b, 1),
            (None, [2, 4, 0]) if has_dashes && YEARS.contains(&b) => midnight(b, a, 1),
            (None, [2, 2, 2]) if style.year_first => midnight(year(a, 2), b, c),
            // A version such as 1.2.10 is no date.
            (None, [1 | 2, 1 | 2, 2 | 4])
                if has_dashes
                    || self.separator == '.' && (lengths[2] == 4 || lengths == [2; 3]) =>
            {
                let year = year(c, lengths[2]);
                let (day_first, month_first) = (midnight(year, b, a), midnight(year, a, b));
                day_first.or(month_first)?;
                // Only the countries that put the day first write points.
                return Some(match day_first.filter(|_| !has_dashes) {
                    Some(seconds) => Readings::certain(seconds),
                    None => Readings { day_first, month_first },
                });
            }
            _ => None,
        };
        seconds.map(Readings::certain)
    }
}

/// Reads a date, a time of day, or both. A time of day alone is on the first day of 1970.
pub(crate) fn parse(cell: &str, style: Style) -> Option<Readings> {
    if cell.len() > MAX_BYTES {
        return None;
    }
    if let Some(seconds) = compact_time(cell) {
        return Some(Readings::certain(seconds));
    }
    let (date, (clock, year)) = match find_clock(cell) {
        Some(at) => (&cell[..at], read_clock(&cell[at..])?),
        None => (cell, (0.0, None)),
    };
    if date.is_empty() && !cell.is_empty() {
        return year.is_none().then(|| Readings::certain(clock.rem_euclid(DAY)));
    }
    let mut parts = DateParts::of(date)?;
    year.map_or(Some(()), |year| parts.add_number(year))?;
    let Readings { day_first, month_first } = parts.readings(style)?;
    let [day_first, month_first] = [day_first, month_first].map(|day| Some(day? + clock));
    Some(Readings { day_first, month_first })
}

/// Reads ISO 8601's form without separators, such as `20240131T143000`.
fn compact_time(cell: &str) -> Option<f64> {
    let (date, clock) = cell.strip_suffix('Z').unwrap_or(cell).split_once('T')?;
    let clock = clock.parse::<u32>().ok().filter(|_| clock.len() == 6)?;
    let (hour, minute, second) = (clock / 10_000, clock / 100 % 100, clock % 100);
    let day = compact_date(date.parse::<u32>().ok()?.into())?;
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| day + f64::from(3600 * hour + 60 * minute + second))
}

/// The seconds of a duration as pandas writes it, such as `2 days 03:00:00` or `-1 days +23:59:00`.
pub(crate) fn duration(cell: &str) -> Option<f64> {
    let (days, clock) = cell.split_once(" days")?;
    let clock = clock.trim_start_matches([' ', '+']);
    let seconds = read_clock(clock)?.0;
    Some(f64::from(days.parse::<i32>().ok()?) * DAY + seconds)
}

/// The date that eight digits such as 20240131 stand for.
pub(crate) fn compact_date(value: f64) -> Option<f64> {
    let digits = value as u32;
    let is_date = f64::from(digits) == value && YEARS.contains(&(digits / 10_000));
    is_date.then(|| midnight(digits / 10_000, digits / 100 % 100, digits % 100)).flatten()
}

/// The time that a number stands for: a year, a spreadsheet's day, a compact date, or a Unix time
/// in any usual unit.
pub(crate) fn of_number(mut value: f64, style: Style) -> f64 {
    if style.milliseconds {
        return value / 1e3;
    } else if value.fract() == 0.0 && YEARS.contains(&(value as u32)) {
        return midnight(value as u32, 1, 1).unwrap_or(f64::NAN);
    } else if SPREADSHEET_DAYS.contains(&value) {
        return ((value - SPREADSHEET_1970) * DAY).round();
    }
    compact_date(value).unwrap_or_else(|| {
        while value.is_finite() && value.abs() >= MAX_SECONDS {
            value /= 1000.0;
        }
        value
    })
}

/// Whether seconds are a real time, and neither missing nor a stand-in such as 9999-12-31.
pub(crate) fn is_real(seconds: f64) -> bool {
    REAL_TIMES.contains(&seconds)
}

/// The month and the weekday of a real time, each from 0, unless it is only a time of day.
pub(crate) fn month_and_weekday(seconds: f64) -> Option<[usize; 2]> {
    let time = Timestamp::from_second(seconds.floor() as i64).ok()?;
    let date = Offset::UTC.to_datetime(time).date();
    let parts = [date.month() as usize - 1, date.weekday().to_monday_zero_offset() as usize];
    (!(0.0..DAY).contains(&seconds)).then_some(parts)
}

/// The hour of a time, unless it is exactly midnight, as a date alone is.
pub(crate) fn hour(seconds: f64) -> Option<usize> {
    let of_day = seconds.rem_euclid(DAY);
    (of_day > 0.0).then_some(((of_day / 3600.0) as usize).min(23))
}

/// The names of the calendar's parts: twelve months, then seven weekdays, then the hours.
pub(crate) fn part_names() -> impl Iterator<Item = String> {
    let months = MONTHS.iter().map(|name| format!("month={}", &name[..3]));
    let weekdays = WEEKDAYS.iter().map(|name| format!("weekday={}", &name[..3]));
    months.chain(weekdays).chain((0..24).map(|hour| format!("hour={hour}")))
}

/// The indices in [`part_names`] of the parts that a real time has.
pub(crate) fn parts(seconds: f64) -> impl Iterator<Item = usize> {
    let date = month_and_weekday(seconds).map(|[month, weekday]| [month, MONTHS.len() + weekday]);
    let hour = hour(seconds).map(|hour| MONTHS.len() + WEEKDAYS.len() + hour);
    date.into_iter().flatten().chain(hour)
}

/// A time as pandas writes it in a CSV file.
pub(crate) fn spell(seconds: f64) -> String {
    match Timestamp::from_millisecond((seconds * 1e3).round() as i64) {
        Ok(time) if hour(seconds).is_none() => Offset::UTC.to_datetime(time).date().to_string(),
        Ok(time) => Offset::UTC.to_datetime(time).to_string().replace('T', " "),
        Err(_) => seconds.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `date -u -d 2024-03-05 +%s`
    const FIFTH_OF_MARCH: f64 = 1_709_596_800.0;

    fn read(cell: &str, day_first: Option<bool>) -> Option<f64> {
        parse(cell, Style::default())?.in_order(day_first)
    }

    #[test]
    fn the_usual_spellings_give_one_time() {
        let dates = "2024-03-05|2024/3/5|2024.03.05|05.03.2024|5. 3. 2024|05.03.24|5 Mar 2024|\
            05-MAR-24|March 5th, 2024|Tuesday, 5 March 2024|2024-Mar-05|2024年3月5日";
        for cell in dates.split('|') {
            assert_eq!(read(cell, None), Some(FIFTH_OF_MARCH), "{cell}");
        }
        let times = "2024-03-05T14:30:00Z|2024-03-05 14:30|2024-03-05 15:30:00+01:00|\
            2024-03-05 14:30:00.000 UTC|2024-03-05 16:30:00+02|Mar 5, 2024 at 2:30 PM|\
            Tue, 05 Mar 2024 14:30:00 GMT|05/Mar/2024:07:30:00 -0700|Tue Mar  5 14:30:00 2024|\
            05.03.2024 2:30:00\u{202f}p.m.|20240305T143000|2024-03-05 20:00 GMT+5:30";
        for cell in times.split('|') {
            assert_eq!(read(cell, None), Some(FIFTH_OF_MARCH + 52_200.0), "{cell}");
        }
        for number in
            [20_240_305.0, 45_356.0, FIFTH_OF_MARCH, FIFTH_OF_MARCH * 1e3, FIFTH_OF_MARCH * 1e9]
        {
            assert_eq!(of_number(number, Style::default()), FIFTH_OF_MARCH);
        }
        assert_eq!(read("12:15:00,25 AM", None), Some(900.25));
    }

    #[test]
    fn slashes_need_an_order_unless_the_calendar_gives_it() {
        assert_eq!(read("05/03/2024", None), None);
        assert_eq!(read("05/03/2024", Some(true)), Some(FIFTH_OF_MARCH));
        assert_eq!(read("3/5/24", Some(false)), Some(FIFTH_OF_MARCH));
        assert_eq!(read("25/03/2024", None), Some(FIFTH_OF_MARCH + 20.0 * DAY));
        assert_eq!(read("25/03/2024", Some(false)), None);
    }

    #[test]
    fn other_text_is_no_time() {
        let cells = "|May|1.2.10|10-20|1 2 2024|2023-02-29|555-12-1234|25:00|16:9|1.5|2024|\
            10.0.0.1|1234-12|May 5|9:30 sharp|12:00+é1";
        for cell in cells.split('|') {
            assert_eq!(parse(cell, Style::default()), None, "{cell}");
        }
    }

    #[test]
    fn a_time_has_its_calendar_parts() {
        let names: Vec<_> = part_names().collect();
        let named = |seconds| parts(seconds).map(|at| &*names[at]).collect::<Vec<_>>();
        assert_eq!(named(FIFTH_OF_MARCH), ["month=mar", "weekday=tue"]);
        assert_eq!(named(-1.0), ["month=dec", "weekday=wed", "hour=23"]);
        assert_eq!(named(900.0), ["hour=0"]);
    }
}
