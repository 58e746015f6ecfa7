//! Whether a column holds times, and what its cells together show about their spelling.

use hashbrown::HashSet;

use super::column::FEW_VALUES;
use super::names::Hint;
use super::profile::{Cell, MISTAKES, Profile};
use crate::model::records::times::{self, DAY, PIVOT_YEAR, Readings, Style};

/// pandas and JavaScript write times as milliseconds. These are the years 1973 to 2100.
const MILLISECONDS: std::ops::Range<f64> = 1e11..4.1e12;

/// A year of two digits from this one on is not in the future, and so shows a column of old dates.
const OLD_YEAR: u32 = 45;

/// A timetable has at most this many times of day, with this many rows to each.
const MAX_SLOTS: usize = 64;
const ROWS_PER_SLOT: usize = 10;

/// Days of the month reach this far.
const LATE_DAY: u32 = 28;

/// What the dates with a year of two digits show, if there are any.
pub(super) fn short_years<'a>(cells: impl Iterator<Item = &'a str>) -> Style {
    let date = |cell: &'a str| {
        let date = cell.split(' ').next().filter(|own| own.len() <= "01-Jan-24".len())?;
        <[&str; 3]>::try_from(date.split(['-', '/', '.']).collect::<Vec<_>>()).ok()
    };
    let may_be_date = |cell: &&str| {
        cell.starts_with(|c: char| c.is_ascii_digit())
            && cell.matches(['-', '/', '.']).nth(1).is_some()
    };
    let dates: Vec<_> = cells.filter(may_be_date).filter_map(date).collect();
    let field = |at: usize| {
        let short = dates.iter().filter(|parts| parts[at].len() == 2);
        HashSet::<u32>::from_iter(short.filter_map(|parts| parts[at].parse().ok()))
    };
    // There are fewer years than days, and only days run up to the end of a month and no further.
    let (firsts, lasts) = (field(0), field(2));
    let year_first = dates.iter().all(|parts| parts.iter().all(|part| part.len() == 2))
        && lasts.iter().max().is_some_and(|last| (LATE_DAY..=31).contains(last))
        && field(1).iter().all(|&month| month <= 12)
        && (firsts.len() < lasts.len() || firsts.iter().any(|&first| first > 31));
    let years = if year_first { firsts } else { lasts };
    let old_years = years.iter().any(|year| (OLD_YEAR..PIVOT_YEAR).contains(year));
    Style { year_first, old_years, milliseconds: false }
}

/// Whether a column is a few times of day that keep coming, as in a timetable. Each of those has
/// rows enough for an effect of its own.
pub(super) fn are_slots(profile: &Profile) -> bool {
    let is_of_day =
        |own: Readings| own.day_first.is_some_and(|seconds| (0.0..DAY).contains(&seconds));
    profile.present > 0
        && profile.times().filter(|&own| is_of_day(own)).count() == profile.present
        && profile.counts().len() <= MAX_SLOTS.min(profile.present / ROWS_PER_SLOT)
}

/// Whether numbers are times in milliseconds: whole seconds since 1973, or whole days of any year.
pub(super) fn are_milliseconds(profile: &Profile) -> bool {
    let values = || profile.levels().map(|level| level.0);
    let are_days = values().all(|own| own % (1e3 * DAY) == 0.0 && own.abs() < MILLISECONDS.end);
    let are_seconds = values().all(|own| own % 1e3 == 0.0 && MILLISECONDS.contains(&own));
    // Sums that are rounded to millions are neither.
    (are_days || are_seconds) && values().any(|own| own % 1e6 != 0.0)
}

/// Whether a cell in a column of times cannot be read. A word such as `never` is a category there.
pub(super) fn is_bad_time(cell: &Cell) -> bool {
    match cell {
        Cell::Missing | Cell::Time(_) => false,
        Cell::Word(word) => word.contains(|c: char| c.is_ascii_digit()),
        Cell::Number(_) | Cell::Amount(..) => true,
    }
}

pub(super) fn is_time(profile: &Profile, hint: Hint, is_strict: bool) -> bool {
    let all = |is: fn(f64) -> bool| profile.levels().all(|level| is(level.0));
    let are_numbers = profile.present > 0 && profile.sorted.len() == profile.present;
    if are_numbers && hint == Hint::Date && all(|value| times::SPREADSHEET_DAYS.contains(&value)) {
        return true;
    } else if profile.is_whole_numbers() && (is_strict || are_numbers) {
        let is_telling =
            matches!(hint, Hint::Time | Hint::Date) || profile.levels().count() > FEW_VALUES;
        let are_dates = all(|value| times::compact_date(value).is_some());
        return is_telling && (are_dates || are_milliseconds(profile));
    }
    let (times, bad) =
        (profile.times().count(), profile.cells.iter().filter(|c| is_bad_time(c)).count());
    let admits_all = || {
        let (day_first, _) = order_of_dates(profile);
        bad == 0 && profile.times().all(|own| own.in_order(day_first).is_some())
    };
    2 * times > profile.present
        && if is_strict { times + bad >= MISTAKES * bad } else { admits_all() }
}

/// Whether the day comes first, if the dates have such an order, and whether that is a guess.
pub(super) fn order_of_dates(profile: &Profile) -> (Option<bool>, bool) {
    let shown = profile.sample.day_first.or_else(|| times::shown_order(profile.times()));
    if shown.is_some() || profile.times().all(|own| own.in_order(None).is_some()) {
        return (shown, false);
    }
    // In the wrong order, successive days lie a month apart, and the first of each month in a clump.
    let widest_gap = |read: fn(Readings) -> Option<f64>| {
        let mut all: Vec<_> = profile.times().filter_map(read).collect();
        all.sort_by(f64::total_cmp);
        all.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
    };
    (Some(widest_gap(|own| own.day_first) < widest_gap(|own| own.month_first)), true)
}
