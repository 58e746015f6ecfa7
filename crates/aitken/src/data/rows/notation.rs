//! Numbers as spreadsheets write them: `1,250.5`, `1.250,5`, `1 250,5` or `1'250.5`.

use std::borrow::Cow;

use super::cells::is_missing;
use super::numbers::exact;
use crate::error::{Error, Result, quoted};

/// What parts thousands, besides the mark that does not part decimals.
const SEPARATORS: [char; 6] = ['\'', '’', ' ', '\u{a0}', '\u{202f}', '\u{2009}'];

/// What marks the decimals in one column of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Notation {
    #[default]
    Point,
    Comma,
    /// Nothing has shown it, so `1,250` is refused.
    Unknown,
    /// So is `1.250`, since semicolons are a sign of decimal commas.
    Doubtful,
}

/// The plain spelling of a cell, if it is a number with this decimal mark.
fn read_with(cell: &str, mark: char) -> Option<String> {
    let other = if mark == ',' { '.' } else { ',' };
    let digits = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
    let sign = if cell.starts_with(['-', '−']) { "-" } else { "" };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split(|c| c == other || SEPARATORS.contains(&c)).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // India parts all but the last three digits in twos.
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && mark == '.'))
            && last.len() == 3;
        is_grouped.then_some(())?;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = [sign, &groups.concat(), point, fraction].concat();
    exact(plain.as_bytes())
        .filter(|_| digits.starts_with(|c: char| c.is_ascii_digit() || c == mark))?;
    Some(plain)
}

/// The mark that reads more of a column's cells, if most of them are numbers.
fn evidence<'a>(cells: impl Iterator<Item = &'a String>) -> Option<Notation> {
    let (mut all, mut points, mut commas) = (0, 0, 0);
    for cell in cells.filter(|cell| !is_missing(cell)) {
        let is_plain = exact(cell.as_bytes()).is_some();
        all += 1;
        points += usize::from(is_plain || read_with(cell, '.').is_some());
        commas += usize::from((is_plain && !cell.contains('.')) || read_with(cell, ',').is_some());
    }
    let found = if points > commas { Notation::Point } else { Notation::Comma };
    (points != commas && 2 * points.max(commas) >= all).then_some(found)
}

impl Notation {
    fn of(commas: bool) -> Self {
        if commas { Self::Comma } else { Self::Point }
    }

    /// That of a file that shows none: the one it had in training, or else by its delimiter.
    pub fn assumed(delimiter: u8, trained: Option<bool>) -> Self {
        trained.map(Self::of).unwrap_or(match delimiter {
            b',' => Self::Point,
            b';' => Self::Doubtful,
            _ => Self::Unknown,
        })
    }

    /// That of each of `count` columns: as the user says, as its cells show, or as the others' do.
    pub fn of_columns(
        rows: &[Vec<String>],
        count: usize,
        assumed: Self,
        commas: Option<bool>,
    ) -> Vec<Self> {
        if let Some(commas) = commas {
            return vec![Self::of(commas); count];
        }
        let shown: Vec<_> =
            (0..count).map(|at| evidence(rows.iter().filter_map(|row| row.get(at)))).collect();
        let usual = match [Self::Point, Self::Comma].map(|own| shown.contains(&Some(own))) {
            [false, true] => Self::Comma,
            [true, false] => Self::Point,
            _ => assumed,
        };
        shown.into_iter().map(|own| own.unwrap_or(usual)).collect()
    }

    /// Whether the mark that all columns share is a comma, unless it would be assumed anyway.
    pub fn to_store(all: &[Self], assumed: Self) -> Option<bool> {
        let is_shared = |own: Self| own != assumed && all.iter().all(|&other| other == own);
        [false, true].into_iter().find(|&commas| is_shared(Self::of(commas)))
    }

    /// Whether a cell that reads as a plain number is that number.
    #[inline(always)]
    pub fn trusts(self, cell: &str) -> bool {
        matches!(self, Self::Point | Self::Unknown) || !cell.contains('.')
    }

    /// The plain spelling of a number. Any other cell stays as it is.
    pub fn plain(self, cell: &str) -> Result<Cow<'_, str>> {
        let is_dressed = |c: char| c == ',' || c == '−' || SEPARATORS.contains(&c);
        if self.trusts(cell) && !cell.contains(is_dressed) {
            return Ok(cell.into());
        }
        let read = |mark, barred| read_with(cell, mark).filter(|_| self != barred);
        match (read('.', Self::Comma), read(',', Self::Point)) {
            (Some(point), Some(comma)) if point != comma => {
                Err(Error::data(format!("{} may be {point} or {comma}", quoted(cell)))
                    .remedy("give --decimal, as point or comma"))
            }
            (point, comma) => Ok(point.or(comma).map_or(cell.into(), Cow::Owned)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first cell's value, in a table of one row a string.
    fn first(rows: &[&str], delimiter: u8) -> String {
        let rows: Vec<Vec<_>> =
            rows.iter().map(|row| row.split('|').map(str::to_owned).collect()).collect();
        let assumed = Notation::assumed(delimiter, None);
        let notation = Notation::of_columns(&rows, rows[0].len(), assumed, None)[0];
        notation.plain(&rows[0][0]).map_or("refused".into(), Cow::into_owned)
    }

    #[test]
    fn a_mark_is_told_by_its_column_then_by_the_others_then_by_the_delimiter() {
        for (rows, delimiter, expected) in [
            (&["1.250,5"][..], b';', "1250.5"),
            (&["−1\u{202f}250,5E-3"], b';', "-1250.5E-3"),
            (&["1'250.5"], b';', "1250.5"),
            (&["12,34,567"], b',', "1234567"),
            (&["0,250"], b'\t', "0.250"),
            (&["1,250", "2,5"], b';', "1.250"),
            (&["1.250", "2,5"], b';', "1250"),
            (&["1.250|2,5"], b';', "1250"),
            (&["1.250|2,5", "2.5|2,5"], b';', "1.250"),
            (&["1,250|2.5"], b';', "1250"),
            (&["1,250"], b',', "1250"),
            (&["1.250"], b'\t', "1.250"),
            (&["1,250"], b'\t', "refused"),
            (&["1.250", "950"], b';', "refused"),
            (&["01.02.2024"], b';', "01.02.2024"),
            (&["1,2,3"], b';', "1,2,3"),
            (&["New York"], b';', "New York"),
        ] {
            assert_eq!(first(rows, delimiter), expected, "{rows:?}");
        }
    }
}
