//! How a table parts its cells, and how that is told from its first lines.

use std::borrow::Cow;

use super::chunk::records;
use crate::data::breaks::{Breaks, closing_quote};
use crate::error::{Error, Result, quoted};
use crate::options::RowFormat;

/// The delimiter is told from this many rows.
const SAMPLE_ROWS: usize = 200;

/// A header is looked for under this many rows of a title.
const TITLE_ROWS: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// A space stands for any run of blanks.
    pub delimiter: u8,
    /// Whether a cell may be in double quotes. Many TSV files hold quotes as plain text.
    pub quotes: bool,
}

/// Whether a cell says that a number is missing.
pub(crate) fn is_missing(cell: &str) -> bool {
    matches!(cell, "" | "?" | "NA" | "N/A" | "#N/A" | "n/a" | "null" | "NULL" | "None" | "\\N")
}

impl Dialect {
    /// The dialect with this delimiter that suits the first rows.
    pub fn with(delimiter: u8, text: &[u8]) -> Self {
        let sound =
            || Self { delimiter, quotes: true }.rows(text).take(SAMPLE_ROWS).all(|row| row.is_ok());
        Self { delimiter, quotes: !delimiter.is_ascii_whitespace() || sound() }
    }

    /// The dialect that cuts these rows most evenly. `format` is the user's choice, if any.
    pub fn detect(text: &[u8], format: Option<RowFormat>) -> Self {
        let delimiters: &[u8] = match format {
            Some(RowFormat::Tsv) => b"\t",
            Some(_) => b";,",
            None => b" ;,\t",
        };
        let dialect = |&delimiter: &u8| Self::with(delimiter, text);
        // Blanks come last, since the cells of other tables hold them too.
        let evenness = |dialect: &Self| {
            let (cells, rows) = dialect.usual_count(text);
            let is_parted = |row: Vec<String>| row.iter().skip(1).any(|cell| !cell.is_empty());
            let parts = dialect.rows(text).take(SAMPLE_ROWS).flatten().any(is_parted);
            (cells > 1 && parts, dialect.delimiter != b' ', rows)
        };
        delimiters.iter().map(dialect).max_by_key(evenness).expect("there is a delimiter")
    }

    /// The commonest number of cells, and how many of the first rows have it.
    pub fn usual_count(self, text: &[u8]) -> (usize, usize) {
        let rows = self.rows(text).take(SAMPLE_ROWS);
        let counts: Vec<usize> = rows.flatten().map(|row| row.len()).collect();
        let tally =
            |&count: &usize| (count, counts.iter().filter(|&&other| other == count).count());
        let tallies = counts.iter().rev().map(tally);
        tallies.max_by_key(|&(cells, rows)| (rows, cells > 1)).unwrap_or_default()
    }

    /// How many rows come before the first that is mostly filled. They are a title, if that is a header.
    pub fn title_rows(self, text: &[u8]) -> usize {
        let count = self.usual_count(text).0;
        let is_full = |row: Vec<String>| {
            row.len() == count && 2 * row.iter().filter(|cell| !cell.is_empty()).count() > count
        };
        self.rows(text).take(TITLE_ROWS).position(|row| row.is_ok_and(is_full)).unwrap_or(0)
    }

    /// Whether a row has delimiters and nothing else, as a spreadsheet's empty one has.
    #[inline]
    pub fn is_empty(self, record: &[u8]) -> bool {
        record.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }

    pub fn breaks(self, columns: usize) -> Breaks {
        let rows = Breaks::Rows { delimiter: self.delimiter, columns, trust: 4 << 10 };
        if self.quotes && self.delimiter != b' ' { rows } else { Breaks::Lines }
    }

    /// The cells of each row of some text.
    pub fn rows(self, text: &[u8]) -> impl Iterator<Item = Result<Vec<String>>> {
        records(text, self.breaks(0)).map(move |record| {
            let (record, mut cells) = (String::from_utf8_lossy(&text[record]), Vec::new());
            self.split(&record, |_, cell| {
                cells.push(cell.to_owned());
                Ok(())
            })?;
            Ok(cells)
        })
    }

    /// Calls `visit` with the number and text of each cell, and returns their count. Spaces around
    /// a cell are dropped.
    #[inline(always)]
    pub fn split(
        self,
        record: &str,
        mut visit: impl FnMut(usize, &str) -> Result<()>,
    ) -> Result<usize> {
        let record = if self.delimiter == b' ' { record.trim_ascii() } else { record };
        let (bytes, mut at) = (record.as_bytes(), 0);
        let skip_spaces = |at: usize| at + bytes[at..].iter().take_while(|&&b| b == b' ').count();
        for index in 0.. {
            at = skip_spaces(at);
            if self.quotes && bytes.get(at) == Some(&b'"') {
                let end = closing_quote(bytes, at).ok_or_else(|| bad_quote(&record[at..]))?;
                let (start, cell) = (at, record[at + 1..end - 1].trim_ascii());
                at = if self.delimiter == b' ' { end } else { skip_spaces(end) };
                if bytes.get(at).is_some_and(|&byte| byte != self.delimiter) {
                    return Err(bad_quote(&record[start..]));
                }
                let doubled = cell.contains('"');
                visit(
                    index,
                    &if doubled { cell.replace("\"\"", "\"").into() } else { Cow::from(cell) },
                )?;
            } else {
                let rest = &bytes[at..];
                let length = memchr::memchr(self.delimiter, rest).unwrap_or(rest.len());
                visit(index, record[at..at + length].trim_ascii_end())?;
                at += length;
            }
            if at == bytes.len() {
                return Ok(index + 1);
            }
            at += 1;
        }
        unreachable!("a record has an end")
    }
}

#[cold]
fn bad_quote(cell: &str) -> Error {
    Error::data(format!("the quoted cell {} is not closed where it ends", quoted(cell)))
        .remedy("put the whole cell in quotes, and write a quote within it as two")
}
