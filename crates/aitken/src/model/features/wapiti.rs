//! The lines of Wapiti's pattern files, and the commands in them.

use super::regex::Regex;
use crate::model::error::{Error, Result, quoted};

const SYNOPSIS: &str = "Wapiti's patterns have %x[row,col], %t[row,col,\"regex\"] and \
                        %m[row,col,\"regex\"], and # starts a comment even between quotes";

/// Wapiti has a name for each place up to this far outside the sentence, and one for all others.
const NAMED_DISTANCES: usize = 4;

/// What a macro makes of a cell.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Command {
    action: Action,
    /// Whether the ASCII letters of the result are put in lower case.
    is_lowered: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Action {
    Copy,
    Test(Regex),
    Match(Regex),
}

impl Command {
    /// Whether the result is the cell itself.
    pub fn is_plain(&self) -> bool {
        self.action == Action::Copy && !self.is_lowered
    }

    /// Whether the result may hold a part of a character.
    pub fn cuts_bytes(&self) -> bool {
        matches!(self.action, Action::Match(_))
    }

    /// Appends the result for a cell. `ends` is scratch memory.
    pub fn apply(&self, cell: &str, ends: &mut Vec<Option<usize>>, out: &mut Vec<u8>) {
        let (cell, start) = (cell.as_bytes(), out.len());
        out.extend_from_slice(match &self.action {
            Action::Copy => cell,
            Action::Test(regex) if regex.find(cell, ends).is_some() => b"true",
            Action::Test(_) => b"false",
            Action::Match(regex) => &cell[regex.find(cell, ends).unwrap_or_default()],
        });
        if self.is_lowered {
            out[start..].make_ascii_lowercase();
        }
    }
}

/// A macro as it is written.
pub(super) struct Call<'a> {
    pub command: Command,
    pub row: isize,
    /// Whether the row counts from an end of the sentence, and not from the token.
    pub is_absolute: bool,
    pub column: usize,
    /// The macro's own text.
    pub text: &'a str,
}

impl<'a> Call<'a> {
    /// Parses the macro at the start of some text.
    pub fn parse(text: &'a str) -> Result<Self> {
        let malformed = || Error::data(format!("{} is not a macro", quoted(text))).remedy(SYNOPSIS);
        let (letter, rest) = match text.as_bytes() {
            [b'%', letter @ b'A'..=b'z', b'[', ..] => (*letter, &text[3..]),
            _ => return Err(malformed()),
        };
        let (row, rest) = rest.split_once(',').ok_or_else(malformed)?;
        let (column, rest) = rest.split_at(rest.find([',', ']']).ok_or_else(malformed)?);
        let (action, rest) = match (letter.to_ascii_lowercase(), split_regex(rest)) {
            (b'x', _) => (Action::Copy, rest),
            (b't', Some((regex, rest))) => (Action::Test(Regex::parse(regex)?), rest),
            (b'm', Some((regex, rest))) => (Action::Match(Regex::parse(regex)?), rest),
            _ => return Err(malformed()),
        };
        let rest = rest.strip_prefix(']').ok_or_else(malformed)?;
        let absolute = row.strip_prefix('@');
        Ok(Self {
            command: Command { action, is_lowered: letter.is_ascii_uppercase() },
            row: parse_row(absolute.unwrap_or(row).trim()).ok_or_else(malformed)?,
            is_absolute: absolute.is_some(),
            column: column.trim().parse().map_err(|_| malformed())?,
            text: &text[..text.len() - rest.len()],
        })
    }
}

/// Wapiti reads a row as C does, so one with a leading zero is octal.
fn parse_row(text: &str) -> Option<isize> {
    let is_octal = text.trim_start_matches(['-', '+']).starts_with('0');
    isize::from_str_radix(text, if is_octal { 8 } else { 10 }).ok()
}

/// Splits `,"regex"rest` into the expression and the rest.
fn split_regex(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix(",\"")?;
    let mut at = 0;
    loop {
        match text.as_bytes().get(at)? {
            b'"' => return Some((&text[..at], &text[at + 1..])),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// A line without its comment and the blanks around it.
pub(super) fn content(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim_ascii()
}

/// Whether a line has something that only Wapiti's language has.
pub(super) fn is_own_line(line: &str) -> bool {
    let line = content(line);
    let macros = ["%X[", "%t[", "%T[", "%m[", "%M[", "%x[@"];
    line.starts_with(['u', 'b', '*']) || macros.iter().any(|own| line.contains(own))
}

/// The cell of a token this far before (`-`) or after (`+`) the sentence.
pub(super) fn outside_name(sign: char, distance: usize) -> String {
    match distance {
        ..=NAMED_DISTANCES => format!("_x{sign}{distance}"),
        _ => format!("_x{sign}#"),
    }
}
