//! The role that a column's own cells and name suggest, and how its cells are spelled.

use std::fmt;

use hashbrown::{HashMap, HashSet};

use super::dates::{are_milliseconds, are_slots, is_bad_time, is_time, order_of_dates};
use super::names::Hint;
use super::profile::{Cell, MISTAKES, Profile};
use super::text;
use crate::model::error::quoted;
use crate::model::records::levels::{folded, tidy};
use crate::model::records::missing::is_null;
use crate::model::records::notation::Notation;
use crate::model::records::numbers::is_padded;
use crate::model::records::schema::{Column, Role};
use crate::model::records::times::Style;
use crate::model::records::units::is_symbol;

/// Up to this many distinct values may as well be categories as anything else.
pub(super) const FEW_VALUES: usize = 10;

/// Numbers that share their column with many words are amounts if more than this many differ.
const MANY_VALUES: usize = 50;

/// Values that never repeat are identifiers from this many rows on, or from fewer if there are no
/// more. A category of 100,000 values would repeat some among the first thousand.
const DISTINCT_ROWS: usize = 1000;
const DISTINCT_ROWS_OF_ALL: usize = 100;

/// With a name such as `id`, this many rows suffice.
const DISTINCT_NAMED_ROWS: usize = 10;

/// A quantity is written in at most this many units.
const FEW_UNITS: usize = 5;

/// Spellings that differ in letter case stay apart if each has this many rows to learn from.
const COMMON_SPELLING: usize = 10;

/// A column with more categories than this stores no spellings.
const MAX_LEVELS: usize = 256;

/// A reason to think that a column is not read as its user means it.
pub(super) enum Doubt {
    SeveralUnits(String, String),
    MostlyNumbers(String),
    MostlyTimes(String),
    OrderOfDates { day_first: bool },
    CopiesLabel,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let because = "but is read as categories because of cells such as";
        match self {
            Self::SeveralUnits(one, other) => write!(
                f,
                "holds numbers in several units, such as {one} and {other}, and is read as \
                 categories: write them in one unit"
            ),
            Self::MostlyNumbers(cell) => write!(
                f,
                "is mostly numbers, {because} {cell}: leave those empty, or give --categories if \
                 it holds codes"
            ),
            Self::MostlyTimes(cell) => {
                write!(f, "is mostly dates or times, {because} {cell}: leave those empty")
            }
            Self::OrderOfDates { day_first } => {
                let [taken, other] = if *day_first { ["day", "month"] } else { ["month", "day"] };
                write!(
                    f,
                    "has dates that can be read in two ways, and is read with the {taken} first: \
                     if that is wrong, give a file --dates {other}-first, or write dates as 2024-01-31"
                )
            }
            Self::CopiesLabel => f.write_str(
                "copies the label, so the model will only look good: unless new rows have it too, \
                 leave it out with --ignore",
            ),
        }
    }
}

/// The role of a column that no option names. Unless `is_strict`, the role admits every cell.
pub(super) fn role(profile: &Profile, hint: Hint, is_strict: bool, is_whole: bool) -> Role {
    if profile.sample.is_categorical || are_slots(profile) {
        return Role::Category;
    } else if is_time(profile, hint, is_strict) {
        return Role::Time;
    } else if hint == Hint::RowNumber {
        return Role::Identifier;
    }
    let plain = plain_role(profile, is_strict);
    let has_words = 2 * (profile.sorted.len() + profile.times().count()) <= profile.present;
    if plain == Role::Category && has_words && text::is_text(profile, hint) {
        return Role::Text;
    }
    let is_whole_numbers = profile.is_whole_numbers();
    let is_code = matches!(hint, Hint::Identifier | Hint::Subject | Hint::Code) && is_whole_numbers;
    let has_padding = is_whole_numbers && profile.texts().any(is_padded);
    let enough = match hint {
        Hint::Identifier | Hint::Counter => DISTINCT_NAMED_ROWS,
        Hint::Subject if is_whole => DISTINCT_NAMED_ROWS,
        _ if is_whole => DISTINCT_ROWS_OF_ALL,
        _ => DISTINCT_ROWS,
    };
    let may_identify = plain == Role::Category && has_words
        || is_code
        || hint == Hint::Counter && is_whole_numbers;
    if may_identify && profile.present >= enough && is_unrepeated(profile) {
        Role::Identifier
    } else if is_code || has_padding && !has_one_width(profile) {
        Role::Category
    } else if has_padding {
        // Months and postal codes are written so, but also amounts in files of fixed width.
        Role::Coded
    } else {
        plain
    }
}

/// Whether a column is numbers, categories or both.
pub(super) fn plain_role(profile: &Profile, is_strict: bool) -> Role {
    let distinct = profile.levels().count();
    let numbers = match unit(profile) {
        Some(_) => profile.sorted.len(),
        None => profile.sorted.len() - profile.units().count(),
    };
    let words = profile.present - numbers;
    match (numbers, words) {
        // Marks that differ, such as `none` and `unknown`, are all that the column has to say.
        (0, 0) if profile.texts().filter(|own| !is_null(own)).collect::<HashSet<_>>().len() > 1 => {
            Role::Category
        }
        (0, 0) => Role::Mixed,
        // A list of prices may have `Free` or `On request`.
        (_, 0) if unit(profile).is_some() => Role::Mixed,
        (_, 0) => Role::Number,
        _ if numbers + words >= MISTAKES * words && distinct > FEW_VALUES => {
            if is_strict && unit(profile).is_none() { Role::Number } else { Role::Mixed }
        }
        _ if numbers > words && distinct > MANY_VALUES => Role::Mixed,
        _ => Role::Category,
    }
}

/// The one unit of a column's numbers. A few values with letters, such as `4G` and `5G`, are names.
fn unit<'a>(profile: &'a Profile) -> Option<&'a str> {
    let first = profile.units().next()?;
    // Beside `50%` or `1.2k`, a bare 50 is on another scale. Beside `$50`, it is not.
    let bare = profile.cells.iter().filter(|cell| matches!(cell, Cell::Number(own) if *own != 0.0));
    if (first == "%" || !is_symbol(first)) && MISTAKES * bare.count() > profile.sorted.len() {
        return None;
    }
    let is_unit =
        is_symbol(first) || has_mostly_units(profile) && profile.levels().count() > FEW_VALUES;
    (is_unit && profile.units().all(|unit| unit == first)).then_some(first)
}

fn has_mostly_units(profile: &Profile) -> bool {
    2 * profile.units().count() > profile.sorted.len()
}

fn is_unrepeated(profile: &Profile) -> bool {
    profile.counts().len() == profile.present
}

fn has_one_width(profile: &Profile) -> bool {
    let widths = profile.spelled(|cell| *cell != Cell::Missing).map(|text| text.trim().len());
    widths.collect::<HashSet<_>>().len() == 1
}

/// Notes how the cells of a column are spelled, now that it has its role.
pub(super) fn describe(column: &mut Column, profile: &Profile, is_guess: bool) -> Option<Doubt> {
    column.decimal_comma = profile.notation == Notation::Comma;
    match column.role {
        Role::Number | Role::Mixed | Role::Coded => {
            // Whoever says that the column holds numbers says that its letters are a unit.
            let said = profile.units().next().filter(|_| !is_guess && has_mostly_units(profile));
            let found = unit(profile).or(said);
            column.unit = found.unwrap_or_default().to_owned();
            None
        }
        Role::Label if profile.levels().count() > FEW_VALUES => {
            column.unit = unit(profile).unwrap_or_default().to_owned();
            None
        }
        Role::Time => {
            column.time_style =
                Style { milliseconds: are_milliseconds(profile), ..profile.time_style };
            let is_in_doubt;
            (column.day_first, is_in_doubt) = order_of_dates(profile);
            is_in_doubt.then_some(Doubt::OrderOfDates { day_first: column.day_first == Some(true) })
        }
        Role::Category => {
            column.levels = levels(profile);
            doubt_of_category(profile).filter(|_| is_guess && !profile.sample.is_categorical)
        }
        Role::Text if is_guess => {
            column.levels = text::frequent_cells(profile);
            None
        }
        Role::Label | Role::Weight | Role::Ignored | Role::Identifier | Role::Text => None,
    }
}

/// The commonest spelling of each category, and any other that is common.
fn levels(profile: &Profile) -> Vec<String> {
    let mut counts = HashMap::<String, usize>::new();
    for text in profile.spelled(|_| true) {
        *counts.entry_ref(&*tidy(text.trim())).or_default() += 1;
    }
    // `NA` is North America or Namibia if gaps are written in another way, or among other such codes.
    let is_code =
        |text: &str| text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_uppercase());
    let has_na = counts.contains_key("") || counts.keys().all(|text| is_code(text));
    counts.retain(|text, _| !is_null(text) || text == "NA" && has_na);
    let mut ranked: Vec<_> = counts.into_iter().collect();
    ranked.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let mut seen = HashSet::new();
    ranked.retain(|(text, count)| {
        seen.insert(folded(text).into_owned()) || *count >= COMMON_SPELLING
    });
    ranked.retain(|(text, _)| seen.len() <= MAX_LEVELS || text == "NA");
    ranked.into_iter().map(|pair| pair.0).collect()
}

fn doubt_of_category(profile: &Profile) -> Option<Doubt> {
    let example =
        |is_odd: fn(&Cell) -> bool| profile.spelled(is_odd).next().map(|own| quoted(&own));
    if 2 * profile.times().count() > profile.present {
        return example(is_bad_time).map(Doubt::MostlyTimes);
    } else if 2 * profile.sorted.len() <= profile.present || profile.levels().count() <= FEW_VALUES
    {
        return None;
    }
    let first = profile.units().next();
    match first.zip(profile.units().find(|&unit| Some(unit) != first)) {
        // Hexadecimal codes start with digits too.
        _ if profile.units().collect::<HashSet<_>>().len() > FEW_UNITS => None,
        Some((one, other)) if has_mostly_units(profile) => {
            Some(Doubt::SeveralUnits(quoted(one), quoted(other)))
        }
        _ => example(|cell| !matches!(cell, Cell::Missing | Cell::Number(_)))
            .map(Doubt::MostlyNumbers),
    }
}
