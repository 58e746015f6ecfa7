//! Numbers that are written with a currency, a percent sign or a unit: `$1,200`, `5%`, `12 kg`.

use std::borrow::Cow;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use super::notation::SEPARATORS;

/// A longer word after a number is not its unit.
const MAX_UNIT_BYTES: usize = 12;

/// A cell, split into its number and its unit.
#[derive(Debug, PartialEq)]
pub(crate) struct Quantity<'a> {
    /// The number as it is written, with any separators and without its sign.
    pub digits: &'a str,
    /// What the digits are multiplied by: the sign, and a hundredth for a percentage.
    pub factor: f64,
    /// The unit, in lower case and in the singular. It is empty for a plain `(1,200)`.
    pub unit: Cow<'a, str>,
}

pub(super) fn is_currency(sign: char) -> bool {
    sign.general_category() == GeneralCategory::CurrencySymbol
}

/// Whether a unit is a currency's sign or a percent sign, which only amounts have.
pub(crate) fn is_symbol(unit: &str) -> bool {
    unit == "%" || unit.chars().any(is_currency)
}

/// Whether text can stand before a number, as `$`, `US$` and `USD ` can.
fn is_prefix(text: &str) -> bool {
    let letters = text.bytes().take_while(u8::is_ascii_uppercase).count();
    let mut rest = text[letters..].trim().chars();
    match (rest.next(), rest.next()) {
        (Some(sign), None) => is_currency(sign) && letters <= 3,
        (None, _) => letters == 3 && text.len() > letters,
        _ => false,
    }
}

/// Whether text can be a unit after a number. Ordinals and hexadecimal codes have none.
fn is_suffix(text: &str) -> bool {
    text.len() <= MAX_UNIT_BYTES
        && text.starts_with(|c: char| c.is_alphabetic() || "%°".contains(c) || is_currency(c))
        && !text.contains(char::is_whitespace)
        && text.matches(|c: char| c.is_ascii_digit()).count() <= 1
        && !["st", "nd", "rd", "th"].contains(&text)
}

/// Splits a cell that has a unit on one side, or that is negative as accountants write it.
pub(crate) fn split(cell: &str) -> Option<Quantity<'_>> {
    let is_sign = |c: char| "-−+(".contains(c);
    let start = cell.find(|c: char| c.is_ascii_digit() || c == '.')?;
    let in_number = |c: char| c.is_ascii_digit() || ".,".contains(c) || SEPARATORS.contains(&c);
    let (before, rest) = cell.split_at(start);
    let (digits, after) = rest.split_at(rest.find(|c| !in_number(c)).unwrap_or(rest.len()));
    let prefix = before.trim_matches(is_sign).trim_start();
    let is_bracketed = before.contains('(');
    if before.matches(is_sign).count() > 1 || is_bracketed != after.contains(')') {
        return None;
    }
    let suffix = after.trim_matches(|c: char| c == ')' || c.is_whitespace());
    let unit = match (prefix, suffix) {
        ("", "") if is_bracketed => "",
        (prefix, "") if is_prefix(prefix) => prefix.trim(),
        ("", suffix) if is_suffix(suffix) => suffix,
        _ => return None,
    };
    let sign = if is_bracketed || before.contains(['-', '−']) { -1.0 } else { 1.0 };
    let singular = unit.strip_suffix(['s', 'S']).filter(|rest| rest.len() > 1).unwrap_or(unit);
    Some(Quantity {
        digits: digits.trim_end(),
        factor: if unit == "%" { sign / 100.0 } else { sign },
        unit: match singular.contains(char::is_uppercase) {
            true => singular.to_lowercase().into(),
            false => singular.into(),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_split_into_its_number_and_its_unit() {
        for (cell, digits, factor, unit) in [
            ("$1,200", "1,200", 1.0, "$"),
            ("-$ 3.5", "3.5", -1.0, "$"),
            ("£-3", "3", -1.0, "£"),
            ("($1,200.00)", "1,200.00", -1.0, "$"),
            ("(7)", "7", -1.0, ""),
            ("1.200,50\u{a0}€", "1.200,50", 1.0, "€"),
            ("USD 5", "5", 1.0, "usd"),
            ("R$ 5", "5", 1.0, "r$"),
            ("−.5 %", ".5", -0.01, "%"),
            ("12 Years", "12", 1.0, "year"),
            ("50m2", "50", 1.0, "m2"),
            ("3 ms", "3", 1.0, "ms"),
        ] {
            assert_eq!(split(cell), Some(Quantity { digits, factor, unit: unit.into() }), "{cell}");
        }
        for cell in [
            "12",
            "A12",
            "ABC123",
            "$5k",
            "--$5",
            "($5",
            "5 red apples",
            "1-2",
            "2nd",
            "68fd1e64",
            "kg",
            "",
        ] {
            assert_eq!(split(cell), None, "{cell}");
        }
    }
}
