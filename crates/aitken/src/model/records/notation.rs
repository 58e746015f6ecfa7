//! Numbers as spreadsheets write them: `1,250.5`, `1.250,5`, `1 250,5` or `1'250.5`.

use std::borrow::Cow;

use super::missing::is_missing;
use super::numbers::exact;
use super::units;
use crate::model::error::{Error, Result, quoted};

/// The thousands separators, besides whichever of `.` and `,` is not the decimal mark.
pub(super) const SEPARATORS: [char; 6] = ['\'', '’', ' ', '\u{a0}', '\u{202f}', '\u{2009}'];

/// The decimal mark of one column of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Notation {
    #[default]
    Point,
    Comma,
    /// No decimal mark has been detected, so the ambiguous `1,250` is refused.
    Unknown,
    /// Like `Unknown`, but `1.250` is refused too, since semicolons suggest decimal commas.
    Doubtful,
}

/// The plain spelling of a cell, if it is a number with this decimal mark.
fn read_with(cell: &str, mark: char) -> Option<String> {
    let other = if mark == ',' { '.' } else { ',' };
    let digits = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let sign = if cell.starts_with(['-', '−']) { "-" } else { "" };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split(|c| c == other || SEPARATORS.contains(&c)).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // Indian notation groups all but the last three digits in twos.
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && mark == '.'))
            && last.len() == 3;
        is_grouped.then_some(())?;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = [sign, &groups.concat(), point, fraction].concat();
    exact(plain.as_bytes()).map(|_| plain)
}

/// How many of a column's cells each decimal mark can read.
#[derive(Clone, Copy, Default)]
pub(crate) struct NotationTally {
    all: usize,
    points: usize,
    commas: usize,
    /// The sums of money that have three digits after a point, and those unlike a price of fuel.
    sums_with_three: usize,
    large_sums: usize,
}

impl NotationTally {
    pub fn add(&mut self, cell: &str) {
        if is_missing(cell) {
            return;
        }
        let is_plain = |text: &str| exact(text.as_bytes()).is_some();
        let digits =
            if is_plain(cell) { cell } else { units::split(cell).map_or(cell, |own| own.digits) };
        if digits.len() < cell.len() && cell.contains(units::is_currency) {
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            self.sums_with_three += usize::from(fraction.len() == 3);
            self.large_sums += usize::from(whole.len() > 1);
        }
        let is_plain = is_plain(digits);
        self.all += 1;
        self.points += usize::from(is_plain || read_with(digits, '.').is_some());
        self.commas +=
            usize::from((is_plain && !digits.contains('.')) || read_with(digits, ',').is_some());
    }

    /// The decimal mark that reads more of the cells, if most of them are numbers.
    pub fn found(self) -> Option<Notation> {
        let Self { all, points, commas, sums_with_three, large_sums } = self;
        // Money has two decimals, so the point in `17.814 €` separates thousands.
        let commas =
            commas + usize::from(points == commas && sums_with_three > 0 && large_sums > 0);
        (points != commas && 2 * points.max(commas) >= all).then(|| Notation::of(commas > points))
    }
}

impl Notation {
    pub fn of(commas: bool) -> Self {
        if commas { Self::Comma } else { Self::Point }
    }

    /// The notation assumed if none is detected: the one from training, or else by the delimiter.
    pub fn assumed(delimiter: u8, trained: Option<bool>) -> Self {
        trained.map(Self::of).unwrap_or(match delimiter {
            b',' => Self::Point,
            b';' => Self::Doubtful,
            _ => Self::Unknown,
        })
    }

    /// Each column's notation: set by the user, or else detected in its cells or in other columns.
    pub fn of_columns(tallies: &[NotationTally], assumed: Self, commas: Option<bool>) -> Vec<Self> {
        if let Some(commas) = commas {
            return vec![Self::of(commas); tallies.len()];
        }
        let shown: Vec<_> = tallies.iter().map(|tally| tally.found()).collect();
        let usual = match [Self::Point, Self::Comma].map(|own| shown.contains(&Some(own))) {
            [false, true] => Self::Comma,
            [true, false] => Self::Point,
            _ => assumed,
        };
        shown.into_iter().map(|own| own.unwrap_or(usual)).collect()
    }

    /// Whether the columns' decimal mark is a comma. `None` if they differ or it is `assumed`.
    pub fn to_store(all: &[Self], assumed: Self) -> Option<bool> {
        let is_shared = |own: Self| own != assumed && all.iter().all(|&other| other == own);
        [false, true].into_iter().find(|&commas| is_shared(Self::of(commas)))
    }

    /// Whether parsing the cell as a plain number gives the right value in this notation.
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

    /// The value of the first cell of a table, whose rows are given as strings.
    fn first(rows: &[&str], delimiter: u8) -> String {
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.split('|').collect()).collect();
        let mut tallies = vec![NotationTally::default(); rows[0].len()];
        for row in &rows {
            tallies.iter_mut().zip(row).for_each(|(tally, cell)| tally.add(cell));
        }
        let notation = Notation::of_columns(&tallies, Notation::assumed(delimiter, None), None)[0];
        notation.plain(rows[0][0]).map_or("refused".into(), Cow::into_owned)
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
