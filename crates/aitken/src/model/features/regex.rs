//! Wapiti's regular expressions, which work on bytes and know only the classes of ASCII.
//!
//! An expression is a list of single bytes or classes. `?` after one takes it if it can, and `*`
//! repeats it as few times as it can. No library matches in that way, so the features would differ.

use std::ops::Range;

use crate::model::error::{Error, Result, quoted};

/// A search takes the expression's length times the cell's, so the first is limited.
const MAX_BYTES: usize = 256;

/// The letters that name a class after a backslash. A capital names the complement.
const CLASS_LETTERS: &[u8] = b"adlpsuwADLPSUW";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    Any,
    Byte(u8),
    /// One of [`CLASS_LETTERS`].
    Named(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Repeat {
    Once,
    Optional,
    Star,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Regex {
    items: Vec<(Class, Repeat)>,
    is_at_start: bool,
    is_at_end: bool,
}

impl Class {
    fn has(self, byte: u8) -> bool {
        let letter = match self {
            Self::Any => return true,
            Self::Byte(own) => return own == byte,
            Self::Named(letter) => letter,
        };
        let is_member = match letter.to_ascii_lowercase() {
            b'a' => byte.is_ascii_alphabetic(),
            b'd' => byte.is_ascii_digit(),
            b'l' => byte.is_ascii_lowercase(),
            b'p' => byte.is_ascii_punctuation(),
            b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
            b'u' => byte.is_ascii_uppercase(),
            _ => byte.is_ascii_alphanumeric(),
        };
        is_member == letter.is_ascii_lowercase()
    }
}

impl Regex {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::data(format!("a regular expression may have {MAX_BYTES} bytes"))
                .remedy("split it over several lines"));
        }
        let unanchored = text.strip_prefix('^');
        let mut regex = Self { is_at_start: unanchored.is_some(), ..Self::default() };
        let mut rest = unanchored.unwrap_or(text).as_bytes();
        loop {
            let (class, after) = match rest {
                [] => return Ok(regex),
                [b'$'] => return Ok(Self { is_at_end: true, ..regex }),
                [b'*' | b'?', ..] => {
                    let cause = format!("in {}, a * or ? has nothing to repeat", quoted(text));
                    return Err(Error::data(cause).remedy(r"write \* or \? for the sign itself"));
                }
                [b'\\', letter, after @ ..] if CLASS_LETTERS.contains(letter) => {
                    (Class::Named(*letter), after)
                }
                [b'.', after @ ..] => (Class::Any, after),
                [b'\\', byte, after @ ..] | [byte, after @ ..] => (Class::Byte(*byte), after),
            };
            let (repeat, after) = match after {
                [b'*', after @ ..] => (Repeat::Star, after),
                [b'?', after @ ..] => (Repeat::Optional, after),
                _ => (Repeat::Once, after),
            };
            regex.items.push((class, repeat));
            rest = after;
        }
    }

    /// The first match, which is the one that backtracking would find. `ends` is scratch memory.
    ///
    /// The items are taken from last to first. `ends[at]` is where the match of those taken so far
    /// ends if it starts at `at`, so no item is tried twice at one place.
    pub fn find(&self, text: &[u8], ends: &mut Vec<Option<usize>>) -> Option<Range<usize>> {
        ends.clear();
        ends.extend((0..=text.len()).map(|at| (!self.is_at_end || at == text.len()).then_some(at)));
        for &(class, repeat) in self.items.iter().rev() {
            // The ends from the next byte on, without this item and with it.
            let (mut next_without, mut next_with) = (None, None);
            for (at, end) in ends.iter_mut().enumerate().rev() {
                let (without, fits) = (*end, text.get(at).is_some_and(|&byte| class.has(byte)));
                *end = match repeat {
                    Repeat::Once => next_without.filter(|_| fits),
                    Repeat::Optional => next_without.filter(|_| fits).or(without),
                    Repeat::Star => without.or(next_with.filter(|_| fits)),
                };
                (next_without, next_with) = (without, *end);
            }
        }
        let starts = if self.is_at_start { 1 } else { ends.len() };
        (0..starts).find_map(|start| Some(start..ends[start]?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    fn first_match<'a>(regex: &str, text: &'a str) -> Option<&'a str> {
        Regex::parse(regex).unwrap().find(text.as_bytes(), &mut Vec::new()).map(|at| &text[at])
    }

    #[test]
    fn matches_are_those_of_wapiti() {
        let cases = [
            (r"\d*", "É12", Some("")),
            (r"\d\d*", "É12", Some("1")),
            (r"\d*$", "É12", Some("12")),
            ("^.?.?", "É12", Some("É")),
            (r"^\u", "É12", None),
            (r"\A\A", "aÉ", Some("É")),
            (r"\w\W", "a_", Some("a_")),
            (r"\l\p\s", "Ab- ", Some("b- ")),
            (r"\.\*", "a*.*", Some(".*")),
            ("a^$b", "a^$b", Some("a^$b")),
            (r"a\$", "a$b", Some("a$")),
            ("[a]+", "aa", None),
            ("", "a", Some("")),
        ];
        for (regex, text, expected) in cases {
            assert_eq!(first_match(regex, text), expected, "{regex} in {text}");
        }
    }

    /// Where a match from `at` ends, by plain backtracking.
    fn backtrack(items: &[&str], text: &[u8], at: usize) -> Option<usize> {
        let Some((item, rest)) = items.split_first() else { return Some(at) };
        let fits = text.get(at).is_some_and(|own| [b'.', *own].contains(&item.as_bytes()[0]));
        let step = |items| fits.then(|| backtrack(items, text, at + 1)).flatten();
        match item.as_bytes() {
            b"$" => (at == text.len()).then_some(at),
            [_, b'*'] => backtrack(rest, text, at).or_else(|| step(items)),
            [_, b'?'] => step(rest).or_else(|| backtrack(rest, text, at)),
            _ => step(rest),
        }
    }

    #[test]
    fn matches_equal_backtracking() {
        let mut random = Random::new(1);
        let all = ["a", "b", ".", "a*", "b*", ".*", "a?", "b?", ".?"];
        for _ in 0..20_000 {
            let mut items: Vec<_> = (0..random.below(6)).map(|_| random.pick(&all)).collect();
            items.extend((random.below(2) == 0).then_some("$"));
            let anchor = random.pick(&["", "^"]);
            let text: String = (0..random.below(8)).map(|_| random.pick(&['a', 'b'])).collect();
            let last_start = if anchor.is_empty() { text.len() } else { 0 };
            let expected = (0..=last_start)
                .find_map(|start| Some(start..backtrack(&items, text.as_bytes(), start)?));
            let regex = Regex::parse(&(anchor.to_owned() + &items.concat())).unwrap();
            assert_eq!(regex.find(text.as_bytes(), &mut Vec::new()), expected, "{items:?} {text}");
        }
    }

    /// Backtracking would never finish these.
    #[test]
    fn many_choices_do_not_multiply() {
        let text = "a".repeat(1000);
        for item in ["a*", "a?"] {
            assert_eq!(first_match(&(item.repeat(100) + "b"), &text), None);
        }
    }
}
